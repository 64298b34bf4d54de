"""Real Kafka and Redis servers on free loopback ports. Needs only the standard library."""

import base64
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

SCRIPTS = Path(__file__).resolve().parent
CACHE = SCRIPTS.parent / ".cache"
POM = SCRIPTS / "kafka.pom.xml"
START_TIMEOUT_SEC = 120
JVM_OPTIONS = "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"  # leave the cores to the work under test
PACKAGES = {  # Debian's and conda-forge's, where they are not the program's name
    "java": ("default-jre-headless", "openjdk=17"),
    "mvn": ("maven", "maven"),
    "chromium": ("chromium", None),
}

KAFKA_PROPERTIES = """\
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller_port}
listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller_port}{more_listeners}
advertised.listeners=PLAINTEXT://127.0.0.1:{port}{more_listeners}
controller.listener.names=CONTROLLER
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL
log.dirs=kafka-data
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
log.cleaner.backoff.ms=200
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=2000
"""
SASL_PROPERTIES = """\
sasl.enabled.mechanisms=PLAIN
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \
user_{user}="{password}";
ssl.keystore.type=PEM
ssl.keystore.location={identity}
"""


def run(*command: str | Path, cwd: Path | None = None) -> None:
    """Run a set-up command. Standard output is kept for the two variables."""
    if subprocess.run(command, cwd=cwd, stdout=sys.stderr, stdin=subprocess.DEVNULL).returncode:
        sys.exit(f"services: failed: {' '.join(map(str, command))}")


def program(name: str) -> str:
    """The path of a program, installed first if it is missing."""
    debian_package, conda_package = PACKAGES.get(name, (name, name))
    prefix = CACHE / "programs" / name
    search_path = f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"
    if not shutil.which(name, path=search_path):
        print(f"services: installing {name}", file=sys.stderr)
        if conda_package and shutil.which("micromamba"):
            run("micromamba", "create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge", conda_package)
        elif shutil.which("apt-get"):
            sudo = ["sudo"] if os.geteuid() else []
            run(*sudo, "apt-get", "update", "-qq")
            run(*sudo, "apt-get", "install", "-qqy", "--no-install-recommends", debian_package)
    return shutil.which(name, path=search_path) or sys.exit(f"services: install {name}, then run this again")


def chromium() -> str:
    return shutil.which("google-chrome") or program("chromium")


def kafka_jars() -> Path:
    jars = CACHE / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:8]}"
    if not jars.exists():
        print("services: fetching Kafka", file=sys.stderr)
        partial = jars.with_suffix(".partial")
        options = ["-DincludeScope=runtime", f"-DoutputDirectory={partial}"]
        run(program("mvn"), "-q", "-B", "-f", POM, "dependency:copy-dependencies", *options)
        partial.rename(jars)
    return jars


def install() -> None:
    for name in ("redis-server", "java", "openssl", "curl"):
        program(name)
    chromium()
    kafka_jars()


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def wait_until(condition: Callable[[], bool], failure: str) -> None:
    deadline = time.monotonic() + START_TIMEOUT_SEC
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"services: {failure}")
        time.sleep(0.1)


def started_at(pid: int) -> str:
    """When a live process started, which tells it from a later one with the same pid. Empty once it has ended."""
    answer = subprocess.run(["ps", "-o", "stat=", "-o", "lstart=", "-p", str(pid)], capture_output=True, text=True)
    state, *start_time = answer.stdout.split() or ["Z"]
    return "" if state.startswith("Z") else " ".join(start_time)


def running_pid(pid_file: Path) -> int | None:
    pid, _, start_time = pid_file.read_text().partition(" ")
    return int(pid) if start_time and started_at(int(pid)) == start_time else None


def kill(pid_file: Path) -> None:
    if pid := running_pid(pid_file):
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not running_pid(pid_file), f"{pid_file.stem} did not stop")


