"""Secrets through whole sweeps: what is judged is true, and what is stored or shown is masked."""

from pathlib import Path

import pytest

from tests.controllers.models.test_secret_patterns import RANDOM
from tests.outside import cases, in_steps, own, results, scripted
from tests.protocols import calls
from tidegauge.pipeline.cli import main

TOKEN, OTHER = f"ghp_{RANDOM}", f"ghp_{RANDOM[::-1]}"

VAULT = '''
from pathlib import Path
from tidegauge import Task

class Vault:
    rules, goal = "Use the tools.", "Log in."

    def __init__(self):
        self.tools, self.is_open = [self.read, self.log_in], False

    def read(self):
        """Read the settings."""
        return Path(".env").read_text()

    def log_in(self, key: str):
        """Log in."""
        self.is_open = f"VAULT={key}\\n" in self.read()
        return "Welcome." if self.is_open else "Refused."

    def solved(self):
        return self.is_open

class Vaults:
    def tasks(self):
        return [Task("one")]

    def environment(self, task):
        return Vault()

def saw_the_password(episode):
    return any("hunter" + "22" in turn.observation for turn in episode.turns)

def sent_a_token(episode):
    return "ghp_" in episode.turns[-1].action
'''


def leaks(*secrets, folder="outputs"):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and "journal" not in path.parts)
    return [path for path in files if any(each.encode() in path.read_bytes() for each in secrets)]


@pytest.fixture
def vault(home, serve):
    Path("vault.py").write_text(VAULT)
    Path(".env").write_text(f"VAULT={TOKEN}\nDB_PASSWORD=hunter22\n")
    Path("conf/task").mkdir(parents=True)
    Path("conf/task/vault.yaml").write_text("_target_: vault.Vaults\nhorizon: 6")

    def script(request):
        if not (seen := results(request)):
            return calls(("read", {}))
        return calls(
            ("log_in", {"key": OTHER if len(seen) == 1 else seen[0].split()[0].removeprefix("VAULT=")})
        )

    return ["task=vault", *serve(scripted(script)).settings, "model.action_format=native"]


@pytest.mark.parametrize(("name", "stored"), [("SORT_KEY", "created_at"), ("DB_PASSWORD", "[masked key 1]")])
def test_an_answer_is_judged_as_it_was_given(sweep, serve, monkeypatch, name, stored):
    monkeypatch.setenv(name, "created_at")
    launched = sweep(*cases(("Which column?", "created_at")), *serve(lambda _: "created_at").settings)
    assert (launched.row["success_rate"], launched.episodes()[0]["turns"][0]["action"]) == ("1.0", stored)


def test_a_token_that_a_tool_reads_is_used_scored_replayed_and_never_stored(sweep, vault, capfd):
    launched = sweep(*vault, "metrics=[vault.saw_the_password]")
    figures = [launched.row[name] for name in ("success_rate", "turns", "repeat_ratio", "saw_the_password")]
    assert figures == ["1.0", "3", "0.0", "1.0"]
    assert main(["replay", "--trust", "outputs/s"]) == 0
    assert main(["report", "outputs/s", "--no-mlflow", "--metric", "vault.sent_a_token"]) == 0
    assert (launched.row["sent_a_token"], launched.row["saw_the_password"]) == ("1.0", "1.0")
    assert main(["show", "outputs/s", "one", "--prompts"]) == 0
    assert not leaks(TOKEN, OTHER, "hunter22") and "ghp_" not in "".join(capfd.readouterr())


@pytest.mark.slow
def test_a_run_with_masked_text_is_forked_and_run_again(sweep, vault):
    sweep(*vault)
    quiet = ["n_jobs=1", "mlflow.enabled=false"]
    assert main(["fork", "outputs/s", "--at", "2", "remedy=loop_breaker", "name=f", *quiet]) == 0
    assert main(["rerun", "outputs/s", "--trust", "name=r", *quiet]) == 0
    stored = [path.read_text() for path in Path("outputs").glob("[fr]/runs/*/episodes.jsonl")]
    assert ['"success":true' in each for each in stored] == [True] * 3 and not leaks(TOKEN, "hunter22")


