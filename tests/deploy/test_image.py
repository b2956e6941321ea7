"""The compose and Kubernetes files: validated, and their commands run on what the Dockerfile installs.

There is no container engine here, so a folder stands in for the image. Only paths and addresses are replaced.
"""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import uuid
from pathlib import Path
from typing import NamedTuple

import pytest
import yaml

from tests.support.kafka import free_ports
from tests.support.service import Client, wait_for

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
SCALED = "deploy/compose-scaled.yml"
TOKEN = uuid.uuid4().hex
SECRETS = {"SEARCHMON_TOKEN": TOKEN, "GRAFANA_PASSWORD": "only-for-this-test"}
# Root may write anywhere until it gives that right up.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


def run(program, *arguments, check=True, **options):
    path = shutil.which(program) or pytest.skip(f"{program} is not on PATH")
    done = subprocess.run([path, *arguments], capture_output=True, text=True, **options)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


def instructions(name):
    return re.findall(rf"^{name} (.*)$", DOCKERFILE, re.MULTILINE)


def compose(*files, secrets=SECRETS, check=True):
    named = [word for file in ("docker-compose.yml", *files) for word in ("--file", file)]
    arguments = [*named, "--env-file", os.devnull, "--profile", "simulator", "config", "--format", "json"]
    done = run(
        "docker-compose", *arguments, cwd=ROOT, env={"PATH": os.environ["PATH"], **secrets}, check=check
    )
    return json.loads(done.stdout)["services"] if check else done


def kustomize(folder):
    return run("kustomize", "build", ROOT / "deploy" / folder).stdout


class Container(NamedTuple):
    arguments: list
    environment: dict
    files: dict  # text, by the path that it is mounted at
    writable: list
    probes: list  # URL paths, or whole commands

    @classmethod
    def of_compose(cls, service):
        mounts = service.get("volumes", [])
        return cls(
            service["command"],
            service.get("environment", {}),
            {each["target"]: Path(each["source"]).read_text() for each in mounts if each["type"] == "bind"},
            [*service["tmpfs"], *(each["target"] for each in mounts if each["type"] != "bind")],
            [service["healthcheck"]["test"][1:]] if "healthcheck" in service else [],
        )

    @classmethod
    def of_kubernetes(cls, text, name):
        objects = {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text)}
        pod = (objects.get(("StatefulSet", name)) or objects["Deployment", name])["spec"]["template"]["spec"]
        [container] = pod["containers"]
        maps = {each["name"]: each["configMap"]["name"] for each in pod["volumes"] if "configMap" in each}
        mounts = {each["name"]: each["mountPath"] for each in container["volumeMounts"]}
        secrets = {"token": TOKEN}
        environment = {
            each["name"]: each.get("value") or secrets[each["valueFrom"]["secretKeyRef"]["key"]]
            for each in container["env"]
            if not each.get("valueFrom", {}).get("secretKeyRef", {}).get("optional")
        }
        files = {
            f"{mounts[volume]}/{file}": content
            for volume, source in maps.items()
            for file, content in objects["ConfigMap", source]["data"].items()
        }
        probes = [
            container[f"{kind}Probe"]["httpGet"]["path"] for kind in ("startup", "liveness", "readiness")
        ]
        writable = [path for volume, path in mounts.items() if volume not in maps]
        return cls(container["args"], environment, files, writable, probes)


