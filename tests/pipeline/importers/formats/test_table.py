import csv
import gzip
import io
import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.logs import write
from tidegauge.pipeline.importers.contract import Options, Trajectory, Unreadable
from tidegauge.pipeline.importers.formats import table
from tidegauge.pipeline.importers.logfile import LogFile
from tidegauge.tasks.record.conversation.move import Move
from tidegauge.tasks.record.episode import Usage

HEADER = "episode,turn,action,observation,progress,success\n"
CLEAN = HEADER + "a,1,NA,wall,0.5,\na,2,007,door,1,true\nb,1,left,wall,0,false\n"
EXPECTED = [
    Trajectory(
        task_id="a",
        success=True,
        moves=[
            Move(action="NA", observation="wall", progress=0.5),
            Move(action="007", observation="door", progress=1),
        ],
    ),
    Trajectory(task_id="b", success=False, moves=[Move(action="left", observation="wall", progress=0)]),
]


def saved(folder, content, name="steps.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return LogFile(folder / name, folder)


def read(folder, content, name="steps.csv", **columns):
    log, options = saved(folder, content, name), Options(columns=columns)
    assert table.recognises(log, options)
    episodes = (found for found in table.read(log, options) if isinstance(found, Trajectory))
    return sorted(episodes, key=lambda each: each.task_id)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("turn", "Step"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("0.5", "0,5"),
        "Steps of one episode, by turn and action\n,,\n" + CLEAN.replace("\nb", "\n,,,,,\n\nb"),
        CLEAN.replace(HEADER, " Episode ,TURN,Action,Observation ,Progress,Success\n"),
        CLEAN.replace("true", "YES").replace("false", "0").replace("0.5", "50%"),
        CLEAN.replace("a,1", "a,0.0").replace("a,2", "a,1.0").replace("0.5,", "0.5,TRUE"),
        CLEAN.replace("\nb", "\n" + HEADER + "b"),
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read(tmp_path, content) == EXPECTED


def test_parquet_and_json_lines_read_like_csv(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN), dtype={"action": str}, keep_default_na=False, na_values=[""])
    assert read(tmp_path, frame.to_parquet(), "steps.parquet") == EXPECTED
    assert read(tmp_path, frame.to_json(orient="records", lines=True), "steps.jsonl") == EXPECTED


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.text(st.characters(codec="utf-8")).map(str.strip), min_size=1), st.randoms())
def test_rows_come_in_any_order_and_hold_any_text(tmp_path_factory, actions, random):
    rows = [("a", turn, action, "seen") for turn, action in enumerate(actions)]
    random.shuffle(rows)
    csv.writer(text := io.StringIO()).writerows([("episode", "turn", "action", "observation"), *rows])
    (episode,) = read(tmp_path_factory.mktemp("table"), text.getvalue())
    assert [move.action for move in episode.moves] == actions


def test_a_cell_may_be_long_and_hold_line_breaks(tmp_path):
    text = "line\n" * 100_000 + "end"
    assert read(tmp_path, f'{HEADER}a,1,go,"{text}",,\n')[0].moves[0].observation == text


def test_episodes_may_be_numbered_afresh_for_each_task(tmp_path):
    episodes = read(tmp_path, "Task ID,episode,turn,action,observation\nx,0,1,a,o\ny,0,1,b,o\nx,0,2,c,o\n")
    assert [(each.task_id, len(each.moves)) for each in episodes] == [("x", 2), ("y", 1)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "a,2,go,x,,\n", "line 5.*turn 2 twice.*line 3"),
        (CLEAN + "a,4,go,x,,\n", "line 5.*turn 4 straight after turn 2"),
        (CLEAN + "c,2,go,x,,\n", "line 5.*starts at turn 2"),
        (CLEAN + "a,3,go,x,,no\n", "line 5.*success False, but True on line 3"),
        (CLEAN.replace("true", "maybe"), "line 3: success is 'maybe'"),
        (CLEAN.replace("0.5", "50"), "line 2: progress is '50'"),
        (CLEAN.replace("a,2", "a,1.5"), "line 3: turn is '1.5'"),
        (CLEAN.replace("a,2", ",2"), "line 3: the episode is empty"),
        (CLEAN.replace("door", "door, open"), "line 3 has 7 cells"),
        (CLEAN.replace("door", '"door'), "line 3: unexpected end"),
        (CLEAN.replace("turn", "timestep"), "no column 'turn'.*--map turn=timestep"),
        (CLEAN.replace("episode", "game_id"), "no column 'episode'.*--map episode=game_id"),
        (CLEAN.replace("true", "completed"), "line 3: success is 'completed'"),
        (CLEAN.replace("true", "no error"), "line 3: success is 'no error'"),
        (CLEAN.replace("success", "ending"), "line 3: ending is 'true'"),
        (CLEAN.replace("progress", "Action"), "two columns"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (HEADER, "no rows"),
        (b"PAR1 and no more", "damaged Parquet"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(Unreadable, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("rewards.csv", "episode,step,reward\n1,1,0\n"),
        ("README.md", "Each row has an episode, turn, action, and so on.\n"),
        ("ci.json", '{"steps": [{"action": "checkout"}]}'),
        ("empty.csv", ""),
    ],
)
def test_an_unrelated_file_is_no_log(tmp_path, name, content):
    assert not table.recognises(saved(tmp_path, content, name), Options())


STEPS = [
    {"observation": "hall", "did": {"action_taken": "north"}, "next_observation": "cave", "success": False},
    {"observation": "cave", "did": {"action_taken": "dig"}, "next_observation": "gold", "success": False},
]
GAMES = [
    {"game_id": 1, "steps": [], "result": "failure"},
    {"game_id": 2, "steps": STEPS, "result": "success"},
]
MAP = {"episode": "game_id", "action": "did.action_taken", "state": "observation", "success": "result"}


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(GAMES, indent=1),
        json.dumps({"model": "m", "games": GAMES}),
        json.dumps(dict(enumerate(GAMES))),
        "\n".join(map(json.dumps, GAMES)),
    ],
)
def test_nested_step_records_are_mapped(tmp_path, content):
    moves = [
        Move(state="hall", action="north", observation="cave"),
        Move(state="cave", action="dig", observation="gold"),
    ]
    assert read(tmp_path, content, "games.json", **MAP, observation="steps.next_observation") == [
        Trajectory(task_id="1", success=False),
        Trajectory(task_id="2", success=True, moves=moves),
    ]