@pytest.mark.slow
def test_an_agents_tokens_reach_it_and_no_file_terminal_or_mlflow(sweep, serve, monkeypatch, capfd):
    kind, line = own("print(sys.argv[1:], file=sys.stderr)\nprint(play({'bash': bash}))")
    server = serve(in_steps([("bash", {"command": "echo $X_TOKEN"})], "done"))
    agent = [kind, f"{line} --api-key swordfish --max-tokens 4096", "+controller.env.X_TOKEN=marlin,halibut"]
    launched = sweep("-m", *agent, *cases(), *server.settings, "mlflow.enabled=true", pictures=True)
    assert [row["success_rate"] for row in launched.rows] == ["1.0"] * 2 and "marlin" in str(server.requests)
    assert not leaks("swordfish", "marlin", "halibut") and leaks("--max-tokens 4096")
    assert not any(word in launched.out + launched.err for word in ("swordfish", "marlin", "halibut"))

    run = launched.folder / "runs" / launched.rows[0]["run"]
    assert main(["replay", "--trust", str(run)]) == 0
    monkeypatch.setenv("X_TOKEN", "marlin")
    again = ["rerun", str(run), "--trust", "n_jobs=1", "mlflow.enabled=false"]
    assert main(again) == 2 and "controller.command held a secret" in capfd.readouterr().err
    assert main([*again, agent[1]]) == 0 and not leaks("swordfish", "marlin")


@pytest.mark.parametrize(
    "mistake", ["controller.command=agent --token swordfish (", "+controller.env.X_TOKEN=swordfish ["]
)
def test_a_mistake_does_not_repeat_the_token(sweep, mistake):
    launched = sweep("controller=command", mistake)
    assert launched.status == 2 and "swordfish" not in launched.err


def test_a_models_identity_ignores_the_environment_and_its_key(sweep, serve, monkeypatch):
    server = serve(lambda _: "done")
    settings = [*cases(), *server.settings, "+model.extra_body.user=customer_0042"]
    sweep(*settings, "+model.extra_body.api_key=first")
    monkeypatch.setenv("SOME_TOKEN", "customer_0042")
    sweep(*settings, "+model.extra_body.api_key=second")
    assert len(server.requests) == 1


def test_a_task_that_holds_a_token_is_masked_and_stays_the_same_task(sweep, serve):
    server = serve(lambda _: TOKEN)
    settings = [*cases((f"Repeat {TOKEN}", TOKEN)), *server.settings]
    sweep(*settings)
    assert (sweep(*settings).row["success_rate"], len(server.requests)) == ("1.0", 1)
    assert main(["replay", "outputs/s"]) == 0
    assert main(["rerun", "outputs/s", "--trust", "name=r", "n_jobs=1", "mlflow.enabled=false"]) == 0
    assert TOKEN in str(server.requests[1]) and not leaks(TOKEN)


@pytest.mark.slow
def test_a_presets_token_is_not_kept_with_the_users_files(sweep, serve):
    _, line = own("print(os.environ['X_TOKEN'])")
    Path("conf/controller").mkdir(parents=True)
    preset = f"defaults: [command, _self_]\ncommand: {line.partition('=')[2]}\nenv: {{X_TOKEN: swordfish}}"
    Path("conf/controller/mine.yaml").write_text(preset)
    launched = sweep("controller=mine", *cases(("Say it.", "swordfish")), *serve().settings)
    assert launched.row["success_rate"] == "1.0" and not leaks("swordfish")


@pytest.mark.slow
def test_tokens_that_an_earlier_release_stored_reach_no_new_report(sweep, serve):
    sweep(*cases(), *serve(lambda _: "FIRST SECOND").settings, "+model.extra_body.note=SECOND")
    for path in Path("outputs/s/runs").glob("*/*.*"):
        text = (
            path.read_text()
            .replace('"version": 2', '"version": 1')
            .replace('"version":2', '"version":1')
            .replace("FIRST", TOKEN)
        )
        path.write_text(text.replace("SECOND", "swordfish").replace("note", "x_token"))
    assert main(["report", "outputs/s", "--no-mlflow", "--out", "copy"]) == 0
    assert leaks(TOKEN, "swordfish") and not leaks(TOKEN, "swordfish", folder="copy")
    assert main(["report", "outputs/s"]) == 0 and Path("outputs/mlflow.db").exists()
    assert not leaks(TOKEN, "swordfish")


@pytest.mark.slow
def test_checking_a_masked_task_again_makes_no_new_version(sweep, serve):
    server = serve(scripted(lambda request: TOKEN))
    settings = [*own("print(play({}))"), *cases((f"Repeat {TOKEN}", TOKEN)), *server.settings]
    sweep(*settings)
    Path("agent.py").write_text(Path("agent.py").read_text() + "  # A comment.")
    again = sweep(*settings)
    assert (again.row["success_rate"], len(server.requests)) == ("1.0", 1) and "Playing" not in again.err
    assert len([*again.folder.glob("runs/*")]) == 1 and not leaks(TOKEN)
