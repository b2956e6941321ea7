"""Reads passwords, keys and the URLs that may hold them. No message repeats what was written."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from monitor.base.errors import SettingError


def server_url(written: Any) -> str:
    parts = urlsplit(written if isinstance(written, str) else "")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("expected a URL that starts with http:// or https://")
    if "@" in parts.netloc:
        raise ValueError("a URL must not hold a login; the user and the password have settings of their own")
    return parts.geturl()


def secret_text(written: Any) -> str:
    if not isinstance(written, str) or not written.strip():
        raise ValueError("expected text")
    return written


def read_secret(name: str, value: str | None, path: str | None) -> str | None:
    """The setting `name`, from its own value or from the file that `name`_file gives."""
    if path is None:
        return value
    if value is not None:
        raise SettingError(f"{name} and {name}_file are both set; keep one")
    try:
        return secret_text(Path(path).read_text(encoding="utf-8-sig").rstrip("\r\n"))
    except OSError as error:
        raise SettingError(f"{name}_file: {path}: {error.strerror}") from None
    except ValueError:
        raise SettingError(f"{name}_file: {path} is empty, or is not UTF-8 text") from None
