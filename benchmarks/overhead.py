"""What the pipeline itself costs: CPU a turn beyond start-up, and a worker's memory.

Start-up is a sweep of two episodes, one for each worker; it is taken off a sweep of 102. CPU is that of the
whole process tree, scoring and pictures included. MLflow is off, since its cost is by the run. Linux only.
"""

import argparse
import csv
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

HERE = Path(__file__).parent


class Cost(NamedTuple):
    cpu_seconds: float
    turns: int
    worker_megabytes: float


def sweep(port: int, episodes: int, turns: int) -> Cost:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryDirectory() as folder:
        settings = [
            *("task=frozenlake", f"task.count={episodes}", f"max_turns={turns}", "task.termination=self"),
            *("model=vllm/instant", f"model.base_url=http://127.0.0.1:{port}/v1", "concurrency=64"),
            *(f"output_dir={folder}", "name=s", "mlflow.enabled=false"),
        ]
        before = children_cpu()
        command = [sys.executable, HERE.parent / "run.py", *settings]
        process = psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        peak = 0.0
        while process.poll() is None:
            with suppress(psutil.Error, OSError):
                peak = max([peak, *map(peak_megabytes, process.children())])
            time.sleep(0.05)
        if process.returncode:
            sys.exit(f"The sweep failed: {' '.join(settings)}")
        with Path(folder, "s/results.csv").open() as file:
            return Cost(children_cpu() - before, int(next(csv.DictReader(file))["turns"]), peak)


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def peak_megabytes(process: psutil.Process) -> float:
    if "LokyProcess" not in " ".join(process.cmdline()):
        return 0
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) * 1024 / 1e6 for line in lines if line.startswith("VmHWM")), 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--turns", type=int, default=30)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    with subprocess.Popen([sys.executable, HERE / "instant_server.py"], stdout=subprocess.PIPE) as server:
        try:
            port = int(server.stdout.readline())
            sweep(port, 2, options.turns)  # fills the caches of bytecode and fonts
            pairs = [
                (sweep(port, 2, options.turns), sweep(port, options.episodes + 2, options.turns))
                for _ in range(options.rounds)
            ]
        finally:
            server.terminate()

    each = [
        1000 * (whole.cpu_seconds - bare.cpu_seconds) / (whole.turns - bare.turns) for bare, whole in pairs
    ]
    print(f"{options.episodes} episodes of {options.turns} turns, median of {options.rounds} rounds")
    print(f"CPU a turn:  {statistics.median(each):.2f} ms ({min(each):.2f} to {max(each):.2f})")
    print(f"Start-up:    {statistics.median(bare.cpu_seconds for bare, _ in pairs):.1f} s of CPU")
    print(f"Worker peak: {max(whole.worker_megabytes for _, whole in pairs):.0f} MB")


if __name__ == "__main__":
    main()
