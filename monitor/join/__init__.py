"""Events to whole searches."""
