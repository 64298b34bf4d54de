"""Worker processes, for the chaos run and the benchmarks."""

import csv
import io
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import click

from matcher import StoreError
from stream.redis_store import RedisStore


class Fleet:
    """The workers of one namespace, and its other commands."""

    def __init__(self, home: Path, brokers: str, url: str, namespace: str, group_timeout: int) -> None:
        self._home, self.store = home, RedisStore(url, namespace)
        settings = {"brokers": brokers, "store": url, "namespace": namespace, "events_topic": namespace}
        settings |= {"group_timeout": str(group_timeout)}
        self._env = {name: value for name, value in os.environ.items() if not name.startswith("DUPSTREAM_")}
        self._env |= {f"DUPSTREAM_{name.upper()}": value for name, value in settings.items()}
        self.workers: dict[subprocess.Popen[bytes], Path] = {}

    def output(self, *arguments: str) -> bytes:
        return subprocess.check_output([sys.executable, "-m", "stream", *arguments], env=self._env)

    def start(self, emit_new: bool = True) -> None:
        log = self._home / f"worker-{time.monotonic_ns()}.log"
        command = [sys.executable, "-m", "stream", "worker", *["--emit-new"] * emit_new]
        with log.open("w") as file:
            self.workers[subprocess.Popen(command, env=self._env, stderr=file)] = log

    def reading(self) -> list["subprocess.Popen[bytes]"]:
        return [worker for worker, log in self.workers.items() if "reading" in log.read_text()]

    def stop(self, worker: "subprocess.Popen[bytes]", how: signal.Signals) -> None:
        worker.send_signal(how)
        log = self.workers.pop(worker)
        if worker.wait() and how != signal.SIGKILL:
            raise click.ClickException(f"a worker did not stop cleanly:\n{log.read_text()}")

    def kill_all(self) -> None:
        for worker in list(self.workers):
            self.stop(worker, signal.SIGKILL)

    def wait_for(self, condition: Callable[[], object]) -> None:
        while True:
            with suppress(StoreError):
                if condition():
                    return
            for worker, log in self.workers.items():
                if worker.poll() is not None:
                    raise click.ClickException(f"a worker exited by itself:\n{log.read_text()}")
            time.sleep(0.02)

    def wait_for_offsets(self, least: float) -> None:
        self.wait_for(lambda: sum(self.store.read_state().offsets.values()) >= least)

    def entities(self) -> dict[str, str]:
        rows = csv.DictReader(io.StringIO(self.output("export", "--clusters", "-").decode()))
        return {row["id"]: row["entity_id"] for row in rows}
