"""Benchmarks are not timed here. They reach into the package, though, and must keep up with it."""

import subprocess
import sys

import pytest

from tests.sweeps import ROOT


@pytest.mark.slow
def test_every_benchmark_can_be_imported():
    folder = ROOT / "benchmarks"
    names = ", ".join(path.stem for path in folder.glob("*.py"))
    done = subprocess.run(
        [sys.executable, "-c", f"import {names}"], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