def test_a_state_stands_in_for_the_observation_before_it(tmp_path):
    assert read(tmp_path, json.dumps(GAMES), "games.json", **MAP)[1].moves[0].observation == "cave"


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({}, "--map action=did.action_taken"),
        ({"action": "did.action_taken"}, "--map state=observation"),
        (MAP | {"success": "reslt"}, "no column 'reslt'"),
        (MAP | {"verdict": "result"}, "none of our columns"),
    ],
)
def test_a_mapping_that_does_not_fit_is_named(tmp_path, columns, message):
    with pytest.raises(Unreadable, match=message):
        read(tmp_path, json.dumps(GAMES), "games.json", **columns)


@pytest.mark.parametrize(
    ("first", "message"),
    [("# my steps", "neither valid JSON"), ('{"episode": 1, "turn": 0}', "line 1 has no 'action'")],
)
def test_damaged_json_lines_are_reported(tmp_path, first, message):
    row = json.dumps({"episode": 1, "turn": 1, "action": "go", "observation": "wall"})
    with pytest.raises(Unreadable, match=message):
        read(tmp_path, f"{first}\n{row}\n", "steps.jsonl")


@pytest.mark.parametrize("column", ["success", "ending"])
@pytest.mark.parametrize(
    ("word", "success", "stop"),
    [
        ("timeout", False, "max_seconds"),
        ("Timed out", False, "max_seconds"),
        ("AgentTimeoutError", False, "max_seconds"),
        ("max steps", False, "max_turns"),
        ("max_turns", False, "max_turns"),
        ("step-limit reached", False, "max_turns"),
        ("context_length_exceeded", False, "context_overflow"),
        ("out of tokens", False, "max_tokens"),
        ("over budget", False, "max_cost"),
        ("gave up", False, "gave_up"),
        ("ERROR", None, "error"),
        ("crashed", None, "error"),
        ("RateLimitError", None, "error"),
        ("APITimeoutError", None, "error"),
        ("format error", False, None),
        ("Failure", False, None),
        ("won", True, None),
    ],
)
def test_a_limit_is_a_failure_and_an_error_is_unscored(tmp_path, column, word, success, stop):
    (episode,) = read(
        tmp_path, f"episode,turn,action,observation,{column}\na,1,x,o,running\na,2,y,o,{word}\n"
    )
    assert (episode.success, episode.stop) == (success, stop)


def test_a_verdict_counts_before_the_ending_beside_it(tmp_path):
    episodes = read(
        tmp_path, "episode,turn,action,observation,success,ending\na,1,x,o,1,timeout\nb,1,x,o,0,error\n"
    )
    assert [episode.success for episode in episodes] == [True, False]


def test_an_outcome_under_another_name_gets_a_hint_that_works(analyze):
    write(
        "t.csv", "episode,turn,action,observation,Outcome\na,1,x,o,success\nb,1,x,o,timeout\nc,1,x,o,error\n"
    )
    assert "--map success=Outcome" in analyze("t.csv").said
    result = analyze("t.csv", "--map", "success=Outcome")
    assert result.verdicts == {"a": True, "b": False, "c": None}
    assert [episode["ending"] for episode in result.episodes] == ["solved", "max_seconds", "error"]