class Server:
    """Outlives this process, unless it is used in a `with`. It keeps its port and its data from start to start."""

    def __init__(self, home: Path, name: str, command: list[str], ready_line: str) -> None:
        self.home, self._name, self._command, self._ready_line = home, name, command, ready_line
        home.mkdir(parents=True, exist_ok=True)

    def start(self) -> None:
        log = self.home / f"{self._name}.log"
        with log.open("w") as out:
            self._process = process = subprocess.Popen(
                self._command, cwd=self.home, stdin=subprocess.DEVNULL, stdout=out, stderr=out, start_new_session=True
            )
        (self.home / f"{self._name}.pid").write_text(f"{process.pid} {started_at(process.pid)}")
        failure = f"{self._name} did not start: see {log}"
        wait_until(lambda: self._ready_line in log.read_text() or process.poll() is not None, failure)
        if process.poll() is not None:
            sys.exit(f"services: {self._name} exited:\n{log.read_text()[-2000:]}")

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


class Redis(Server):
    """Saves nothing unless the `options` say so. With an `identity` from `self_signed`, it speaks TLS only."""

    def __init__(self, home: Path, *options: str, identity: Path | None = None) -> None:
        (self.port,) = free_ports(1)
        self.url = f"redis://127.0.0.1:{self.port}"
        ports = ["--port", str(self.port)]
        if identity:
            ports = ["--port", "0", "--tls-port", str(self.port), "--tls-auth-clients", "no"]
            ports += ["--tls-cert-file", str(identity), "--tls-key-file", str(identity)]
        command = [program("redis-server"), "--bind", "127.0.0.1", "--save", ""]
        super().__init__(home, "redis", [*command, *ports, *options], "Ready to accept")


class Kafka(Server):
    """With an `identity` from `self_signed`, it also takes one user by SASL over TLS, at `secure_address`."""

    def __init__(self, home: Path, identity: Path | None = None, user: str = "", password: str = "") -> None:
        java = [program("java"), *JVM_OPTIONS, "-cp", f"{kafka_jars()}/*"]
        super().__init__(
            home, "kafka", [*java, "-Dlog4j2.level=INFO", "kafka.Kafka", "kafka.properties"], "Kafka Server started"
        )
        port, controller_port, secure_port = free_ports(3)
        self.address, self.secure_address = f"127.0.0.1:{port}", f"127.0.0.1:{secure_port}"
        more_listeners = f",SASL_SSL://{self.secure_address}" if identity else ""
        properties = KAFKA_PROPERTIES.format(port=port, controller_port=controller_port, more_listeners=more_listeners)
        if identity:
            properties += SASL_PROPERTIES.format(identity=identity, user=user, password=password)
        (home / "kafka.properties").write_text(properties)
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        formatting = ["kafka.tools.StorageTool", "format", "-c", "kafka.properties", f"--cluster-id={cluster_id}"]
        run(*java, *formatting, cwd=home)


@contextmanager
def redis_cluster(home: Path, *options: str, size: int = 3) -> Iterator[list[Redis]]:
    cli = Path(program("redis-server")).with_name("redis-cli")
    with ExitStack() as stack:
        nodes = []
        for number in range(size):
            clustered = "--cluster-enabled", "yes", "--cluster-port", str(free_ports(1)[0])
            nodes.append(stack.enter_context(Redis(home / f"node{number}", *clustered, *options)))
        run(cli, "--cluster", "create", *(f"127.0.0.1:{node.port}" for node in nodes), "--cluster-yes")
        checks = [[cli, "-p", str(node.port), "cluster", "info"] for node in nodes]
        wait_until(lambda: all(b"state:ok" in subprocess.check_output(check) for check in checks), "no cluster formed")
        yield nodes


def self_signed(path: Path) -> Path:
    """Write a key and a certificate for 127.0.0.1 to one PEM file."""
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", "/CN=local", "-keyout", "-"]
    command = [program("openssl"), *request, "-addext", "subjectAltName=IP:127.0.0.1"]
    path.write_bytes(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    return path
