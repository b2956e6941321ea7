"""Live search quality."""
