"""What workers commit and reporters read."""
