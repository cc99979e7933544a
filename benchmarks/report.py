"""What report.html costs for a large sweep: seconds to build, megabytes, and seconds to open in Chromium.

The episodes are made up: random walks, with replies of random words, which compress worse than a model's.
"""

import argparse
import random
import shutil
import string
import tempfile
import time
from pathlib import Path

import msgspec
from playwright.sync_api import sync_playwright

from tidegauge.pipeline.analysis.comparisons.findings import findings
from tidegauge.pipeline.analysis.results import analyse
from tidegauge.pipeline.spec.run import NO_MEMORY, Definition
from tidegauge.pipeline.store.manifest import Manifest
from tidegauge.pipeline.store.run_folder import RunFolder
from tidegauge.pipeline.views.report.page import write_report
from tidegauge.tasks.contract import Task
from tidegauge.tasks.record.episode import Call, Episode, Reply, Turn, Usage

HORIZON = 30
RANDOM = random.Random(0)
WORDS = ["".join(RANDOM.choices(string.ascii_lowercase, k=RANDOM.randint(2, 9))) for _ in range(5000)]


def prose(words: int) -> str:
    return " ".join(RANDOM.choices(WORDS, k=words))


def episode(task: Task, skill: float) -> Episode:
    at, turns = 0, []
    while len(turns) < HORIZON and at < 6:
        action = "right" if RANDOM.random() < skill else "left"
        reply = Reply(f"{prose(30)} <action>{action}</action>", prompt_tokens=400, completion_tokens=40)
        n = len(turns)
        added = [f"assistant r{n - 1}" if n else "system t0", f"user o{n}"]
        call = Call(key=RANDOM.randbytes(12).hex(), kept=2 * n, added=added, prompt_chars=1600, reply=reply)
        state, at = at, at + (1 if action == "right" else -1)
        turn = Turn(state=str(state), action=action, observation=prose(20), valid=True, progress=None)
        turn.calls = [call]
        turns.append(turn)
    return Episode(
        task_id=task.id,
        task_kind=task.kind,
        ending="solved" if at == 6 else "max_turns",
        success=at == 6,
        usage=Usage.total(call.usage for turn in turns for call in turn.calls),
        opening=prose(20),
        turns=turns,
        texts=["Walk six steps to the right."],
    )


def run(sweep: Path, number: int, tasks: list[Task]) -> RunFolder:
    model, memory = f"made-up-{number // 2}", ("full", "none")[number % 2]
    choices = {"task": "walk", "model": model, "controller": "llm", "memory": memory, "remedy": "none"}
    config = {
        "max_turns": HORIZON,
        "controller": {},
        "remedy": {},
        "output_dir": "outputs",
        "task": {"_target_": "made.Up", "horizon": HORIZON, "show_kinds": False, "termination": "auto"},
        "memory": {"_target_": NO_MEMORY if memory == "none" else "full"},
    }
    definition = Definition(
        identity=str(number),
        memory_arms=model,
        choices=choices | {"worker": ""},
        typed=[],
        swept=[],
        config=config,
    )
    manifest = Manifest(
        id=str(number),
        number=number,
        definition=definition,
        planned=len(tasks),
        repeats=1,
        journal="none",
        addresses={},
        command="python benchmarks/report.py",
        versions={},
    )
    folder = RunFolder(sweep / "runs" / f"{model}-{memory}")
    folder.save(manifest, tasks)
    skill = RANDOM.uniform(0.4, 0.7)
    episodes = [episode(task, skill) for task in tasks]
    (folder.path / "episodes.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(episodes))
    return folder


def time_in_browser(report: Path) -> None:
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        page.goto(report.as_uri())
        page.wait_for_selector("#position")
        print(f"Open, with every chart and an episode: {time.perf_counter() - start:.1f} s")
        painted = page.evaluate("performance.getEntriesByName('first-contentful-paint')[0]?.startTime")
        print(f"First paint: {painted / 1000:.1f} s")
        start = time.perf_counter()
        page.fill("#filter-text", "no such words")
        page.wait_for_selector("#matches:text-matches('^0 of')")
        print(f"First search of all the text: {time.perf_counter() - start:.1f} s")
        print(*page.locator("#left-out").all_inner_texts())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--episodes", type=int, default=500)
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the sweep")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sweep = (options.keep or Path(scratch)).absolute()
        tasks = [Task(f"walk-{n:03}", kind=f"kind {n % 3}") for n in range(options.episodes)]
        runs = analyse([run(sweep, number, tasks) for number in range(options.runs)])
        stored = sum(path.stat().st_size for path in sweep.glob("runs/*/episodes.jsonl"))
        print(f"{sum(run.metrics['turns'] or 0 for run in runs):,} turns, {stored / 1e6:.0f} MB of episodes")
        start, cpu = time.perf_counter(), time.process_time()
        write_report(sweep, runs, findings(runs))
        print(f"Build: {time.perf_counter() - start:.1f} s ({time.process_time() - cpu:.1f} s of CPU)")
        print(f"Size: {(sweep / 'report.html').stat().st_size / 1e6:.1f} MB")
        time_in_browser(sweep / "report.html")


if __name__ == "__main__":
    main()
