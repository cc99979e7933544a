import json
from random import Random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.controllers.models.test_secret_patterns import KEY, RANDOM, masked
from tidegauge.controllers.models.secrets import Secrets
from tidegauge.controllers.models.secrets.cutting import end_of, start_of
from tidegauge.controllers.models.secrets.marks import behind_marks, fits
from tidegauge.tasks.record.episode import Episode, Turn

COMMIT, ORDER = "3e2e696d0c9f4b7a8e5d1c2b3a4f5e6d7c8b9a01", "0b9f6c1e-7d2a-4c3b-9e8f-5a6b7c8d9e0f"


@pytest.mark.parametrize(
    "argument",
    [
        "+controller.env.X_TOKEN=%s",
        "+controller.env.PGPASSWORD='%s'",
        "+controller.env={LEVEL:3,X_TOKEN:%s,COLOUR:red}",
        "+controller.env.X_TOKEN=${oc.env:UNSET,%s}",
        "+controller.env.DATABASE=postgres://me:%s@host/db",
        "controller.command=agent --api-key %s --fast",
        "controller.command=agent --api-key=%s --fast",
        "controller.command='agent --token \"%s\"'",
        "controller.command=env GITHUB_TOKEN=%s agent",
        "controller.command=agent --env=GITHUB_TOKEN=%s",
        "controller.command=agent -H 'Authorization: Bearer %s' go",
        'controller.command=agent -H "X-Api-Key: %s" go',
        "controller.command=curl -u me:%s https://host",
        "controller.command=agent https://host/a?b=1&api_key=%s",
        "controller.command=[agent,--token,%s,--fast]",
        "controller.command=['agent', '--token', '%s']",
        "controller.command='a --token %s','b --token %s'",
    ],
)
@pytest.mark.parametrize("secret", ["swordfish", "k3y", RANDOM])
def test_a_secret_is_hidden_in_an_override(argument, secret):
    hidden = Secrets().hide_in_argument(argument.replace("%s", secret))
    assert secret not in hidden and "***" in hidden and Secrets().hide_in_argument(hidden) == hidden
    assert all(word in hidden for word in ("--fast", "COLOUR:red", " go") if word in argument)


@pytest.mark.parametrize(
    ("node", "stored"),
    [
        ({"env": {"DB_PASSWORD": 493817, "DEBUG": 1}}, {"env": {"DB_PASSWORD": "***", "DEBUG": 1}}),
        ({"command": ["a", "--token", "493817", "b"]}, {"command": ["a", "--token", "***", "b"]}),
        ({"command": ["a", "-H", "Authorization: 493817"]}, {"command": ["a", "-H", "Authorization: ***"]}),
        ({"command": "a --password 493817 493817"}, {"command": "a --password *** ***"}),
    ],
)
def test_a_secret_of_the_config_is_hidden_there_and_where_it_is_printed(node, stored):
    secrets = Secrets(node)
    assert secrets.hide_in_config(node) == stored
    assert masked("Using 493817, not 1493817.", secrets) == "Using [masked key 1], not 1493817."


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SORT_KEY", "created_at"),
        ("PRIMARY_KEY", "customer_id"),
        ("CACHE_KEY", COMMIT),
        ("ORDER_KEY", ORDER),
        ("SHARD_KEY", "region_and_customer"),
        ("STOP_TOKEN", "end_of_turn"),
        ("next_page_token", RANDOM),
        ("max_tokens", "4096"),
        ("MAX_TOKENS", "1000000"),
        ("SSH_KEY", "/home/me/.ssh/deploy"),
        ("PRIVATE_KEY", "/etc/ssl/site"),
        ("TOKEN_FILE", "run/github"),
        ("TOKENIZER", "gpt2-medium"),
        ("REPO", "git+https://example.org/a/b@v1"),
    ],
)
def test_ordinary_values_are_never_masked(name, value, monkeypatch):
    monkeypatch.setenv(name, value)
    flag = "--" + name.lower().replace("_", "-")
    node = {"env": {name: value}, "command": f"agent {flag} {value}", "mcp_arguments": [flag, value]}
    secrets, text = Secrets(node), f'{value}\n{name}={value}\n{{"{name}": "{value}"}}'
    assert (secrets.hide_in_config(node), masked(text, secrets)) == (node, text)
    assert secrets.hide_in_argument(argument := f"+controller.env.{name}={value}") == argument


