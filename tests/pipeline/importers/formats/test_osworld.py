import json
import sys

import pytest
from PIL import Image, ImageDraw, ImageFont

from tests.sweeps import SHARED
from tidegauge.pipeline import importers
from tidegauge.pipeline.analysis.metrics.table import score
from tidegauge.pipeline.importers.contract import Options, Unreadable
from tidegauge.pipeline.importers.convert import to_episode
from tidegauge.pipeline.importers.formats import osworld
from tidegauge.pipeline.importers.logfile import LogFile
from tidegauge.tasks.common.errors import UserError

SAMPLES = SHARED / "logs/osworld"
CLICK = "pyautogui.click(5, 5)"


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / "model/chrome/task").mkdir(parents=True)
    return path


@pytest.fixture
def gui():
    pytest.importorskip("skimage", reason="needs the gui extra")


def read(folder, lines=None, **options):
    if lines is not None:
        (folder / "traj.jsonl").write_text("\n".join(map(json.dumps, lines)))
    log = LogFile(folder / "traj.jsonl", folder)
    assert osworld.recognises(log, Options())
    (episode,) = osworld.read(log, Options(**options))
    return episode


def steps(*actions, suffix="png"):
    return [
        {"step_num": n, "action": action, "done": False, "screenshot_file": f"step_{n}.{suffix}"}
        for n, action in enumerate(actions, 1)
    ]


