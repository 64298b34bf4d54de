"""Real Kafka and Redis: in containers where a Docker engine answers, and from scripts/servers.py otherwise."""

import csv
import os
import subprocess
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path

import docker
import pytest
from testcontainers.community.kafka import KafkaContainer
from testcontainers.community.redis import RedisContainer

from matcher.memory_store import MemoryStore
from scripts import servers
from stream.file_store import FileStore
from stream.redis_store import RedisStore
from tests.people import compile_kernels

ROOT = Path(__file__).parent.parent


@contextmanager
def containers(kafka, redis):
    kafka.start(timeout=120)
    try:
        with redis:
            yield (
                kafka.get_bootstrap_server(),
                f"redis://{redis.get_container_host_ip()}:{redis.get_exposed_port(6379)}",
            )
    finally:
        kafka.stop()


@contextmanager
def local_servers(home):
    with servers.Redis(home) as redis, servers.Kafka(home) as kafka:
        yield kafka.address, redis.url


@pytest.fixture(scope="session")
def services(tmp_path_factory):
    try:
        started = containers(KafkaContainer("confluentinc/cp-kafka:7.6.0").with_kraft(), RedisContainer("redis:8"))
    except docker.errors.DockerException:
        started = local_servers(tmp_path_factory.mktemp("servers"))
    with started as addresses:
        yield addresses


@pytest.fixture
def brokers(services):
    return services[0]


@pytest.fixture
def redis_url(services):
    return services[1]


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with servers.redis_cluster(tmp_path_factory.mktemp("cluster")) as nodes:
        yield nodes


@pytest.fixture
def cluster_url(cluster):
    return cluster[0].url


@pytest.fixture
def namespace():
    return uuid.uuid4().hex


@pytest.fixture
def new_store(request, tmp_path):
    def make(kind):
        if kind == "file":
            return FileStore(tmp_path / uuid.uuid4().hex)
        return (
            MemoryStore() if kind == "memory" else RedisStore(request.getfixturevalue(f"{kind}_url"), uuid.uuid4().hex)
        )

    return make


@pytest.fixture(params=["memory", "redis"])
def store(request, new_store):
    return new_store(request.param)


class Command:
    """Runs `dupstream` in a scratch folder, with none of the caller's settings."""

    def __init__(self, folder):
        self.folder = folder
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("DUPSTREAM_")}
        self.started = []

    def start(self, *arguments, **streams):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        command = [sys.executable, "-m", "stream", *map(str, arguments)]
        self.started.append(subprocess.Popen(command, cwd=self.folder, env=self.env, encoding="utf-8", **streams))
        return self.started[-1]

    def __call__(self, *arguments, stdin="", status=0):
        process = self.start(*arguments)
        out, err = process.communicate(stdin)
        assert process.returncode == status, err
        return subprocess.CompletedProcess(arguments, status, out, err)

    def write_csv(self, name, records):
        with (self.folder / name).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(records[0]))
            writer.writeheader()
            writer.writerows(records)
        return name


@pytest.fixture(scope="session")
def compiled():
    """Fills the kernel cache once, so that commands started together do not each compile."""
    compile_kernels()


@pytest.fixture
def dupstream(tmp_path, compiled):
    command = Command(tmp_path)
    yield command
    for process in command.started:
        process.kill()
        process.wait()
