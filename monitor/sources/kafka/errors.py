"""The one error that both Kafka clients raise, with its cause in plain words."""

import re
from collections.abc import Collection

NO_TOKEN = "no OAuth token came from --kafka-token-url"
# The first that matches what a client reported names the cause.
_CAUSES = {
    r"Failed to acquire SASL OAUTHBEARER token": NO_TOKEN,
    r"invalid_token|insufficient_scope": "the broker refused the OAuth token",
    r"UnsupportedSaslMechanism|Unsupported SASL mechanism": "the broker does not offer this kafka_sasl",
    r"IllegalSaslState|not valid in current SASL state": "this port takes no SASL; unset kafka_user",
    r"SaslAuthenticationFailed|Authentication failed": "authentication failed: wrong user or password",
    r"(?i)certificate.verify.failed": "the broker's certificate is not trusted, or has another name",
    r"(?i)alert (bad.certificate|certificate.\w+|unknown.ca)": "the broker refused the client certificate",
    r"(?i)connection refused|ECONNREFUSED": "connection refused",
    r"(?i)resolve|DNS": "the host name does not resolve",
    r"(?i)handshake": "the TLS handshake failed; is this a TLS port?",
    r"during the login": "authentication failed: wrong user or password, or the port wants TLS",
    r"(?i)disconnected|reset by peer|Invalid (frame|response)": "the broker hung up; is it TLS or SASL?",
    r"(?i)timed.?out|timeout": "no answer in time; the broker is stuck, or this port wants TLS or SASL",
}


class Unavailable(Exception):
    """Kafka did not do what was asked. The client is then closed, and a new one may succeed."""

    @classmethod
    def topic(cls, name: str, code: int, error: object) -> "Unavailable":
        causes = {3: "does not exist", 29: "may not be read by this user"}  # codes of the Kafka protocol
        return cls(f'topic "{name}" {causes.get(code, f"is unavailable: {error}")}')

    @classmethod
    def explained(cls, error: object, complaints: Collection[str]) -> "Unavailable":
        """The error with its cause in plain words, found in what the library logged (`complaints`).

        Both libraries raise a bare timeout, and tell the cause only to a log or a callback.
        """
        for pattern, cause in _CAUSES.items():
            for complaint in (str(error), *complaints):
                if re.search(pattern, complaint):
                    return cls(f"{cause} ({complaint})")
        return cls(str(error))


def is_other_problem(problem: str, known: str | None) -> bool:
    """Whether a problem is worth logging. The library's words, in brackets, differ each time."""
    return problem.partition(" (")[0] != (known or "").partition(" (")[0]
