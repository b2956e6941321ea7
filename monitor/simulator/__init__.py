"""Seeded shop traffic."""