@pytest.mark.parametrize("name", ["GITHUB_TOKEN", "DB_PASSWORD", "MINE"])
def test_a_plain_key_is_masked_in_texts_and_leaves_the_record_whole(name, monkeypatch):
    for word in ("solved", "turns", "true", "read"):
        monkeypatch.setenv(name, word)
        turn = Turn(
            state="", action="a", observation=f"{word}, un{word}", valid=True, progress=1, effect="read"
        )
        episode = Episode(task_id=word, ending="solved", success=True, turns=[turn])
        stored = Secrets({"api_key_env": "MINE"}).hide_in_episode(episode)
        turn.observation = turn.observation if word == "true" else f"[masked key 1], un{word}"
        assert stored == episode


def test_what_a_tool_reads_from_a_file_is_masked_by_its_name():
    text = "GITHUB_TOKEN=plainword\nDB_PASSWORD=hunter22\nSORT_KEY=created_at\npsql hunter22"
    assert masked(text) == (
        "GITHUB_TOKEN=[masked key 1]\nDB_PASSWORD=[masked key 2]\nSORT_KEY=created_at\npsql [masked key 2]"
    )


PIECES = [
    KEY,
    f"{KEY}x",
    'pa"ss/é1',
    "nothing",
    "token=",
    'password="',
    "hunter22",
    "\\",
    "\n",
    '"',
    " ",
    "x" * 190,
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=6).map("".join), min_size=1, max_size=4))
def test_masking_keeps_loops_and_can_be_repeated_and_undone(actions):
    turns = [
        Turn(state="s", action=each, observation="", valid=True, progress=0)
        for each in Random(0).choices(actions, k=8)
    ]
    episode = Episode(task_id="t", ending="failed", success=False, turns=turns)
    secrets = Secrets({"password": 'pa"ss/é1', "secret": "nothing"})
    stored = secrets.hide_in_episode(episode)
    assert (stored.loop_marks(), stored.repeat_marks()) == (episode.loop_marks(), episode.repeat_marks())
    assert all(fits(now.action, was.action) for now, was in zip(stored.turns, turns, strict=True))
    assert secrets.hide_in_episode(stored) == stored and "é1" not in msgspec.json.encode(stored).decode()


def test_the_preview_of_a_long_action_holds_no_half_of_a_key():
    whole = "x" * 179 + f" {KEY} " + "y" * 300
    turn = Turn(
        state="",
        action=f"{whole[:200]}... (hash)",
        whole_action=whole,
        observation="",
        valid=True,
        progress=0,
    )
    stored = Secrets().hide_in_episode(Episode(task_id="t", ending="failed", success=False, turns=[turn]))
    assert stored.turns[0].action == "x" * 179 + " [masked key 1] yyyyy... (hash)"
    assert (start_of(f"a {KEY}", 20), end_of(f"{KEY} z", 20)) == ("a ", " z")


def test_the_parts_of_a_record_share_their_marks():
    met, parts = set(), [f"API_KEY={RANDOM}", RANDOM, KEY]
    named, bare, other = (
        json.loads(Secrets().hide_in_part(json.dumps(each).encode(), met)) for each in parts
    )
    assert named == f"API_KEY={bare}" and RANDOM not in bare and other != bare


def test_marks_are_read_back_only_from_the_same_text():
    assert behind_marks("a [masked key 2] b [masked key 1]", "a x b y b z") == {
        "[masked key 2]": "x",
        "[masked key 1]": "y b z",
    }
    assert not fits("a [masked key 1] b", "a x c") and not fits("a[masked key 1]a", "a")
