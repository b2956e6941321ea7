"""Picks the implementation of port.py for the Kafka client library that the settings name."""

from typing import cast

from monitor.cluster.kafka.port import GroupLibrary
from monitor.sources.kafka import clients
from monitor.sources.kafka.connection import Connection


def group_library(connection: Connection) -> GroupLibrary:
    clients.library(connection.settings)  # says what to install, if it is missing
    if connection.settings.kafka_client == "kafka-python":
        from monitor.cluster.kafka import python_client

        return cast(GroupLibrary, python_client)
    from monitor.cluster.kafka import confluent_client

    return cast(GroupLibrary, confluent_client)
