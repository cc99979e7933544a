import pytest
from planner import build_order, plan

SAMPLE = "# sample project\napp: main.o net.o\nmain.o: main.c\nnet.o: net.c  # sockets\n"


def test_a_source_change_reaches_the_goal():
    assert plan(SAMPLE, "app", ["net.c"]) == ["net.o", "app"]


def test_cycles_are_refused():
    with pytest.raises(ValueError):
        build_order({"a": ["b"], "b": ["a"]}, "a")
