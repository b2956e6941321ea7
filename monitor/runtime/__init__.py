"""The stages put together as a worker, a reporter, a service and a run over files."""
