"""A user's own parts. This file's bytes are part of the stored runs' identity, so it must never change."""

from tidegauge import Message, Step, Task


class Counter:
    rules, goal = "Say up or down.", "Count to the target."

    def __init__(self, target):
        self.target = target

    def reset(self, seed):
        self.count = 0
        return Step(observation=f"0 of {self.target}", state="0")

    def step(self, action):
        self.count = max(0, self.count + (action in ("up", "right")) - (action == "down"))
        seen, progress = f"{self.count} of {self.target}", self.count / self.target
        return Step(observation=seen, state=str(self.count), progress=progress, solved=progress == 1)


class Counters:
    def tasks(self):
        return [Task(f"to-{target}", target) for target in (1, 2)]

    def environment(self, task):
        return Counter(task.data)


class Terse:
    uses_model = True

    def decide(self, scene):
        reply = scene.model.ask_blocking([Message("user", "\n".join([scene.observation, *scene.advice]))])
        return reply.text.removeprefix("<action>").removesuffix("</action>")


class FirstTurn:
    def recall(self, scene):
        return scene.history[:1]


class Nudge:
    def advise(self, scene):
        scene.note("nudge", f"This is turn {scene.turn}.")


def agent(env, model):
    while not env.done:
        env.step(model(env.observation))