def image_environment(prefix):
    pairs = (pair.split("=") for line in instructions("ENV") for pair in shlex.split(line))
    path = os.environ["PATH"]
    return {
        name: value.replace("/opt/searchmon", str(prefix)).replace("$PATH", path) for name, value in pairs
    }


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """What the build stage leaves in /opt/searchmon: the installed wheel, read-only, and its kernels."""
    context, prefix = tmp_path_factory.mktemp("context"), tmp_path_factory.mktemp("opt")
    for kept in re.findall(r"^!(.*)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        if (ROOT / kept).is_dir():
            shutil.copytree(ROOT / kept, context / kept, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / kept, context)
    uv = os.environ.get("UV") or shutil.which("uv") or pytest.skip("uv is not on PATH")
    environment = {**os.environ, **image_environment(prefix), "UV_PYTHON": sys.executable}
    environment.pop("PYTHONPATH", None)  # or the kernels would be compiled for the checkout
    environment["PATH"] += f":{Path(uv).parent}"
    for step in instructions("RUN"):
        if "/opt/searchmon" in step:
            # Bytecode for every dependency takes half a minute, and only speeds up the start.
            step = step.replace("/opt/searchmon", str(prefix)).replace("--compile-bytecode", "")
            run("sh", "-c", step, cwd=context, env=environment)
    shutil.rmtree(context)
    run("chmod", "-R", "a-w", prefix / "venv")
    yield prefix
    run("chmod", "-R", "u+w", prefix)
    shutil.rmtree(prefix)


class Running(Client):
    def __init__(self, image, container, folder, addresses):
        port = free_ports()
        super().__init__(f"http://127.0.0.1:{port}")
        self._places = {
            "0.0.0.0:9770": f"127.0.0.1:{port}",
            "127.0.0.1:9770": f"127.0.0.1:{port}",
            **addresses,
        }
        self._places |= {
            path: f"{folder}{path}" for path in ("/etc/searchmon", "/var/lib/searchmon", "/tmp/kernels")
        }
        self._probes, self._log = container.probes, folder / "log"
        for path in container.writable:
            Path(f"{folder}{path}").mkdir(parents=True)
        for path, text in container.files.items():
            Path(self._here(path)).parent.mkdir(parents=True, exist_ok=True)
            Path(self._here(path)).write_text(self._here(text))
        given = image_environment(image) | container.environment
        environment = {name: self._here(value) for name, value in given.items()}
        environment |= {"HOME": str(folder / "home"), "TMPDIR": f"{folder}/tmp"}
        self._options = {"env": environment, "cwd": folder}
        [entrypoint] = json.loads(*instructions("ENTRYPOINT"))
        command = [image / Path(entrypoint).name, *map(self._here, container.arguments)]
        with self._log.open("w") as log:
            folder.chmod(0o500)
            self.process = subprocess.Popen(
                [*UNPRIVILEGED, *command], stdout=log, stderr=log, **self._options
            )

    def _here(self, text):
        return re.sub("|".join(map(re.escape, self._places)), lambda found: self._places[found[0]], text)

    @property
    def log(self):
        return self._log.read_text()

    def wait_for(self, condition):
        def check():
            assert self.process.poll() is None, self.log
            with contextlib.suppress(OSError):
                return condition()

        return wait_for(check, 180, lambda: self.log)

    def wait_until_healthy(self):
        self.wait_for(lambda: self.get("/-/ready").status == 200)
        for probe in self._probes:
            if isinstance(probe, str):
                assert self.get(probe).status == 200
            else:
                command = [self._here(word) for word in probe]  # a worker is not ready during a rebalance
                self.wait_for(lambda command=command: not subprocess.run(command, **self._options).returncode)


@pytest.fixture
def start(image, kafka, tmp_path):
    """Starts a container's command. Those of one test share a topic and a group of their own."""
    topic, started = kafka.topic(4), []
    addresses = {"kafka:9092": kafka.address, "search-events": topic, "production": topic}

    def start(container):
        started.append(Running(image, container, tmp_path / str(len(started)), addresses))
        return started[-1]

    yield start
    for each in started:
        each.process.kill()
        each.process.wait()
    for name in kafka.admin.list_topics(timeout=30).topics:
        if name.startswith(f"searchmon.{topic}."):
            kafka.delete(name)


@pytest.mark.parametrize("files", [[], [SCALED]])
def test_compose_is_pinned_private_and_has_no_default_secret(files):
    services = compose(*files)
    for name, service in services.items():
        assert re.search(r":v?\d+\.\d+\.\d+$", service["image"]), name
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", [])), name
        assert "healthcheck" in service or "ports" not in service, name
        for mount in service.get("volumes", []):
            assert mount["type"] == "volume" or (mount["read_only"] and Path(mount["source"]).exists()), name
    assert [name for name, service in services.items() if "profiles" in service] == ["simulator"]
    assert [name for name, service in services.items() if "build" in service] == ["searchmon"]
    for name in SECRETS:
        assert name in compose(secrets=SECRETS | {name: ""}, check=False).stderr


def test_make_writes_new_private_secrets(tmp_path):
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
        run("make", "--file", ROOT / "Makefile", ".env", cwd=tmp_path / name)
    one, two = (
        dict(line.split("=") for line in path.read_text().split()) for path in tmp_path.glob("*/.env")
    )
    assert one.keys() == SECRETS.keys()
    assert len({*one.values(), *two.values()}) == 4
    assert (tmp_path / "one" / ".env").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("folder", ["kubernetes", "kubernetes-scaled"])
def test_kubernetes_accepts_the_manifests(folder):
    import kubernetes_validate

    objects = list(yaml.safe_load_all(kustomize(folder)))
    assert "Secret" not in {each["kind"] for each in objects}
    for each in objects:
        kubernetes_validate.validate(each, kubernetes_validate.utils.latest_version(), strict=True)


@pytest.mark.parametrize("platform", ["compose", "kubernetes"])
def test_the_service_runs_as_deployed(platform, start):
    services = compose()
    service = start(
        Container.of_compose(services["searchmon"])
        if platform == "compose"
        else Container.of_kubernetes(kustomize("kubernetes"), "searchmon")
    )
    simulator = start(Container.of_compose(services["simulator"]))
    service.wait_until_healthy()
    simulator.wait_for(lambda: service.metrics().pending)

    marker = [{"type": "marker", "text": "deployed"}]
    assert service.post(marker).status == 401
    assert service.post(marker, {"Authorization": f"Bearer {TOKEN}"}).status == 200
    assert service.get("/", {"Authorization": f"Bearer {TOKEN}"}).status == 200
    service.process.terminate()
    assert service.process.wait(30) == 0
    assert "compiling" not in service.log
    assert TOKEN not in service.log


@pytest.mark.parametrize("platform", ["compose", "kubernetes"])
def test_the_scaled_layout_runs_as_deployed(platform, start):
    services, manifests = compose(SCALED), kustomize("kubernetes-scaled")
    assert services["searchmon"]["command"] == services["reporter"]["command"]
    worker, reporter = map(
        start,
        [Container.of_compose(services[name]) for name in ("worker", "reporter")]
        if platform == "compose"
        else [Container.of_kubernetes(manifests, name) for name in ("searchmon-worker", "searchmon")],
    )
    start(Container.of_compose(services["simulator"]))
    for process in (worker, reporter):
        process.wait_until_healthy()
    reporter.wait_for(lambda: reporter.metrics().pending)
    assert worker.metrics().values("searchmon_source_lag_records")
    assert not worker.metrics().values("searchmon_events_total")
    assert "compiling" not in worker.log + reporter.log


def test_the_wheel_runs_where_nothing_can_be_written(image, tmp_path):
    """With no cache at all: outside the checkout, the package, the home and the working folder read-only."""
    events = (
        '{"type":"search","search_id":1,"results":["a","b"]}\n{"type":"click","search_id":1,"doc_id":"b"}'
    )
    tmp_path.chmod(0o500)
    command = [*UNPRIVILEGED, image / "venv/bin/searchmon", "report", "-", "-m", "RR", "--format", "json"]
    done = run(*command, input=events, cwd=tmp_path, env={"HOME": str(tmp_path)})
    assert json.loads(done.stdout)["scores"][0]["value"] == 0.5
    assert not [*tmp_path.iterdir(), *image.glob("venv/**/*.nbi")]
