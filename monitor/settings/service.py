"""Settings of the running service: Kafka, HTTP and the state folder."""

import re
from typing import Any, NamedTuple

from monitor.base.setting_fields import (
    assignment,
    choice,
    count,
    duration,
    setting,
    settings_group,
    switch,
    text,
)
from monitor.settings.secrets import read_secret, secret_text, server_url

_ADDRESS = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]*)):(\d{1,5})", re.ASCII)
_TOPIC = re.compile(r"[\w.-]{1,249}", re.ASCII)


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def _address(written: Any) -> Address:
    match = _ADDRESS.fullmatch(str(written).strip())
    if not match or not (match[1] or match[2]) or int(match[3]) > 65_535:
        raise ValueError(f'expected HOST:PORT, got "{written}"')
    return Address(match[1] or match[2], int(match[3]))


def _brokers(written: Any) -> str:
    addresses = written if isinstance(written, list) else text(written).split(",")
    return ",".join(str(_address(address)) for address in addresses)


def _topic(written: Any) -> str:
    if not _TOPIC.fullmatch(name := text(written)):
        advice = "give each topic on its own" if "," in name else "use letters, digits and . _ -"
        raise ValueError(f'"{name}" is not a topic name; {advice}')
    return name


@settings_group
class ListenSettings:
    listen: Address = setting(
        "127.0.0.1:9770", _address, "Where to serve HTTP. Any address but loopback needs a token.",
        metavar="HOST:PORT",
    )  # fmt: skip


@settings_group
class HttpSettings(ListenSettings):
    token: str | None = setting(
        None, secret_text, "Guards all but /metrics and the health checks.", secret=True
    )
    token_file: str | None = setting(
        None, text, "A file that holds the token, in place of SEARCHMON_TOKEN.", metavar="FILE"
    )
    allow_host: tuple[str, ...] = setting(
        (), text, "A name besides localhost that may be in the Host header when there is no token.",
        metavar="NAME", repeated=True,
    )  # fmt: skip
    max_request_bytes: int = setting(32 * 2**20, count, "The largest request, after decompression.")
    max_inbox_bytes: int = setting(4 * 2**30, count, "The most posted events kept on disk, in bytes.")
    max_connections: int = setting(1000, count, "The most HTTP connections; the idlest makes room.")
    request_timeout: int = setting(
        "60s", duration, "How long a client may take to send, or to read an answer."
    )

    def read_token(self) -> str | None:
        token = read_secret("token", self.token, self.token_file)
        return token and token.strip()


@settings_group
class KafkaSettings:
    kafka: str | None = setting(None, _brokers, "Kafka brokers, joined by commas.", metavar="HOST:PORT")
    topic: tuple[str, ...] = setting((), _topic, "A topic to read.", metavar="NAME", repeated=True)
    start_from: int | None = setting(
        None, duration, "How far back the first read of a topic starts. Default: at its earliest record."
    )
    kafka_client: str = setting(
        "kafka-python", choice("kafka-python", "confluent"), "confluent is faster, and needs that extra.",
        metavar="NAME",
    )  # fmt: skip
    kafka_tls: bool = setting(False, switch, "Connect with TLS. A CA or certificate file implies it.")
    kafka_ca_file: str | None = setting(
        None, text, "PEM certificates to trust, in place of the system's.", metavar="FILE"
    )
    kafka_cert_file: str | None = setting(None, text, "A PEM client certificate.", metavar="FILE")
    kafka_key_file: str | None = setting(
        None, text, "Its key, unless the certificate's file holds it.", metavar="FILE"
    )
    kafka_key_password: str | None = setting(None, secret_text, "The password of that key.", secret=True)
    kafka_sasl: str = setting(
        "plain", choice("plain", "scram-sha-256", "scram-sha-512", "oauthbearer"),
        "The SASL mechanism: plain, scram-sha-256, scram-sha-512 or oauthbearer.", metavar="NAME",
    )  # fmt: skip
    kafka_user: str | None = setting(
        None, text, "Log in with SASL as this user, or OAuth client.", metavar="NAME"
    )
    kafka_password: str | None = setting(
        None, secret_text, "That user's password, or client's secret.", secret=True
    )
    kafka_password_file: str | None = setting(
        None, text, "A file that holds the password, in place of SEARCHMON_KAFKA_PASSWORD.", metavar="FILE"
    )
    kafka_token_url: str | None = setting(
        None, server_url, "The endpoint that gives tokens for oauthbearer.", metavar="URL"
    )
    kafka_scope: str | None = setting(None, text, "The scope to ask it for.", metavar="SCOPE")
    kafka_sasl_extension: tuple[tuple[str, str], ...] = setting(
        (), assignment, "Sent to the broker with the token.", metavar="NAME=VALUE", repeated=True
    )
    schema_registry: str | None = setting(
        None, server_url, "Decode Avro and Protobuf records with this registry's schemas.", metavar="URL"
    )
    schema_registry_user: str | None = setting(None, text, "Log in to it as this user.", metavar="NAME")
    schema_registry_password: str | None = setting(None, secret_text, "That user's password.", secret=True)
    schema_registry_password_file: str | None = setting(
        None, text, "A file that holds the password, in place of the variable.", metavar="FILE"
    )
    schema_registry_ca_file: str | None = setting(
        None, text, "PEM certificates to trust for the registry, in place of the system's.", metavar="FILE"
    )

    def read_schema_registry_password(self) -> str | None:
        return read_secret(
            "schema_registry_password", self.schema_registry_password, self.schema_registry_password_file
        )

    def read_kafka_password(self) -> str | None:
        return read_secret("kafka_password", self.kafka_password, self.kafka_password_file)


@settings_group
class ServiceSettings(HttpSettings, KafkaSettings):
    state_dir: str | None = setting(
        None, text, "Where to keep state. Default: a folder per port in the user's state folder.",
        metavar="DIR",
    )  # fmt: skip
