"""The Python API: `evaluate` for rankings, `report` for events, `compare`, and `Metric` for river."""
