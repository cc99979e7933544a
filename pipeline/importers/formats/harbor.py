"""What Harbor keeps beside a trajectory: the task's name, the reward and what was raised."""

from typing import Any

from tidegauge.pipeline.importers.contract import Log, Stop, Unreadable
from tidegauge.pipeline.importers.formats.fields import at, beside, full_marks, stem, string, whole

_STOPS: dict[str, Stop] = {
    "AgentTimeoutError": "max_seconds",
    "ContextLengthExceededError": "context_overflow",
    "ContextWindowExceededError": "context_overflow",
    "OutputLengthExceededError": "max_tokens",
}


class Trial:
    """All of it is unknown for a trajectory that lies in no trial's folder."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._in_trial = log.path.absolute().parent.name == "agent"
        result = self._file("result.json")
        self.result = whole(result) if result else None

    @property
    def task_id(self) -> str:
        if not self._in_trial:
            return stem(self._log)
        folder = self._log.path.absolute().parent.parent.name
        return string(at(self.result, "task_name")) or folder.rpartition("__")[0] or folder

    @property
    def success(self) -> bool | None:
        rewards = at(self.result, "verifier_result", "rewards")
        if rewards is None:
            rewards = self._reward_file()
        if not isinstance(rewards, dict):
            return full_marks(rewards)
        if "reward" in rewards:
            return full_marks(rewards["reward"])
        # Which of several numbers is the verdict is anyone's guess, unless they agree.
        verdicts = {full_marks(reward) for reward in rewards.values()}
        return verdicts.pop() if len(verdicts) == 1 else None

    @property
    def raised(self) -> str | None:
        return string(at(self.result, "exception_info", "exception_type"))

    @property
    def stop(self) -> Stop | None:
        return _STOPS.get(self.raised, "error") if self.raised else None

    def _reward_file(self) -> Any:
        if file := self._file("verifier/reward.txt"):
            try:
                return float(file.text) if file.text.strip() else None
            except ValueError:
                raise Unreadable("the trial's verifier/reward.txt does not hold one number") from None
        file = self._file("verifier/reward.json")
        return whole(file) if file else None

    def _file(self, name: str) -> Log | None:
        return beside(self._log, f"../{name}") if self._in_trial else None
