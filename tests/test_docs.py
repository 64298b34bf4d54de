import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from scripts import servers
from stream.cli import cli
from stream.options import OPTIONS
from tests.conftest import ROOT
from tests.integration.pipeline import Pipeline

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, *pages):
    return [code for page in pages for code in re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


EXAMPLES = blocks("python", *PAGES)


@pytest.mark.parametrize("code", EXAMPLES, ids=range(len(EXAMPLES)))
def test_python_examples_hold(code):
    assert "assert" in code
    exec(code, {})


@pytest.mark.parametrize("page", [page for page in PAGES if blocks("sh", page)], ids=lambda page: page.name)
def test_commands_run(page, dupstream, tmp_path, namespace, request):
    """A page's blocks run as one script. Only the port, and the names that tests would share, are changed."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (port,), env = servers.free_ports(1), dupstream.env
    env |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}", "DUPSTREAM_HTTP_PORT": str(port)}
    if page.name == "kafka.md":
        Pipeline(dupstream, *request.getfixturevalue("services"), namespace)
    script = "".join(blocks("sh", page)).replace(":6066", f":{port}").replace("-topic unique", f"-topic u{namespace}")
    if " &" in script:
        script += f"curl -fsS --retry 60 --retry-connrefused --retry-delay 1 localhost:{port}/status"
    with (tmp_path / "said").open("w") as said:
        command = ["bash", "-eo", "pipefail", "-c", script]
        shell = subprocess.Popen(command, cwd=tmp_path, env=env, stdout=said, stderr=said, start_new_session=True)
    try:
        assert shell.wait() == 0, (tmp_path / "said").read_text()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)


def test_commands_that_need_more_than_a_test_has_use_real_options():
    lines = re.findall(r"^dupstream (\w+)(.*)", "".join(blocks("bash", *PAGES)), re.MULTILINE)
    assert lines
    for command, rest in lines:
        known = {flag for option in cli.commands[command].params for flag in option.opts}
        assert set(re.findall(r"--[\w-]+", rest)) <= known


def test_the_settings_files_load(dupstream, tmp_path):
    (tmp_path / "settings.toml").write_text("".join(blocks("toml", ROOT / "docs" / "settings.md")))
    done = dupstream("run", ROOT / "examples" / "customers.csv", "--config", "settings.toml", "--store", "memory")
    assert "24 records" in done.stderr


def test_every_option_is_in_the_manual():
    page = (ROOT / "docs" / "settings.md").read_text()
    assert [name for name in OPTIONS if f"`--{name.replace('_', '-')}" not in page] == []


def test_links_lead_to_files():
    links = [page.parent / link for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[#)]", page.read_text())]
    assert links
    assert [link for link in links if not link.exists()] == []
