"""The user's own parts, in a file of their own, and the Python API."""

import asyncio
import csv
import io
import json
import random
import sys

import pytest

import tidegauge
from tidegauge import ContractError, Step, Task, check_environment
from tidegauge.pipeline.cli import main
from tidegauge.pipeline.config.grid import Grid
from tidegauge.pipeline.spec.settings import TaskOptions, split
from tidegauge.pipeline.spec.targets import build

OWN = """
import asyncio, sqlite3, threading
import gymnasium
from tidegauge import Message, Step, Task, TransientFailure

class Count:
    rules, goal = "Say more.", "Reach 3."
    def __init__(self):
        self.database = sqlite3.connect(":memory:")  # refuses any thread but its own
    def reset(self, seed):
        self.n = 0
        return Step(observation="0", state="0")
    def step(self, action):
        self.n += self.database.execute("select ? = 'more'", [action]).fetchone()[0]
        return Step(observation=str(self.n), state=str(self.n), progress=self.n / 3, solved=self.n == 3)

    def expert_action(self): return self.database.execute("select 'more'").fetchone()[0]

class Misspelt(Count):
    closed = False
    def jugde(self, claim, reason): pass

class AsyncCount(Count):
    def __init__(self): pass
    async def step(self, action):
        self.n += action == "more"
        return Step(observation=str(self.n), state=str(self.n), progress=self.n / 3, solved=self.n == 3)

class Broken(Count):
    def step(self, action): return Step(observation=3, state="")

class Tasks:
    def __init__(self, kind="Count"): self.kind = kind
    def tasks(self): return [Task("a"), Task("b")]
    def environment(self, task): return globals()[self.kind]()

class Gym(gymnasium.Env):
    action_space = observation_space = gymnasium.spaces.Text(9)
    def reset(self, *, seed=None, options=None):
        self.n = 0
        return "0", {"goal": "Reach 3."}
    def step(self, action):
        self.n += action == "more"
        return str(self.n), float(self.n == 3), self.n == 3, False, {}
if "Count-v0" not in gymnasium.registry:
    gymnasium.register("Count-v0", Gym)

class Plain:
    def decide(self, scene): return "more"
class Cheating:
    def decide(self, scene): return scene.environment.expert_action() * (not scene.memory.recall(scene)[1:])
class Asking:
    uses_model = True
    def decide(self, scene): return scene.model.ask_blocking([Message("user", "?")]).text[8:12]
class AsyncAsking:
    uses_model = True
    async def decide(self, scene): return (await scene.model.ask([Message("user", "?")])).text[8:12]

class Amnesia:
    no_memory = True
    def recall(self, scene): return []
class FirstOnly:
    def recall(self, scene): return scene.history[:1]
class Echo:
    failed = False
    def complete(self, request):
        if not self.failed:
            self.failed = True
            raise TransientFailure("not yet")
        return f"<action>more</action> of {len(request.messages)}"

MEETING = threading.Barrier(2, timeout=20)
def meets(env):
    MEETING.wait()
    forever(env)
def forever(env, word="more"):
    while True:
        try: env.step(word)
        except Exception: pass
async def waits(env):
    while not (await env.step("more")).done: pass
def asks(env, model):
    while not env.done: env.step(model([{"role": "user", "content": env.observation}])[8:12])
async def votes(env, model):
    await asyncio.gather(*(model("?") for _ in range(3)))
    await env.step("<action>more</action>")
def dithers(env, model):
    while True:
        try: model("?")
        except Exception: pass
def returns(env): env.step("more")
def raises(env):
    env.step("more")
    raise KeyError("my own bug")
def exits(env): raise SystemExit(1)
"""


@pytest.fixture
def own(home, sweep):
    (home / "tasks_of_mine.py").write_text(OWN)

    def launch(*settings, **targets):
        for group, target in {"task": "Tasks", "controller": "Plain", **targets}.items():
            if target:
                (home / "conf" / group).mkdir(parents=True, exist_ok=True)
                (home / f"conf/{group}/mine.yaml").write_text(f"_target_: tasks_of_mine.{target}")
                settings = (f"{group}=mine", *settings)
        return sweep("max_turns=5", *settings)

    return launch


