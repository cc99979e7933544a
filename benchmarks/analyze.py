"""What `tidegauge analyze` costs on generated logs: wall time, CPU time and memory. Linux only.

CPU and memory are those of the whole process tree, start-up and pictures included.
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain, count, takewhile
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

COMMAND = "import sys; from tidegauge.pipeline.cli import main; sys.exit(main())"
RULE = "───".encode()
"""Every table has one."""
LINES = [
    f"{n}:    value_{n} = compute(self.items[{n % 17}], default=None)  # see issue {n}" for n in range(999)
]


def swe_agent(folder: Path, episodes: int, turns: int = 40) -> None:
    """340 kB each. As in real files, the history repeats every observation."""
    chance = random.Random(0)
    for number in range(episodes):
        starts = [chance.randrange(900) for _ in range(turns)]
        steps = [{"action": f"goto {n}", "observation": "\n".join(LINES[n : n + 57])} for n in starts]
        history = [{"role": "user", "content": step["observation"]} for step in steps]
        log = {"environment": "main", "trajectory": steps, "history": history, "info": {}}
        (folder / f"task-{number}.traj").write_text(json.dumps(log, indent=2))
    solved = [f"task-{number}" for number in range(0, episodes, 3)]
    (folder / "results.json").write_text(json.dumps({"resolved": solved}))


def claude_code(home: Path, number: int, turns: int = 30) -> None:
    """A session of 150 kB. As in real files, each result is there twice."""
    chance, session = random.Random(number), str(uuid.UUID(int=number + 1))
    messages: list[dict[str, object]] = [{"role": "user", "content": f"Mend fault {number}."}]
    for turn in range(turns):
        name, start = f"{number}_{turn}", chance.randrange(900)
        tool, given = chance.choice(
            [
                ("Read", {"file_path": f"/shop/part_{start}.py"}),
                ("Bash", {"command": f"grep -rn v{start} . | head"}),
            ]
        )
        usage = {"input_tokens": 4, "output_tokens": 90, "cache_creation_input_tokens": 700}
        messages += [
            {
                **{
                    "role": "assistant",
                    "id": f"msg_{name}",
                    "model": "claude-sonnet-4-5",
                    "stop_reason": "tool_use",
                },
                "content": [{"type": "tool_use", "id": f"toolu_{name}", "name": tool, "input": given}],
                "usage": usage | {"cache_read_input_tokens": 15_000 + 700 * turn},
            },
            {
                "role": "user",
                "content": [
                    {
                        "type": "tool_result",
                        "tool_use_id": f"toolu_{name}",
                        "content": "\n".join(LINES[start : start + 26]),
                    }
                ],
            },
        ]
    ids = [None, *(str(uuid.UUID(int=chance.getrandbits(128))) for _ in messages)]
    path = home / "projects" / f"-shop-{number % 5}" / f"{session}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        for place, message in enumerate(messages):
            line = {
                "parentUuid": ids[place],
                "uuid": ids[place + 1],
                "sessionId": session,
                "version": "2.1.358",
            }
            line |= {
                "type": message["role"],
                "cwd": f"/shop/{number % 5}",
                "requestId": f"req_{number}_{place}",
            }
            line |= {"timestamp": f"2026-06-01T10:{place // 60:02}:{place % 60:02}.000Z", "message": message}
            line |= {"toolUseResult": message["content"]} if message["role"] == "user" and place else {}
            print(json.dumps(line, separators=(",", ":")), file=file)


def steps(folder: Path, episodes: int, turns: int, cycle: int) -> None:
    with (folder / "steps.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["episode", "turn", "action", "observation", "success"])
        table.writerows(
            [f"e{episode}", turn, f"go {turn % cycle}", f"You are in room {turn % cycle}.", episode % 2 == 0]
            for episode in range(episodes)
            for turn in range(turns)
        )


CASES: dict[str, Callable[[Path], None]] = {
    "start-up (1 trajectory)": partial(swe_agent, episodes=1),
    "50 trajectories": partial(swe_agent, episodes=50),
    "500 trajectories": partial(swe_agent, episodes=500),
    "100,000 turns in a table": partial(steps, episodes=1_000, turns=100, cycle=30),
    "1,000,000 turns in a table": partial(steps, episodes=10_000, turns=100, cycle=30),
    "one episode of 100,000 turns, looping": partial(steps, episodes=1, turns=100_000, cycle=7),
    "one episode of 100,000 turns, no loop": partial(steps, episodes=1, turns=100_000, cycle=100_000),
}


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    wall_to_table: float
    cpu_to_table: float


def measure(command: Sequence[str | Path], environment: Mapping[str, str] = {}, memory: bool = False) -> Cost:
    """To watch the `memory` takes a few percent of the time, though it is done only four times a second."""
    started, peak, cpu, to_table, before = time.monotonic(), 0, [], None, sum(os.times()[2:4])
    with tempfile.TemporaryFile() as printed:
        process = psutil.Popen(
            command, stdout=printed, stderr=subprocess.DEVNULL, env=os.environ | environment
        )
        for tick in takewhile(lambda _: process.poll() is None, count()):
            has_table = not to_table and RULE in os.pread(printed.fileno(), 10_000, 0)
            if has_table or (memory and tick % 25 == 0):
                with suppress(psutil.Error):
                    tree = [process, *process.children(recursive=True)]
                    cpu = [sum(each.cpu_times()[:4]) for each in tree]
                    peak = max(peak, sum(each.memory_full_info().pss for each in tree))
            if has_table:
                to_table = time.monotonic() - started, sum(cpu)
            time.sleep(0.01)
    if process.returncode:
        sys.exit(f"{command[0]} exited with {process.returncode}")
    whole = time.monotonic() - started, sum(os.times()[2:4]) - before
    return Cost(*whole, peak / 1e6, *(to_table or whole))


def analyze(logs: Path, mlflow: bool, out: Path | None = None, memory: bool = False) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["analyze", logs, "--out", out or Path(folder, "out"), *["--no-mlflow"] * (not mlflow)]
        return measure([sys.executable, "-c", COMMAND, *arguments], memory=memory)


def parse(logs: Path, keep: bool = False) -> tuple[float, float]:
    """Wall and CPU seconds for a plain `json.loads` of it all. To `keep` the results takes fresh memory."""
    whole, by_line = [*logs.rglob("*.json"), *logs.rglob("*.traj")], [*logs.rglob("*.jsonl")]
    lines = (line for path in by_line for line in path.read_bytes().splitlines())
    kept: deque[object] = deque(maxlen=None if keep else 0)
    wall, cpu = time.monotonic(), time.process_time()
    for text in chain(map(Path.read_bytes, whole), lines):
        with suppress(ValueError):
            kept.append(json.loads(text))
    return time.monotonic() - wall, time.process_time() - cpu


def against_parsing(logs: Path, rounds: int) -> None:
    def apart(keep: bool) -> float:
        with ProcessPoolExecutor(1) as fresh:
            return fresh.submit(parse, logs, keep).result()[0]

    trials = [(apart(keep=True), apart(keep=False), *analyze(logs, mlflow=False)) for _ in range(rounds)]
    kept, dropped, wall, cpu, _, to_table, _ = map(median, zip(*trials, strict=True))
    peak = analyze(logs, mlflow=False, memory=True).megabytes
    print(f"{megabytes(logs):.0f} MB, medians of {rounds} rounds.")
    print(f"analyze: {wall:.1f} s, the table after {to_table:.1f} s; {cpu:.1f} s of CPU; {peak:.0f} MB")
    print(f"json.loads into a list: {kept:.2f} s. analyze takes {wall / kept:.1f} times as long")
    print(f"json.loads, keeping nothing: {dropped:.2f} s. analyze takes {wall / dropped:.1f} times as long")


def of_a_history(sessions: int, mlflow: bool, ccusage: str | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        home, out = Path(folder, "claude"), Path(folder, "out")
        for number in range(sessions):
            claude_code(home, number)
        print(f"{megabytes(home):.1f} MB. json.loads takes {parse(home)[1]:.2f} s of CPU.\n")
        costs = {"first analysis": analyze(home, mlflow, out)}
        claude_code(home, sessions)
        costs["after one more session"] = analyze(home, mlflow, out)
        if ccusage:
            environment = {"CLAUDE_CONFIG_DIR": str(home), "HOME": folder}
            costs["ccusage"] = measure([ccusage, "claude", "session", "--offline"], environment)
    print("| | wall s to the table | CPU s to the table | wall s | CPU s |\n|---|--:|--:|--:|--:|")
    for name, (wall, cpu, _, wall_to_table, cpu_to_table) in costs.items():
        print(f"| {name} | {wall_to_table:.1f} | {cpu_to_table:.2f} | {wall:.1f} | {cpu:.2f} |")


def megabytes(logs: Path) -> float:
    return sum(path.stat().st_size for path in logs.rglob("*") if path.is_file()) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mlflow", action="store_true", help="log to MLflow too")
    parser.add_argument("--only", default="", help="the cases whose name holds this")
    parser.add_argument("--logs", type=Path, help="time this folder of JSON logs, against a plain json.loads")
    parser.add_argument("--rounds", type=int, default=5, help="with --logs")
    parser.add_argument(
        "--history", type=int, metavar="SESSIONS", help="time a history of Claude Code's, twice"
    )
    parser.add_argument("--ccusage", metavar="PROGRAM", help="time this beside us on that history, offline")
    options = parser.parse_args()
    if options.logs:
        against_parsing(options.logs, options.rounds)
        return
    if options.history:
        of_a_history(options.history, options.mlflow, options.ccusage)
        return
    print("| logs | MB | wall s | CPU s | peak MB |\n|---|--:|--:|--:|--:|")
    for name in (name for name in CASES if options.only in name):
        with tempfile.TemporaryDirectory() as folder:
            logs = Path(folder, "logs")
            logs.mkdir()
            CASES[name](logs)
            size, (wall, cpu, peak, *_) = megabytes(logs), analyze(logs, options.mlflow, memory=True)
        print(f"| {name} | {size:.1f} | {wall:.1f} | {cpu:.1f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
