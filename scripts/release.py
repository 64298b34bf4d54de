"""Checks to make before a release, none of which needs a Docker engine. `promtool` must be on the path."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import yaml

from scripts import servers

ROOT = Path(__file__).resolve().parent.parent
DEPLOY, SAMPLE = ROOT / "deploy", ROOT / "examples" / "customers.csv"
CLEAN = {name: value for name, value in os.environ.items() if not name.startswith(("DUPSTREAM_", "NUMBA_", "PYTHON"))}
TYPED_USE = (
    "from matcher import Deduplicator\nfrom stream.file_store import FileStore\nDeduplicator(FileStore('s')).add(7)"
)


def output(*command: object, cwd: Path = ROOT, env: dict[str, str] = CLEAN, status: int = 0) -> str:
    words = list(map(str, command))
    done = subprocess.run(words, cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    require(done.returncode == status, f"{' '.join(words)} exited with {done.returncode}:\n{done.stdout}")
    return done.stdout


def require(holds: object, failure: str) -> None:
    if not holds:
        raise click.ClickException(failure)


def run_the_sample(command: Path, folder: Path, env: dict[str, str]) -> str:
    said = output(command, "run", SAMPLE, "--unique", "unique.xlsx", "--report", "report.html", cwd=folder, env=env)
    require("24 records in 18 entities" in said, said)
    return said


def check_configuration(folder: Path) -> None:
    compose = servers.program("docker-compose"), "-f", DEPLOY / "compose.yaml", "config"
    stack = yaml.safe_load(output(*compose, env=CLEAN | {"DUPSTREAM_HTTP_TOKEN": "secret"}))
    ports = [port for service in stack["services"].values() for port in service.get("ports", ())]
    require({port.get("host_ip") for port in ports} == {"127.0.0.1"}, "a port is published beyond loopback")
    output(servers.program("actionlint"))
    output("promtool", "test", "rules", DEPLOY / "prometheus" / "alerts.test.yaml")
    (folder / "all.yaml").write_text(output(servers.program("kustomize"), "build", DEPLOY / "kubernetes"))
    output(sys.executable, "-m", "venv", folder / "venv")
    output(folder / "venv/bin/pip", "install", "kubernetes-validate")
    output(folder / "venv/bin/kubernetes-validate", "--strict", folder / "all.yaml")


def check_installs(folder: Path) -> None:
    """From a wheel and from a git URL, each with the newest libraries that it allows."""
    output(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    for name, source in (("wheel", next(folder.glob("*.whl"))), ("git", f"git+{ROOT.as_uri()}")):
        programs = folder / name / "bin"
        output(sys.executable, "-m", "venv", folder / name)
        output(programs / "pip", "install", source, cwd=folder)
        run_the_sample(programs / "dupstream", folder, CLEAN)
        mypy = sys.executable, "-m", "mypy", "--python-executable", programs / "python", "-c", TYPED_USE
        said = output(*mypy, cwd=folder, status=1)
        require(re.findall(r"\[([a-z-]+)\]$", said, re.MULTILINE) == ["arg-type"], f"types are missing:\n{said}")


def check_image(folder: Path) -> None:
    """The commands that build the image, with `folder` for /opt, and then the compose stack's on local servers."""
    dockerfile = (DEPLOY / "Dockerfile").read_text().replace("/opt/", f"{folder}/")
    stages = dict(re.findall(r"^FROM .* AS (\S+)\n((?:.+\n)+)", dockerfile, re.MULTILINE))
    env = dict(CLEAN)
    for line in re.findall(r"^ENV (.*)", stages["base"] + stages["on-amd64"], re.MULTILINE):
        env |= {name: os.path.expandvars(value.strip('"')) for name, value in re.findall(r"(\w+)=(\S+)", line)}
    for line in re.findall(r"^COPY (.*) \S+$", stages["build"], re.MULTILINE):
        for name in line.split():
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    for line in re.findall(r"^RUN (.*)", stages["build"], re.MULTILINE):
        output("sh", "-c", line, cwd=folder, env=env)
    (data := folder / "data").mkdir()
    require("compiling" not in run_the_sample(Path("dupstream"), data, env), "the image lacks kernels")

    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    with servers.Redis(folder) as redis, servers.Kafka(folder) as kafka, (folder / "log").open("w") as log:
        env |= {"DUPSTREAM_BROKERS": kafka.address, "DUPSTREAM_STORE": redis.url, "DUPSTREAM_HTTP_TOKEN": "secret"}
        *shell, demo = services["demo"]["entrypoint"]
        output("timeout", "5", *shell, demo.replace("/examples", str(SAMPLE.parent)), cwd=data, env=env, status=124)
        worker = subprocess.Popen(["dupstream", *services["worker"]["command"]], cwd=data, env=env, stderr=log)
        try:
            time.sleep(15)
            output(*services["worker"]["healthcheck"]["test"][1:], env=env)
        finally:
            worker.terminate()
            worker.wait()
    said = (folder / "log").read_text()
    require(re.search(r"s: [1-9][\d,]* added", said) and "compiling" not in said, said)


@click.command()
@click.argument("checks", nargs=-1, type=click.Choice(["configuration", "installs", "image"]))
def main(checks: tuple[str, ...]) -> None:
    """Run the given checks, or all."""
    known = {"configuration": check_configuration, "installs": check_installs, "image": check_image}
    for name in checks or known:
        with TemporaryDirectory() as folder:
            known[name](Path(folder))
        click.echo(f"{name}: passed")


if __name__ == "__main__":
    main()
