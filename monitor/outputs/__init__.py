"""Metrics, the HTTP API, the page and printed reports."""
