import pytest
from planner import build_order, plan
from rules import parse_rules

SAMPLE = "# sample project\napp: main.o net.o\nmain.o: main.c\nnet.o: net.c  # sockets\n"


def test_a_source_change_reaches_the_goal():
    assert plan(SAMPLE, "app", ["net.c"]) == ["net.o", "app"]


def test_cycles_are_refused():
    with pytest.raises(ValueError):
        build_order({"a": ["b"], "b": ["a"]}, "a")


def test_comments_are_ignored():
    assert parse_rules("# note: old\na: b # c") == {"a": ["b"]}


def test_nothing_changed():
    assert plan(SAMPLE, "app", []) == []


def test_a_shared_input_is_built_once():
    assert plan("a: b c\nb: d\nc: d\nd: s", "a", ["s"]) == ["d", "b", "c", "a"]


def test_a_target_on_several_lines():
    assert plan(SAMPLE + "net.o: net.h", "app", ["net.c"]) == ["net.o", "app"]
    assert parse_rules("a: b\na: c") == {"a": ["b", "c"]}
