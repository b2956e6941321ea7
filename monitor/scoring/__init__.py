"""Searches to sums."""
