"""The ledger of a worker group, in Kafka topics."""
