"""Seeded shop traffic: `Traffic` describes it, `log` makes its events and `sinks` sends them."""
