"""The benchmarks that need no peer, at a size that only shows that they run."""

import re
import subprocess
import sys

from tests.conftest import ROOT


def test_the_wide_run_reports_its_accuracy(compiled):
    command = [sys.executable, "-m", "scripts.speed", "wide", "--records", "3000"]
    report = subprocess.check_output(command, cwd=ROOT, text=True)
    assert float(re.search(r"MB, F1 (\S+)", report)[1]) > 0.9
