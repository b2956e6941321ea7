"""The settings of messages."""

from typing import Any

from monitor.base.setting_fields import setting, settings_group, text
from monitor.settings.secrets import read_secret, secret_text, server_url


def _page_url(written: Any) -> str:
    if any(each in "?#<>|" or each.isspace() for each in server_url(written)):
        raise ValueError("expected the page's address alone, such as https://quality.example.org/searchmon")
    return server_url(written).rstrip("/")


@settings_group
class NotifySettings:
    notify_url: str | None = setting(
        None, secret_text, "A webhook, such as Slack's, that is told when an incident starts and ends.",
        secret=True,
    )  # fmt: skip
    notify_url_file: str | None = setting(
        None, text, "A file that holds that URL, in place of SEARCHMON_NOTIFY_URL.", metavar="FILE"
    )
    public_url: str | None = setting(
        None, _page_url, "Where people reach the page, for the links in messages.", metavar="URL"
    )

    def read_notify_url(self) -> str | None:
        url = read_secret("notify_url", self.notify_url, self.notify_url_file)
        return url and url.strip()


SERVICE = NotifySettings
