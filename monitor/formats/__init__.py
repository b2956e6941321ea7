"""Records to events, and events to numpy columns."""
