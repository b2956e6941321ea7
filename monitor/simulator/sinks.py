"""Sends simulated events to a file, a service's URL or a Kafka topic."""

import contextlib
import dataclasses
import gzip
import logging
import time
import urllib.error
import urllib.request
from collections.abc import Iterable
from http import HTTPStatus
from http.client import HTTPException
from urllib.parse import urlsplit

import click
import msgspec

from monitor.base.errors import SettingError, UserError
from monitor.settings import Settings
from monitor.simulator.log import Chunk
from monitor.sources.kafka.connection import Connection
from monitor.sources.kafka.errors import Unavailable
from monitor.sources.kafka.port import TIMEOUT_MS

_EVENTS_A_REQUEST = 2000
_PATIENCE_SECONDS = 10  # for a server that does not answer; a live run waits for as long as it takes

log = logging.getLogger(__name__)


def is_remote(target: str) -> bool:
    return "://" in target


def send(chunks: Iterable[Chunk], target: str, settings: Settings, *, live: bool = False) -> None:
    if not is_remote(target):
        return _write(chunks, target)
    try:
        url = urlsplit(target)
        valid = (
            url.hostname
            and url.port != 0
            and "@" not in url.netloc
            and " " not in target
            and target.isascii()
        )
    except ValueError:
        valid = False
    if valid and url.scheme in ("http", "https"):
        endpoint = url if url.path.strip("/") else url._replace(path="/v1/events")
        return _post(chunks, endpoint.geturl(), settings.read_token(), live)
    if valid and url.scheme == "kafka" and url.path.strip("/"):
        named = Settings.of(kafka=url.netloc, topic=url.path.strip("/"))
        return _produce(chunks, dataclasses.replace(settings, kafka=named.kafka), named.topic[0])
    raise SettingError("--to: expected a file, http://HOST:PORT or kafka://HOST:PORT/TOPIC, with no password")


def _write(chunks: Iterable[Chunk], path: str) -> None:
    try:
        with click.open_file(path, "wb") as file:
            for chunk in chunks:
                data = b"\n".join([*chunk.lines, b""])
                file.write(gzip.compress(data, 1, mtime=0) if path.endswith(".gz") else data)
                file.flush()
    except BrokenPipeError:  # as under `| head`; click then exits quietly
        raise
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def _post(chunks: Iterable[Chunk], url: str, token: str | None, live: bool) -> None:
    for chunk in chunks:
        for first in range(0, len(chunk.lines), _EVENTS_A_REQUEST):
            body = b"\n".join(chunk.lines[first : first + _EVENTS_A_REQUEST])
            request = urllib.request.Request(url, body, {"Content-Type": "application/x-ndjson"})
            if token:
                request.add_unredirected_header("Authorization", f"Bearer {token}")
            _deliver(request, live)


def _deliver(request: urllib.request.Request, live: bool) -> None:
    """Post until the service accepts. Sending twice does no harm, as a repeat is dropped as `duplicate`."""
    url, failures = request.full_url, 0
    while True:
        try:
            with urllib.request.urlopen(request, timeout=60) as answer:
                if answer.url != url:  # urllib follows a redirect with a GET, which delivers nothing
                    raise UserError(f"{url} redirects to {answer.url}; send there instead")
                return
        except urllib.error.HTTPError as refusal:
            refusal.close()
            cause = f"{url} answered {refusal.code} {refusal.reason}"
            if refusal.code == HTTPStatus.UNAUTHORIZED:
                cause += "; set SEARCHMON_TOKEN to the service's token"
            if refusal.code not in (429, 502, 503, 504):
                raise UserError(cause) from None
            if (wait := refusal.headers.get("Retry-After", "")).isdecimal():
                log.info("%s; waiting %ss", cause, wait)
                time.sleep(int(wait))
                continue
        except (OSError, HTTPException) as error:
            cause = f"cannot reach {url}: {getattr(error, 'reason', error)}"
        if not failures:
            log.warning("%s; trying again", cause)
        failures += 1
        if failures > _PATIENCE_SECONDS and not live:
            raise UserError(cause)
        time.sleep(1)


class _Keyed(msgspec.Struct):
    search_id: str = ""


def _produce(chunks: Iterable[Chunk], settings: Settings, topic: str) -> None:
    from kafka import KafkaProducer

    from monitor.sources.kafka.python_client import connect, explaining

    decode = msgspec.json.Decoder(_Keyed).decode
    try:
        producer = connect(
            KafkaProducer,
            Connection.of(settings),
            max_block_ms=2 * TIMEOUT_MS,
            linger_ms=50,
            batch_size=2**18,
        )
        with explaining(), contextlib.ExitStack() as cleanup:
            cleanup.callback(producer.close, timeout=1)
            for chunk in chunks:
                sent = [
                    producer.send(topic, line, decode(line).search_id.encode() or None)
                    for line in chunk.lines
                ]
                producer.flush()
                for record in sent:
                    record.get()  # raises what the broker refused
    except Unavailable as error:
        raise UserError(f'cannot write to the topic "{topic}" at {settings.kafka}: {error}') from None
