"""Checks the settings for reaching Kafka, and loads their passwords and certificates."""

import ssl
from dataclasses import dataclass, field

from monitor.base.errors import SettingError
from monitor.settings.service import KafkaSettings
from monitor.sources.logins import Tokens


@dataclass(frozen=True)
class Connection:
    """Where the brokers are and how to log in."""

    settings: KafkaSettings
    password: str | None = field(repr=False)
    tls: ssl.SSLContext | None
    tokens: Tokens | None  # for OAUTHBEARER

    @classmethod
    def of(cls, settings: KafkaSettings) -> "Connection":
        password = settings.read_kafka_password()
        if (settings.kafka_user is None) != (password is None):
            raise SettingError(
                "SASL needs both --kafka-user and a password, "
                "in SEARCHMON_KAFKA_PASSWORD or --kafka-password-file"
            )
        if settings.kafka_key_file and not settings.kafka_cert_file:
            raise SettingError("--kafka-key-file needs --kafka-cert-file")
        wants_tls = settings.kafka_tls or settings.kafka_ca_file or settings.kafka_cert_file
        tls = _tls_context(settings) if wants_tls else None
        return cls(settings, password, tls, _tokens(settings, password))

    @property
    def protocol(self) -> str:
        return ("SASL_" if self.password else "") + ("SSL" if self.tls else "PLAINTEXT")


def _tokens(settings: KafkaSettings, secret: str | None) -> Tokens | None:
    if settings.kafka_sasl != "oauthbearer":
        if settings.kafka_token_url or settings.kafka_scope or settings.kafka_sasl_extension:
            raise SettingError("the settings of a token need --kafka-sasl oauthbearer")
        return None
    if not (settings.kafka_token_url and settings.kafka_user and secret):
        raise SettingError(
            "--kafka-sasl oauthbearer needs --kafka-token-url, the client's id in --kafka-user, "
            "and its secret in SEARCHMON_KAFKA_PASSWORD or --kafka-password-file"
        )
    return Tokens(settings.kafka_token_url, settings.kafka_user, secret, settings.kafka_scope)


def _tls_context(settings: KafkaSettings) -> ssl.SSLContext:
    """Load the TLS files. This is done for either client, so that a wrong file is named at the start."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    place = f"kafka_ca_file: {settings.kafka_ca_file}"
    try:
        if settings.kafka_ca_file:
            context.load_verify_locations(settings.kafka_ca_file)
        else:
            context.load_default_certs()
        if settings.kafka_cert_file:
            place = f"kafka_cert_file: {settings.kafka_cert_file} or its key"
            password = settings.kafka_key_password or ""  # None would prompt on the terminal
            context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file, password)
    except ssl.SSLError:
        raise SettingError(f"{place}: not valid PEM, or the key or its password does not fit") from None
    except OSError as error:
        raise SettingError(f"{place}: {error.strerror}") from None
    return context
