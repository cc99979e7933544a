"""Does a process grow over many ALFWorld episodes? The oracle plays the smallest games, two at once.

python benchmarks/alfworld_memory.py PATH [--episodes 100] [--games 1]
"""

import argparse
import asyncio
import os
import tempfile
import time
from itertools import cycle
from pathlib import Path

import psutil

from tidegauge.tasks.alfworld.data import find_split
from tidegauge.tasks.alfworld.task_set import AlfWorld
from tidegauge.tasks.contract import Task


async def play(games: AlfWorld, task: Task) -> None:
    environment = games.environment(task)
    try:
        step = await environment.reset(0)
        while not step.solved:
            step = await environment.step(environment.expert_action())
            assert step.valid, task.id
    finally:
        await environment.close()


async def measure(path: str, episodes: int, count: int, scratch: Path) -> None:
    games, root = AlfWorld(path=path), find_split(path, "seen").parent
    tasks = cycle(sorted(games.tasks(), key=lambda task: (root / task.data["path"]).stat().st_size)[:count])
    process, started = psutil.Process(), time.monotonic()
    print("episodes  resident MB  planner libraries  open files  temporary files  seconds")
    for played in range(2, episodes + 1, 2):
        await asyncio.gather(play(games, next(tasks)), play(games, next(tasks)))
        if played % 10 == 0:
            libraries = sum("libdownward" in each.path for each in process.memory_maps())
            print(
                f"{played:8}  {process.memory_info().rss / 1e6:11.1f}  {libraries:17}  {process.num_fds():10}"
                f"  {len(list(scratch.iterdir())):15}  {time.monotonic() - started:7.0f}",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="the ALFWorld data")
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--games", type=int, default=1, help="how many different games to go round")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tempfile.tempdir = os.environ["TMPDIR"] = folder
        asyncio.run(measure(options.path, options.episodes, options.games, Path(folder)))
