"""How long the oracle takes over the whole code arena, and how busy it keeps the cores."""

import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

RUN = Path(__file__).parents[1] / "run.py"


def main() -> None:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            RUN,
            "task=code_repair",
            "controller=oracle",
            f"output_dir={folder}",
            "name=s",
        ]
        psutil.cpu_percent()
        began = time.perf_counter()
        subprocess.run([*command, *sys.argv[1:]], env=environment, check=True, capture_output=True)
        seconds, busy = time.perf_counter() - began, psutil.cpu_percent()
        with Path(folder, "s/results.csv").open() as file:
            row = next(csv.DictReader(file))
    print(f"{row['scored']} tasks, {row['turns']} turns, success {row['success_rate']}")
    print(f"{seconds:.1f} s on {os.cpu_count()} cores, which were {busy:.0f}% busy")


if __name__ == "__main__":
    main()
