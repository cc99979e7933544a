"""A custom environment. In this folder: tidegauge run task=guess controller=random"""

from random import Random

from tidegauge import Step, Task


class Guess:
    def __init__(self, secret, highest):
        self.secret, self.highest = secret, highest
        self.rules = f"I think of a number from 1 to {highest}. Your action is a number."
        self.goal = "Name my number."

    def reset(self, seed):
        return Step(observation="You have not guessed yet.", state="start")

    def step(self, action):
        if action not in self.legal_actions():
            return Step(observation="That is not one of the numbers.", state="lost track", valid=False)
        if int(action) == self.secret:
            return Step(observation="Right.", state="found", progress=1, solved=True)
        hint = "higher" if self.secret > int(action) else "lower"
        return Step(observation=f"It is {hint} than {action}.", state=action)

    def legal_actions(self):
        return [str(number) for number in range(1, self.highest + 1)]


class GuessTasks:
    observability = "partial"

    def __init__(self, highest):
        self.highest = highest

    def tasks(self):
        return [Task(f"n{index}", Random(index).randint(1, self.highest)) for index in range(30)]

    def environment(self, task):
        return Guess(task.data, self.highest)
