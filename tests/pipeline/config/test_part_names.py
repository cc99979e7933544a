import sys
from types import ModuleType

from tidegauge.controllers.memory.plain import WindowMemory
from tidegauge.pipeline.config.identity import defining_settings


def test_a_part_of_ours_is_the_same_wherever_its_class_lives(monkeypatch):
    elsewhere = ModuleType("tidegauge.controllers.elsewhere")
    elsewhere.WindowMemory = WindowMemory
    monkeypatch.setitem(sys.modules, elsewhere.__name__, elsewhere)
    for module in (WindowMemory.__module__, elsewhere.__name__):
        assert defining_settings({"_target_": f"{module}.WindowMemory", "window": 3}) == {
            "_target_": "tidegauge.controllers.memory.WindowMemory",
            "window": 3,
        }
