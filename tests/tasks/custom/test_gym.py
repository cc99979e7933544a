import pytest

CORRIDOR = """
import gymnasium

class Corridor(gymnasium.Env):
    def reset(self, seed=None, options=None):
        self.at = 0
        return "0", {}
    def step(self, action):
        self.at += 1
        return str(self.at), float(action == "win"), action in ("win", "fall"), self.at == 3, {}

def agent(env, last):
    for action in ("walk", "walk", last):
        env.step(action)
"""


@pytest.fixture
def play(sweep, home):
    (home / "corridor.py").write_text(CORRIDOR)
    settings = ["task=gymnasium", "task.env=corridor:Corridor", "task.count=1", "controller=oracle"]
    return lambda last, *more: sweep(
        *settings, "controller._target_=corridor.agent", f"+controller.last={last}", *more
    )


@pytest.mark.parametrize("termination", ["auto", "self"])
@pytest.mark.parametrize(("last", "ending"), [("walk", "max_turns"), ("fall", "failed"), ("win", "solved")])
def test_a_time_limit_is_running_out_of_turns_and_no_loss(play, last, ending, termination):
    assert play(last, f"task.termination={termination}").endings == [ending]


def test_a_growing_horizon_does_not_reopen_what_the_environment_has_ended(play):
    launched = play("walk", "max_turns=auto")
    assert (launched.status, launched.endings) == (0, ["max_turns"])
