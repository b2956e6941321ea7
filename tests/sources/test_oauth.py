"""OAUTHBEARER against a real broker, which ends each session when its token expires."""

import base64
import json
import time
import tomllib
from urllib.parse import parse_qs

import pytest

from monitor.base.errors import SettingError
from monitor.settings import Settings
from monitor.sources.kafka import port as kafka_port
from monitor.sources.kafka.connection import Connection
from tests.support import manual
from tests.support.http_server import Scripted
from tests.support.kafka import CLIENTS, USER, Kafka
from tests.support.service import wait_for
from tests.support.service_totals import visits

LIFE_SECONDS = 3
[EXAMPLE] = map(tomllib.loads, manual.blocks("toml", "schemas", "OAuth"))


def grant(request):
    if request.headers["Authorization"] != f"Basic {base64.b64encode(b'searchmon:hunter2').decode()}":
        return 401, {}, {"error": "invalid_client"}
    parts = {"alg": "none"}, {"sub": USER, "exp": round(time.time()) + LIFE_SECONDS}
    token = "".join(
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts
    )
    return 200, {"Content-Type": "application/json"}, {"access_token": token, "expires_in": LIFE_SECONDS}


@pytest.fixture(params=CLIENTS)
def logged_in(request, own_broker, service, tmp_path):
    with Scripted(grant) as endpoint, Kafka(own_broker.address) as kafka:

        def start(secret):
            (path := tmp_path / "secret").write_text(secret)
            real = {"kafka": own_broker.sasl_address, "kafka_token_url": endpoint.url, "kafka_tls": False}
            real |= {"topic": kafka.topic(), "kafka_password_file": str(path), "kafka_client": request.param}
            return service(**EXAMPLE | real), kafka, endpoint

        yield start


def test_reading_goes_on_past_the_life_of_a_token(logged_in, caplog):
    running, kafka, endpoint = logged_in("hunter2")
    running.settle()
    later = time.monotonic() + 2 * LIFE_SECONDS
    wait_for(lambda: [running.loop.turn(), time.monotonic() > later][1])
    kafka.send(running.settings.topic[0], visits(range(3)))
    assert running.drain().metrics().scored == 3
    assert parse_qs(endpoint.received[0].body.decode()) == {
        "grant_type": ["client_credentials"],
        "scope": ["kafka"],
    }
    assert endpoint.received[-1].at - endpoint.received[0].at > LIFE_SECONDS
    assert "hunter2" not in caplog.text


def test_a_wrong_secret_is_named_and_not_shown(logged_in, caplog, monkeypatch):
    monkeypatch.setattr(kafka_port, "TIMEOUT_MS", 1000)
    running, *_ = logged_in("hunter3")
    wait_for(
        lambda: [running.loop.turn(), "no OAuth token" in running.get("/-/ready").text][1],
        30,
        lambda: caplog.text,
    )
    assert "invalid_client" in caplog.text and "hunter3" not in caplog.text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kafka_sasl": "oauthbearer"}, "needs --kafka-token-url"),
        ({"kafka_scope": "a"}, "--kafka-sasl oauthbearer"),
    ],
)
def test_half_a_login_is_refused(settings, message):
    with pytest.raises(SettingError, match=message):
        Connection.of(Settings.of(**settings))