def screen(size=(800, 600), clock="09:59", pointer=(300, 300), text="", caret=False, dialog=False):
    width, height = size
    image, font = Image.new("RGB", size, "#5b2750"), ImageFont.load_default(15)
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, width, 26), "black")
    draw.text((width // 2, 5), f"Feb 26 {clock}", "white", font)
    draw.rectangle((60, 80, width - 60, height - 60), "#eeeeee")
    draw.rectangle((100, 120, 500, 150), "white", "grey")
    draw.text((108, 126), text, "black", font)
    if caret:
        draw.line((104, 124, 104, 146), "black")
    if dialog:
        draw.rectangle((200, 180, 420, 280), "white", "grey")
        draw.text((220, 200), "Save changes?", "black", font)
    x, y = pointer
    draw.polygon([(x, y), (x, y + 19), (x + 5, y + 14), (x + 13, y + 14)], "black", "white")
    return image


@pytest.mark.parametrize(
    ("size", "suffix"), [((1920, 1080), "png"), ((1920, 1080), "jpg"), ((640, 480), "jpg")]
)
@pytest.mark.parametrize(
    ("change", "alike"),
    [
        ({"clock": "10:00", "pointer": (450, 380), "caret": True}, True),
        ({"pointer": (304, 303)}, True),
        ({"dialog": True}, False),
        ({"text": "cat", "clock": "10:00"}, False),
        ({"text": "ok"}, False),
    ],
)
def test_screens_are_one_state_despite_clock_and_cursor_only(gui, folder, size, suffix, change, alike):
    screen(size).save(folder / f"step_1.{suffix}")
    screen(size, **change).save(folder / f"step_2.{suffix}")
    first, second = read(folder, steps(CLICK, CLICK, suffix=suffix)).moves
    assert (first.observation == second.observation) is alike


def test_typing_letter_by_letter_is_no_loop_but_clicking_in_vain_is(gui, folder):
    for n in range(9):
        screen(text="H" * min(n, 4), clock=f"10:0{n}").save(folder / f"step_{n}.png")
    clicks = [CLICK, f"{CLICK}  # again", "import time\npyautogui.click(5,5); time.sleep(2)", CLICK]
    episode = to_episode(read(folder, steps(*["pyautogui.write('H')"] * 4, *clicks)), 0)
    assert score(episode).loop_turns_by_kind == {"type": 0, "click": 3}


def test_the_threshold_sets_how_much_a_spot_must_change(gui, folder):
    screen().save(folder / "step_1.png")
    screen(text="cat").save(folder / "step_2.png")
    first, second = read(folder, steps(CLICK, CLICK), screen_threshold=0.9).moves
    assert first.observation == second.observation


def test_pictures_that_are_missing_or_outside_the_folder_fake_no_loop(folder):
    screen().save(folder / "../outside.png")
    lines = [line | {"screenshot_file": "../outside.png"} for line in steps(*[CLICK] * 4)]
    assert not any(to_episode(read(folder, lines + steps(*[CLICK] * 4)), 0).repeat_marks())


def test_a_damaged_or_huge_picture_is_named(gui, folder):
    (folder / "step_1.png").write_text("no picture")
    with pytest.raises(Unreadable, match=r"step_1\.png.*no whole PNG"):
        read(folder, steps(CLICK))
    Image.new("1", (7000, 7000)).save(folder / "step_1.png")
    with pytest.raises(Unreadable, match="over 40,000,000 pixels"):
        read(folder)


def test_pictures_need_the_extra(folder, monkeypatch):
    monkeypatch.delattr(importers, "screens", raising=False)
    monkeypatch.setitem(sys.modules, "tidegauge.pipeline.importers.screenshots.similarity", None)
    assert len(read(folder, steps(CLICK)).moves) == 1
    screen().save(folder / "step_1.png")
    with pytest.raises(UserError, match="'gui' extra"):
        read(folder)


@pytest.mark.parametrize(
    ("written", "action", "kind"),
    [
        ('pyautogui.write("a) # b")  # type', "pyautogui.write('a) # b')", "type"),
        (
            "pyautogui.moveTo(1,2)\npyautogui.doubleClick()",
            "pyautogui.moveTo(1, 2)\npyautogui.doubleClick()",
            "click",
        ),
        ("pyautogui.rightClick(", "pyautogui.rightClick(", "click"),
        ({"action_type": "RIGHT_CLICK", "id": 7}, '{"action_type": "RIGHT_CLICK"}', "click"),
        ("time.sleep(3)", "WAIT", "wait"),
        ("DONE", "DONE", "finish"),
        ("FAIL", "FAIL", "give_up"),
    ],
)
def test_an_action_has_one_spelling_and_a_kind(folder, written, action, kind):
    (move,) = read(folder, steps(written)).moves
    assert (move.action, move.kind) == (action, kind)


@pytest.mark.parametrize(
    ("name", "content", "last", "ending"),
    [
        ("result.txt", "1.0\n", "DONE", "solved"),
        ("result.txt", "0.6", "DONE", "finished"),
        ("result.txt", "0", CLICK, "max_turns"),
        ("../../all_result.json", '{"chrome": {"task": 1}}', "FAIL", "solved"),
        ("../../all_result.json", "{'chrome': {'task': 0.0}}", "FAIL", "gave_up"),
        ("../../all_result.json", '{"chrome": {"other": 1}}', "DONE", "unknown"),
    ],
)
def test_the_verdict_lies_beside_the_log(folder, name, content, last, ending):
    (folder / name).write_text(content)
    assert to_episode(read(folder, steps(last)), 0).ending == ending


def test_the_first_line_of_windows_agent_arena_is_no_action(folder):
    lines = [{"step_num": 0, "action": action, "screenshot": "s.png"} for action in (None, CLICK, CLICK)]
    assert len(read(folder, lines).moves) == 2


@pytest.mark.skipif(not SAMPLES.exists(), reason="the sample logs are absent")
def test_real_folders(gui):
    broken, whole = (read(log.parent) for log in sorted(SAMPLES.rglob("traj.jsonl")))
    assert (broken.moves, broken.stop, broken.success) == ([], "error", None)
    assert (len(whole.moves), whole.stop, whole.success) == (9, "finished", None)
    # Every screen differs, the seventh from the sixth by little more than a radio button.
    assert [move.observation for move in whole.moves] == [f"screen {n}" for n in range(2, 11)]
