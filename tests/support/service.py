"""The running service as a client sees it: as a process of its own, or in this one on a test clock."""

import json
import os
import re
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from monitor.base.times import NEVER

START = 1_798_884_000_000  # 2027-01-02T10:00:00Z
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def wait_for(condition, timeout=60, explain=lambda: ""):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s\n{explain()}"
        time.sleep(0.05)
    return value


class Answer(NamedTuple):
    status: int
    headers: dict
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    def json(self):
        return json.loads(self.body)


class Metrics:
    def __init__(self, text):
        self.text = text
        self.samples = [s for family in text_string_to_metric_families(text) for s in family.samples]

    def values(self, name, **labels):
        return [s.value for s in self.samples if s.name == name and labels.items() <= s.labels.items()]

    def sum(self, name, **labels):
        return sum(self.values(name, **labels))

    def score(self, measure, basis="clicks", window="total", dimension="all", segment="all"):
        """None where there is no such series."""
        labels = {"basis": basis, "window": window, "dimension": dimension, "segment": segment}
        return next(iter(self.values("searchmon_score", measure=measure, **labels)), None)

    @property
    def read(self):
        return self.sum("searchmon_events_total")

    @property
    def scored(self):
        return self.sum("searchmon_searches_total", dimension="all")

    @property
    def pending(self):
        return self.sum("searchmon_searches_pending")


class Client:
    def __init__(self, url):
        self.url = url

    def get(self, path, headers=None):
        return self._ask(path, None, headers)

    def post(self, events, headers=None):
        """Send a body as it is, or events as JSON Lines."""
        body = events if isinstance(events, bytes) else "".join(json.dumps(e) + "\n" for e in events).encode()
        return self._ask("/v1/events", body, headers)

    def metrics(self):
        answer = self.get("/metrics")
        assert answer.status == 200, answer.text
        return Metrics(answer.text)

    def report(self, window="total", headers=None):
        answer = self.get(f"/v1/report?window={window}", headers)
        assert answer.status == 200, answer.text
        return answer.json()

    def _ask(self, path, body, headers):
        try:
            response = _DIRECT.open(urllib.request.Request(self.url + path, body, headers or {}), timeout=300)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return Answer(response.status, response.headers, response.read())


class ServeProcess(Client):
    """`searchmon serve` on a free port. It listens when the constructor returns."""

    def __init__(self, *arguments, state_dir, env=None, command=("serve",), **popen):
        state = ["--state-dir", state_dir] if state_dir else []
        words = [*command, "--listen", "127.0.0.1:0", *state, *arguments]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "monitor", *map(str, words)],
            env=os.environ | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **popen,
        )
        self._lines = []
        self._reader = threading.Thread(target=lambda: self._lines.extend(self.process.stdout), daemon=True)
        self._reader.start()
        super().__init__(self.wait_for(lambda: re.search(r"listening on (http://[^\s/]+)", self.log))[1])

    @property
    def log(self):
        return "".join(self._lines)

    def wait_for(self, condition, timeout=300):
        """Like `wait_for`, but it gives up when the process ends, and shows the log."""

        def check():
            assert self.process.poll() is None, f"exited with {self.process.returncode}\n{self.log}"
            return condition()

        return wait_for(check, timeout, lambda: self.log)

    def wait_until_ready(self):
        self.wait_for(lambda: self.get("/-/ready").status == 200)
        return self

    def stop(self):
        """Send SIGTERM, and return the exit status."""
        self.process.terminate()
        return self._reap()

    def kill(self):
        self.process.kill()
        self._reap()

    def _reap(self):
        status = self.process.wait(30)
        self._reader.join()
        self.process.stdout.close()
        return status


class Clock:
    """Time that moves only when a test says so."""

    longest_step = NEVER

    def __init__(self, now=START):
        self.now = now

    def __call__(self):
        return self.now


class InProcess(Client):
    """The service with a real HTTP server. It reads, scores and commits only in `settle` and `advance`."""

    def __init__(self, clock=None, sources=(), **settings):
        from monitor.runtime.service.single import Service
        from monitor.settings import Settings

        self.clock = clock or Clock()
        self.settings = Settings.of(**{"listen": "127.0.0.1:0", **settings})
        self.service = Service(self.settings, sources, self.clock)
        self._running = True
        try:
            self.loop = self.service.load()
        except BaseException:
            self.stop()
            raise
        super().__init__(self.service.url)

    def settle(self):
        """Read every source to its end, and commit."""

        def read_to_the_end():
            while self.loop.turn():
                pass
            status = self.service.status()
            return status["ready"] and not any(status["lag"].values())

        wait_for(read_to_the_end, explain=self.service.status)
        self.loop.commit()
        return self

    def advance(self, duration):
        """Settle, let this many milliseconds pass with no traffic, and settle again."""
        self.settle()
        self.clock.now += duration
        return self.settle()

    def drain(self):
        """Let every pending search be scored."""
        return self.advance(self.settings.hold + self.settings.lateness + 20_000)

    def stop(self):
        """Stop without a last commit, as a crash does."""
        if self._running:
            self._running = False
            self.service.close()
