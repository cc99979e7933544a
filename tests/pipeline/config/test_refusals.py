"""What would otherwise be ignored in silence, or would run without end."""

import json

import pytest

LAKE = ["task=frozenlake", "task.limit=1", "max_turns=2"]


@pytest.mark.parametrize(
    ("target", "notice"),
    [("agent", "does not use `memory`"), ("Agent", "never reads scene.memory")],
)
def test_a_swept_memory_that_is_not_used_gets_a_notice(sweep, home, target, notice):
    source = "def agent(env): pass\nclass Agent:\n    def decide(self, scene): return 'up'"
    (home / "mine.py").write_text(source)
    settings = ["-m", "controller=oracle", f"controller._target_=mine.{target}", *LAKE]
    assert notice in sweep(*settings, "memory=full,none").err
    assert "memory" not in sweep(*settings, name="unswept").err


def test_a_baseline_beside_a_model_gets_no_notice(sweep, serve):
    launched = sweep("-m", *serve().settings, "controller=llm,random", "memory=full,none", *LAKE)
    assert "does not use" not in launched.err


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("controller.prompt=empty.j2", "empty.j2 is empty"),
        ("model.label=${hydra:runtime.output_dir}", "${hydra:runtime.output_dir} has no value"),
        ("repeats=100000", "over 2,000,000 episodes"),
        ("model.input_price=cheap", "model.input_price"),
    ],
)
def test_it_is_refused_before_any_call(sweep, serve, home, setting, message):
    (home / "empty.j2").write_text("\ufeff \r\n", encoding="utf-8")
    server = serve()
    launched = sweep(*server.settings, "task=frozenlake", setting)
    assert (launched.status, message in launched.err, server.requests) == (2, True, [])


def test_a_quoted_price_is_the_same_price(sweep, serve):
    server = serve()
    plain = sweep(*server.settings, *LAKE, "model.input_price=2", "model.output_price=0.5").row
    assert sweep(*server.settings, *LAKE, "model.input_price='2'", "model.output_price='$0.50'").row == plain


def test_maps_may_be_one_json_array(sweep, home):
    maps = [{"id": "m1", "map": ["SG"]}, {"id": "m2", "map": ["SFG"]}]
    (home / "maps.json").write_text(json.dumps(maps, indent=2))
    settings = ["task=frozenlake", "task.path=maps.json", "controller=oracle"]
    assert sweep(*settings).endings == ["solved"] * 2
    (home / "maps.json").write_text(json.dumps([*maps, {"id": "m3"}], indent=2))
    assert "maps.json, item 3" in sweep(*settings).err
    (home / "maps.json").write_text(json.dumps(maps).removesuffix("]") + ",]")
    assert "trailing comma" in sweep(*settings).err
