"""Kafka, behind a port for two client libraries."""