@pytest.mark.parametrize("controller", ["Plain", "forever", "waits", "Asking", "AsyncAsking", "asks"])
@pytest.mark.parametrize("environment", ["Count", "AsyncCount"])
def test_own_parts_play_together_sync_or_async(own, controller, environment):
    launched = own(f"+task.kind={environment}", controller=controller, model="Echo")
    assert (launched.endings, launched.row["turns"]) == (["solved"] * 2, "6"), launched.episodes()[0]["error"]
    assert launched.row["calls"] == ("6" if "sk" in controller else "")
    assert "baseline" not in launched.out


def test_own_parts_work_on_workers_and_replay_on_trust(own):
    launched = own("n_jobs=2", controller=None, model="Echo", memory="FirstOnly")
    replies = [turn["calls"][0]["reply"]["text"][-1] for turn in launched.episodes()[0]["turns"]]
    assert replies == ["2", "4", "4"]
    assert main(["replay", str(launched.folder), "--trust"]) == 0


def test_a_sync_method_of_one_part_gives_another_part_its_plain_result(own):
    assert own(controller="Cheating", memory="FirstOnly").endings == ["solved"] * 2


def test_our_controllers_call_a_blocking_environment_on_its_own_thread(own):
    assert own("controller=oracle", controller=None).endings == ["solved"] * 2


def test_a_memory_of_the_users_can_be_the_no_memory_arm(own):
    own(controller=None, model="Echo", memory="Amnesia")
    assert [row["memory_index"] for row in own(controller=None, model="Echo").rows] == ["", "0.0"]


def test_a_near_miss_of_an_optional_name_is_pointed_out(own):
    words = "Misspelt has `jugde`, which is ignored. Did you mean `judge`?"
    assert words in own("+task.kind=Misspelt").err
    with pytest.warns(UserWarning) as caught:
        check_environment(sys.modules["tasks_of_mine"].Tasks("Misspelt"))
    assert [str(each.message) for each in caught] == [words]


def test_blocking_agents_play_at_the_same_time(own):
    assert own(controller="meets").endings == ["solved"] * 2


@pytest.mark.parametrize(
    ("agent", "settings", "ending", "turns"),
    [("returns", [], "finished", 2), ("forever", ["+controller.word=less"], "max_turns", 5)],
)
def test_how_an_agents_own_loop_ends(own, agent, settings, ending, turns):
    episode = own(*settings, controller=agent).episodes()[0]
    assert (episode["ending"], len(episode["turns"])) == (ending, turns)


@pytest.mark.parametrize(
    ("agent", "kind", "words", "turns"),
    [
        ("raises", "Count", "my own bug", 1),
        ("exits", "Count", "SystemExit", 0),
        ("forever", "Broken", "observation", 0),
    ],
)
def test_an_exception_makes_an_error_with_its_traceback(own, agent, kind, words, turns):
    launched = own(f"+task.kind={kind}", controller=agent)
    episode = launched.episodes()[0]
    assert (launched.status, episode["ending"], len(episode["turns"])) == (3, "error", turns)
    assert episode["error"].startswith("Traceback")
    assert words in episode["error"]


@pytest.mark.parametrize("env", ["tasks_of_mine.Gym", "tasks_of_mine:Count-v0"])
def test_a_text_gymnasium_environment(own, env):
    launched = own("task=gymnasium", f"task.env={env}", "task.count=2", task=None)
    assert (launched.endings, float(launched.row["auv"])) == (["solved"] * 2, 0.5)


def test_a_target_that_lacks_a_method_is_a_mistake(own):
    launched = own(task="Plain")
    assert (launched.status, "no method tasks()" in launched.err) == (2, True)


def test_a_person_plays_in_the_terminal(sweep, home, monkeypatch):
    (home / "m.jsonl").write_text(json.dumps({"id": "m", "map": ["SFG"]}))
    monkeypatch.setattr("sys.stdin", io.StringIO("?\nright\n\nRIGHT\n"))
    launched = sweep("controller=human", "task=frozenlake", "task.path=m.jsonl", "n_jobs=2")
    assert (launched.endings, launched.row["turns"], "Goal:" in launched.out) == (["solved"], "2", True)


