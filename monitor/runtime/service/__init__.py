"""A running service: its loop, its process, and one process that does it all."""