def test_limits_that_are_the_only_verdicts_are_warned_of(analyze):
    write("t.csv", "episode,turn,action,observation,ending\na,1,x,o,finished\nb,1,x,o,timeout\n")
    assert "no other has a verdict" in analyze("t.csv").said


def test_a_file_with_no_episode_column_is_one_episode_named_by_its_path(analyze):
    for name, verdict in (("lake/run.csv", "yes"), ("maze/run.csv", "no"), ("cave.csv", "no")):
        write(f"logs/{name}", f"Step,Action,Observation,Success\n0,x,o,\n1,y,o,{verdict}\n,,,\n")
    assert analyze("logs").verdicts == {"cave": False, "lake/run": True, "maze/run": False}


@pytest.mark.parametrize(
    "cells",
    [
        ['"Hello," says the troll.', "Bye."],
        ['"Hello', 'Bye"'],
        ['"Hello', "Hm.", 'It is 5"'],
        ["Hm.", '"Never closed', 'He says "no".'],
    ],
)
@pytest.mark.parametrize("last", ["", "\tx"])
def test_a_tsv_with_no_quoting_is_read_as_it_stands(tmp_path, cells, last):
    rows = "".join(f"a\t{turn}\tgo\t{cell}{last}\n" for turn, cell in enumerate(cells))
    (episode,) = read(tmp_path, f"episode\tturn\taction\tobservation{last}\n{rows}", "steps.tsv")
    assert [move.observation for move in episode.moves] == cells


def test_stray_quotes_join_neither_episodes_nor_cells_of_a_tsv(tmp_path):
    rows = 'a\t0\tgo\t"Hi\t1\nb\t0\tgo\tBye"\t0\nb\t1\t"say\tso"\t0\n'
    first, second = read(tmp_path, f"episode\tturn\taction\tobservation\tsuccess\n{rows}", "steps.tsv")
    assert (first.success, [move.observation for move in second.moves]) == (True, ['Bye"', 'so"'])


@pytest.mark.parametrize("rows", ['a,1,go,"Hi, you,,\na,2,go,Bye",,\n', 'a,1,go,"Hi,,1\nb,0,go,Bye",,0\n'])
def test_stray_quotes_that_join_rows_of_a_csv_are_named(tmp_path, rows):
    with pytest.raises(Unreadable, match="line 2: a stray quote"):
        read(tmp_path, HEADER + rows)


@pytest.mark.parametrize("separator", ",\t")
def test_quoted_cells_may_hold_tables_of_their_own(tmp_path, separator):
    inner = "Rows:\n1,2,3,4\n5,6,7,8".replace(",", separator)
    cells = [inner, '"Hello," says\tthe troll.', f"Again.\n{inner}"]
    frame = pd.DataFrame({"episode": 1, "turn": [1, 2, 3], "action": "cat", "observation": cells})
    (episode,) = read(tmp_path, frame[:2].to_csv(sep=separator, index=False))
    assert [move.observation for move in episode.moves] == cells[:2]
    (episode,) = read(tmp_path, frame.to_csv(sep=separator, index=False))
    assert [move.observation for move in episode.moves] == cells


@pytest.mark.parametrize("separator", ",\t")
def test_numbers_after_a_cell_of_two_lines_make_no_row(tmp_path, separator):
    text = f'{HEADER.strip()},a,b\na,1,go,"The door\nopens.",1,true,2,3\n'.replace(",", separator)
    (episode,) = read(tmp_path, text)
    assert (episode.success, episode.moves[0].observation) == (True, "The door\nopens.")


def test_each_step_may_have_its_tokens_and_cost(tmp_path):
    header = "episode,turn,action,observation,input_tokens,completion_tokens,cost_usd\n"
    whole, gappy = read(tmp_path, f'{header}a,1,x,o,"1,000",5,$0.25\na,2,x,o,20,1,0.5\nb,1,x,o,7,,\n')
    assert (whole.moves[0].usage, whole.usage) == (Usage(None, 1000, 5, 0.25), Usage(None, 1020, 6, 0.75))
    assert gappy.usage == Usage(None, 7, None, None)
    with pytest.raises(Unreadable, match="no point"):
        read(tmp_path, f"{header}a,1,x,o,1.000,5,0\n")


def test_an_episodes_cost_is_not_charged_to_each_of_its_steps(tmp_path):
    games = [{"cost_usd": 2, "steps": [{"action": "go", "observation": "wall"}] * 3}]
    assert read(tmp_path, json.dumps(games), "games.json")[0].usage.cost_usd is None


def test_refusals_are_known_only_with_a_valid_column(tmp_path):
    assert read(tmp_path, CLEAN)[0].marks == set()
    assert read(tmp_path, "episode,turn,action,observation,valid\na,1,x,o,yes\n")[0].marks == {"refused"}
