"""Settings of the running service: Kafka, HTTP and the state folder."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ServiceSettings:
    pass
