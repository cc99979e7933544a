"""The task set of `tidegauge gateway`: whatever an agent was set by someone else, who alone can judge it."""

from tidegauge.tasks.common.blocking import NonBlocking
from tidegauge.tasks.contract import Step, Task
from tidegauge.tasks.record.conversation.environment import Stateless
from tidegauge.tasks.record.conversation.states import START


class UnjudgedTasks(NonBlocking):
    def tasks(self) -> list[Task]:
        """They are known only as they arrive, but a plan needs one."""
        return [Task("any", "")]

    def environment(self, task: Task) -> "Unjudged":
        return Unjudged(task.data)


class Unjudged(NonBlocking, Stateless):
    rules = brief = ""

    def __init__(self, prompt: str) -> None:
        self.goal = prompt

    def reset(self, seed: int) -> Step:
        return Step(observation=self.goal, state=START)