@pytest.mark.slow
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_python_api_works_inside_a_running_event_loop(home, serve, n_jobs):
    settings = [
        *serve().settings,
        "memory=full,none",
        "task.limit=3",
        "mlflow.enabled=false",
        f"n_jobs={n_jobs}",
    ]

    async def notebook_cell():
        return tidegauge.run(*settings)

    sweep = asyncio.run(notebook_cell())
    results, episodes, turns = sweep.results, sweep.episodes, tidegauge.load(sweep.path).turns
    assert sweep.complete
    assert list(results["memory"]) == ["full", "none"]
    assert list(episodes.groupby("run", sort=False)["auv"].mean()) == pytest.approx(list(results["auv"]))
    assert list(turns.groupby("run", sort=False)["loop"].mean()) == pytest.approx(list(results["loop_ratio"]))
    assert results["cost_usd"].isna().all()
    with pytest.raises(tidegauge.UserError, match="max_turns"):
        tidegauge.run("max_turns=0")


@pytest.mark.parametrize(
    "settings",
    [
        *(["task=" + name] for name in ("frozenlake_small", "frozenlake", "blocksworld", "sudoku")),
        ["task=frozenlake", "task.slippery=true", "task.fog=1", "task.holes_move_every=2"],
        ["task=mini_arena"],
    ],
    ids=" ".join,
)
@pytest.mark.filterwarnings("error::UserWarning")
def test_our_environments_keep_the_contract(home, settings):
    [cell] = Grid().cells(settings, multirun=False)
    check_environment(build(split(TaskOptions, cell.config["task"])[1], "task"), turns=8)


SHARED = []


@pytest.mark.parametrize(
    ("step", "fault"),
    [
        (lambda: Step(observation=str(random.random()), state=""), "not deterministic"),
        (lambda: SHARED.append(1) or Step(observation="", state=str(len(SHARED))), "`state` was"),
        (lambda: ("seen", 0, False), "should return a tidegauge.Step"),
        (lambda: Step(observation="", state=(1, 2)), "state"),
        (lambda: Step(observation="", state="", progress=7), "from 0 to 1"),
        (lambda: Step(observation="", state="", solved=True), "progress is 0"),
    ],
)
def test_the_check_finds_what_breaks_the_contract(step, fault):
    class Faulty:
        rules = goal = ""

        def tasks(self):
            return [Task("t")]

        def environment(self, task):
            return Faulty()

        def reset(self, seed):
            return Step(observation="", state="")

        def step(self, action):
            return step()

    with pytest.raises(ContractError, match=fault):
        check_environment(Faulty())


def test_the_papers_protocol(sweep, serve):
    server = serve()
    tasks = "task=blocksworld,frozenlake,frozenlake_small"
    launched = sweep("experiment=tide", *server.settings, tasks, "task.limit=4")
    assert [row["max_turns"] for row in launched.rows] == ["20", "20", "30", "30", "10", "10"]
    assert {request["temperature"] for request in server.requests} == {0.7}
    assert all("Turn " in request["messages"][-1]["content"] for request in server.requests)
    with (launched.folder / "memory_by_observability.csv").open() as file:
        full, partial = csv.DictReader(file)
    assert (full["task_sets"], partial["task_sets"]) == ("blocksworld frozenlake", "frozenlake_small")
    both = [float(launched.rows[n]["memory_index"]) for n in (0, 2)]
    assert float(full["memory_index"]) == pytest.approx(sum(both) / 2)
    assert "partly observable" in launched.out


def test_calls_made_at_once_are_sampled_apart_and_a_tagged_reply_is_understood(own, serve):
    server = serve()
    launched = own("-m", *server.settings, "task.limit=1", "memory=full,none", controller="votes")
    assert len({request["seed"] for request in server.requests}) == int(launched.row["calls"]) == 3
    assert (launched.episodes()[0]["turns"][0]["action"], launched.row["memory_index"]) == ("more", "")


@pytest.mark.parametrize(("budget", "ending", "calls"), [("50", "max_tokens", 8), ("null", "error", 500)])
def test_an_agent_that_calls_and_never_acts_is_stopped(own, serve, budget, ending, calls):
    server = serve()
    launched = own(*server.settings, "task.limit=1", f"max_tokens={budget}", controller="dithers")
    assert (launched.endings, len(server.requests), launched.row["calls"]) == ([ending], calls, str(calls))
