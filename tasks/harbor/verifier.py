"""Running a task's tests, and reading the reward that they leave."""

import re
from contextlib import suppress
from math import isfinite
from statistics import fmean

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tidegauge.tasks.harbor.setup import Setup
from tidegauge.tasks.record.episode import TestResult
from tidegauge.tasks.sandbox.containers.container import Container
from tidegauge.tasks.sandbox.containers.engine import ending_of
from tidegauge.tasks.sandbox.contract import SandboxError

FULL_REWARD = 1 - 1e-6

_JSON, _TEXT, _REPORT = (f"/logs/verifier/{name}" for name in ("reward.json", "reward.txt", "ctrf.json"))
_MOST_BYTES = 16 * 2**20
_NO_NETWORK = re.compile(
    "Temporary failure (in name resolution|resolving)|Could not resolve host|unable to resolve host"
    "|Network is unreachable|EAI_AGAIN|dns error|Name or service not known"
)


class NoVerdict(SandboxError):
    """The tests did not say how the agent did."""


class Verdict(Struct, frozen=True):
    reward: float
    tests: list[TestResult]

    @property
    def solved(self) -> bool:
        return self.reward >= FULL_REWARD

    @property
    def progress(self) -> float:
        """Most rewards are 0 or 1, so the share of tests that pass tells more."""
        passed = [each.outcome == "passed" for each in self.tests if each.outcome != "skipped"]
        return 1.0 if self.solved else fmean(passed) if passed and not all(passed) else max(0.0, self.reward)


class _Test(Struct):
    name: str
    status: str
    message: str | None = None


class _Results(Struct):
    tests: list[_Test]


class _Report(Struct):
    """The Common Test Report Format, which Terminal-Bench's tests write."""

    results: _Results


class Verifier:
    def __init__(self, setup: Setup, reward_name: str | None) -> None:
        self._setup, self._reward_name = setup, reward_name

    async def verdict(self, container: Container) -> Verdict:
        """The tests stay in the container, so no agent may work there afterwards."""
        setup, settings = self._setup, self._setup.config.verifier
        seconds = settings.timeout_sec * setup.timeout_multiplier
        await container.as_root(
            "rm -rf /logs/verifier && mkdir -p /logs/verifier && chmod 777 /logs/verifier"
        )
        await setup.install("tests", "test.sh", container)
        ran = await setup.shell(container, settings.user, settings.env).run("/tests/test.sh", seconds)
        said = f"Their output ends: {ending_of(ran.output.encode())}"
        if ran.timed_out:
            raise NoVerdict(f"The tests took over {seconds:g} seconds (verifier.timeout_sec). {said}")
        files = await container.read([_JSON, _TEXT, _REPORT], _MOST_BYTES)
        rewarded = _JSON in files or _TEXT in files
        reward = self._chosen(_rewards(files)) if rewarded else 0
        if reward < FULL_REWARD and setup.may_miss_network and (sign := _NO_NETWORK.search(ran.output)):
            raise NoVerdict(
                f"The tests seem to need a network, and had none ('{sign[0]}'). task.network=true gives them "
                "one, and task.network=false counts this as the agent's failure."
            )
        if not rewarded:
            raise NoVerdict(f"The tests left no reward.txt or reward.json in /logs/verifier. {said}")
        return Verdict(reward, _tests(files.get(_REPORT, b"")))

    async def progress(self, container: Container) -> float | None:
        """The tests run in a copy, which has the container's files but not its processes."""
        async with (
            self._setup.engine.copy_of(container.name) as image,
            self._setup.running(replace(image, config=container.image.config)) as copy,
        ):
            with suppress(SandboxError):
                await container.copy_volumes_to(copy)
                await self._setup.await_health(copy)
                return (await self.verdict(copy)).progress
        return None

    def _chosen(self, rewards: dict[str, float]) -> float:
        if (name := self._reward_name or "reward") in rewards:
            return rewards[name]
        if not self._reward_name and len({each >= FULL_REWARD for each in rewards.values()}) == 1:
            return fmean(rewards.values())
        given = ", ".join(rewards)[:300] or "none"
        raise NoVerdict(f"Set task.reward to the reward that is the verdict. The tests gave: {given}.")


def _rewards(files: dict[str, bytes]) -> dict[str, float]:
    """As in Harbor, reward.json counts where there are both."""
    path = _JSON if _JSON in files else _TEXT
    with suppress(ValueError, msgspec.DecodeError):
        if path == _TEXT:
            rewards = {"reward": float(files[path])}
        else:
            given = msgspec.json.decode(files[path], type=dict[str, float | bool])
            rewards = {name: float(value) for name, value in given.items()}
        if all(map(isfinite, rewards.values())):
            return rewards
    wanted = "one number" if path == _TEXT else "an object of numbers"
    raise NoVerdict(f"{path} should hold {wanted}, and holds {files[path][:80].decode(errors='replace')!r}.")


def _tests(report: bytes) -> list[TestResult]:
    try:
        tests = msgspec.json.decode(report, type=_Report).results.tests
    except (msgspec.DecodeError, UnicodeDecodeError):
        return []
    return [
        TestResult(each.name, "passed")
        if each.status == "passed"
        else TestResult(each.name, "skipped" if each.status == "skipped" else "failed", each.message)
        for each in tests
    ]
