"""Settings for reading events from indexes of OpenSearch or Elasticsearch."""

from typing import Any

from monitor.base.setting_fields import setting, settings_group, text
from monitor.settings.secrets import read_secret, secret_text, server_url


def _index(written: Any) -> str:
    if not set(name := text(written)).isdisjoint(', "/\\?#') or name.startswith(("_", "..")) or name == ".":
        raise ValueError(f'"{name}" is no name of an index, an alias or a pattern; give each on its own')
    return name


@settings_group
class OpenSearchSettings:
    opensearch: str | None = setting(
        None, server_url, "Read events from this OpenSearch or Elasticsearch.", metavar="URL"
    )
    index: tuple[str, ...] = setting(
        ("ubi_queries", "ubi_events"), _index, "An index, alias or pattern to read there.",
        metavar="NAME", repeated=True,
    )  # fmt: skip
    opensearch_user: str | None = setting(None, text, "Log in to it as this user.", metavar="NAME")
    opensearch_password: str | None = setting(None, secret_text, "That user's password.", secret=True)
    opensearch_password_file: str | None = setting(
        None, text, "A file that holds the password, in place of the variable.", metavar="FILE"
    )
    opensearch_api_key: str | None = setting(
        None, secret_text, "Elasticsearch's encoded API key.", secret=True
    )
    opensearch_ca_file: str | None = setting(
        None, text, "PEM certificates to trust for it, in place of the system's.", metavar="FILE"
    )

    def read_opensearch_password(self) -> str | None:
        return read_secret("opensearch_password", self.opensearch_password, self.opensearch_password_file)
