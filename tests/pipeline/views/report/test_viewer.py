"""The viewer on an imported run of long episodes, in Chromium and in Firefox.

TIDEGAUGE_VIEWER_LOGS names a folder of real SWE-bench logs, with their grader's reports, to use instead.
"""

import json
import os
import re
import subprocess
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from msgspec.structs import replace
from PIL import Image

from tests.browser import browser  # noqa: F401
from tests.pipeline.views.report.long_logs import write_logs
from tests.pipeline.views.reports import judged, report, store, walk
from tests.tabs import WIDTH, tab  # noqa: F401
from tidegauge.pipeline.cli import main
from tidegauge.pipeline.spec.question import Question
from tidegauge.pipeline.store.run_files.labels import Label, LabelSet, RunLabels
from tidegauge.pipeline.store.run_folder import RunFolder
from tidegauge.tasks.record.effects import annotate
from tidegauge.tasks.record.episode import BillLine, Grading, LogRecord, Turn, Usage

pytestmark = pytest.mark.slow

# ruff: noqa: F811


def is_telling(episode):
    grading = episode.log.grading
    failed_tests = grading and not all(grading.target_tests.values())
    return failed_tests and episode.log.patch and any(turn.error for turn in episode.turns)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """With the failed episode whose length is nearest to 60 turns, which is given a label."""
    home = tmp_path_factory.mktemp("imported")
    logs = os.environ.get("TIDEGAUGE_VIEWER_LOGS") or write_logs(home / "logs")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tidegauge.pipeline.publish.write_pictures", lambda *_: None)
        assert not main(["analyze", str(logs), "--out", str(home / "out"), "--no-mlflow"])
    folder = RunFolder(*home.glob("out/runs/*"))
    episode = min(filter(is_telling, folder.episodes()), key=lambda each: abs(len(each.turns) - 60))
    labels = LabelSet(question=Question(name="checked", text="Did it check?"), model="a-judge", judge="j")
    labels.add(episode, Label(name="checked", answer="no", quote=episode.turns[6].action[:30], turn=7))
    RunLabels(folder).save(labels)
    [result] = judged(home / "out")
    [group] = [g for g in result.profile.failures if episode.task_id in {e.task_id for e in g.episodes}]
    return SimpleNamespace(
        report=report(home / "out", [result]),
        link="#" + urlencode({"run": folder.path.name, "task": episode.task_id, "repeat": 0}),
        scores=result.scores,
        episode=episode,
        group=group,
        failed_test=next(test for test, passed in episode.log.grading.target_tests.items() if not passed),
        added=[line for line in episode.log.patch.splitlines() if re.match(r"\+(?!\+\+ )", line)],
    )


def test_the_outcome_is_on_top_of_a_line_and_a_cell_for_each_turn(tab, run):
    tab.open(run.report, run.link)
    turns = run.episode.turns
    [outcome] = tab.texts(".outcome")
    for words in ("Not solved", run.group.name, run.episode.log.exit_status, run.failed_test):
        assert words in outcome
    assert tab.texts(".label")[0].startswith("checked=no model-labelled by a-judge")
    assert tab.texts(".label q") == [turns[6].action[:30]]
    assert tab.texts(".patch .added") == [f"{line}\n" for line in run.added]
    cells = tab.value("""[...document.querySelectorAll(".timeline button")].map(cell =>
        [cell.firstChild.dataset.effect ?? null, cell.matches(".failed"), cell.matches(".loop")])""")
    marked = zip(turns, run.episode.loop_marks(), strict=True)
    assert cells == [[turn.effect, turn.failed or turn.unreadable, loop] for turn, loop in marked]
    assert len(tab.texts(".line .spent")) == len(turns)
    assert not tab.texts(".turn:not([data-turn='0']) .side")

    tab.click(".label a")
    tab.shows(".turn[open] .number", "7")
    assert turns[6].observation.strip()[:20] in tab.texts(".turn[open] .part")[-1]


def test_filters_survive_a_reload_and_right_steps_from_the_list(tab, run):
    tab.open(run.report)
    of_all = f"of {len(run.scores)} episodes"
    tab.choose("#filter-outcome", "not-solved")
    tab.shows("#matches", f"{sum(each.success is False for each in run.scores)} {of_all}")
    tab.choose("#filter-group", run.group.name)
    tab.shows("#matches", f"{len(run.group.episodes)} {of_all}")
    tab.choose("#filter-label", "checked=no")
    tab.click("#list a")
    tab.shows("#player h3", run.episode.task_id)
    last = len(run.episode.turns)
    for key, turn in (("ArrowRight", 1), ("ArrowRight", 2), ("End", last), ("ArrowLeft", last - 1)):
        tab.press(key)
        tab.shows("#position", f"Turn {turn} of {last}")
        assert tab.texts(".turn[open] .number") == [str(turn)]
        assert tab.in_view(".turn[open] > summary") and tab.in_view(".timeline [aria-current] .sign")

    tab.reload()
    tab.shows("#position", f"Turn {last - 1} of {last}")
    tab.shows("#matches", f"1 {of_all}")
    assert tab.value("document.getElementById('filter-group').value") == run.group.name


def test_the_list_and_the_open_episode_follow_each_other_and_going_back_keeps_the_filters(tab, run):
    tab.open(run.report, run.link)
    tab.shows("#player h3", run.episode.task_id)
    tab.choose("#filter-outcome", "solved")
    solved = f"{sum(each.success is True for each in run.scores)} of {len(run.scores)} episodes"
    tab.shows("#matches", solved)
    tab.until("document.querySelector('.outcome').textContent.includes('Not solved')", False)
    assert tab.texts("#list [aria-current='true'] b") == tab.texts("#player h3")

    tab.value("history.back()")
    tab.shows("#player h3", run.episode.task_id)
    tab.reload()
    tab.shows("#matches", solved)
    tab.click("#unlisted:not([hidden]) button")
    tab.shows("#list [aria-current='true'] b", run.episode.task_id)
    assert tab.in_view("#list [aria-current='true'] b")


def test_search_says_where_it_matched_and_opens_there_and_unpacks_once(tab, run):
    tab.open(run.report, "?label=checked%3Dno")
    tab.value("""void (window.unpacked = 0, window.DecompressionStream = new Proxy(DecompressionStream,
        {construct: (target, given) => (window.unpacked++, new target(...given))}))""")
    error = [turn.error for turn in run.episode.turns if turn.error][-1][:30].strip()
    in_patch = max(run.added, key=len)[1:].strip()[:40].strip()
    for text, place in ((run.failed_test, "Grader's tests"), (in_patch, "Patch"), (error, "")):
        tab.type("#filter-text", text.upper())
        tab.shows("#list mark", text)
        [where] = tab.texts("#list .match i")
        tab.click("#list a")
        turn = re.match(r"Turn (\d+)", where)
        shown = f"[data-turn='{turn[1]}'] .side mark" if turn else "#player mark"
        tab.until(f'document.querySelector("{shown}")?.textContent', text)
        assert where.startswith(place) and tab.in_view(shown)
    assert tab.value("window.unpacked") <= len(run.scores) + 3  # for all the searches, and for each opening


def test_a_link_is_copied_with_no_history_and_a_dead_one_says_so(tab, run):
    tab.open(run.report, f"{run.link}&turn=5")
    length = tab.value("history.length")
    for _ in range(2):
        tab.click("#link")
        tab.shows("#copied", "Copied.")
    assert tab.value("history.length") == length
    tab.paste("#filter-text")
    tab.until("document.getElementById('filter-text').value", f"{run.report.as_uri()}{run.link}&turn=5")

    tab.value(f"void (location.hash = '{run.link.replace('task=', 'task=no-')}')")
    tab.shows("#player h3", "No such episode")
    assert f"has no task “no-{run.episode.task_id}”" in tab.texts("#player .warnings")[0]


def test_the_grid_and_the_open_episode_print(tab, run, tmp_path):
    said = next(n for n, turn in enumerate(run.episode.turns, 1) if turn.said)
    tab.open(run.report, f"{run.link}&turn={said}")
    outcomes = tab.value("[...document.querySelectorAll('#grids .cell')].map(cell => cell.classList[1])")
    assert (len(outcomes), outcomes[0]) == (len(run.scores), "unsolved")

    pages = tab.printed(tmp_path / "report.pdf").split("\f")
    episode = "".join(pages).rpartition("Submitted patch")[2]
    numbers = re.findall(
        r"^\W*(\d+) +(?:[A-Z·…] +)?(?:read|search|edit|run|test|other|finish)\b", episode, re.M
    )
    assert [*map(int, numbers)] == [n for n, turn in enumerate(run.episode.turns, 1) if turn.effect]
    assert "".join(run.added[-1].split()) in "".join(episode.split())
    assert episode.count("The agent said") == 1

    for title, last_row in (
        ("Where the turns went", "finish"),
        ("What fills the prompts", "once for every call"),
    ):
        [table] = [page.partition(title)[2] for page in pages if re.search(rf"{title} +Of the", page)]
        assert last_row in table

    page = str(next(n for n, text in enumerate(pages, 1) if "Task by task" in text))
    only = ["-f", page, "-l", str(int(page) + 1), "-r", "72"]
    subprocess.run(["pdftoppm", *only, tmp_path / "report.pdf", tmp_path / "page"], check=True)
    pixels = [each for path in tmp_path.glob("page*") for each in Image.open(path).getcolors(1 << 24)]
    green = sum(count for count, colour in pixels if colour == (0x00, 0x9E, 0x73))
    assert green > 15 * outcomes.count("solved")


LONG_IDS = [
    f"a_benchmark_of_many_words-{part}-with_a_long_middle_that_says_nothing-{n}-and_the_same_long_ending"
    for part in ("train", "test")
    for n in range(2)
]


@pytest.fixture(scope="module")
def rarities(tmp_path_factory):
    """What the imported run lacks."""
    sweep = tmp_path_factory.mktemp("rarities")
    Image.new("RGB", (1920, 1080), "teal").save(sweep / "screen.png")

    def episode(task, *turns, **fields):
        usual = {"valid": True, "progress": None}
        made = [Turn(state=str(n), **usual | turn) for n, turn in enumerate(turns)]
        return walk(task, "", turns=made, **fields)

    patch = "--- a/q.sql\n+++ b/q.sql\n@@ -1,2 +1,2 @@\n--- old comment\n+++ new\n select 1\n"
    mixed = episode(
        "mixed",
        {"action": "cat table.txt", "observation": "   0  1  2\n0  G  H  P\n1  H  .  G\n"},
        {"action": "Which one?", "kind": "reply", "observation": "The second."},
        {"action": "pytest -q", "observation": "\x1b[31mFAILED\x1b[0m test_x", "image": 0},
        {"action": "ls -l", "observation": "a.py\n\nStop.\nNow.", "user_lines": 2},
        images=[(sweep / "screen.png").as_uri()],
        log=LogRecord(system_prompt="Be brief.", patch=patch),
    )
    annotate(mixed)
    twins = [
        episode(
            "twins", {"action": "a", "observation": "same"}, {"action": "b", "observation": end}, repeat=n
        )
        for n, end in enumerate(["yes", "no"])
    ]
    store(sweep, "m", [mixed, *twins, walk("long", "r" * 2000), *(walk(task, "r") for task in LONG_IDS)])
    return report(sweep)


def test_people_tools_tables_diffs_and_screenshots_are_told_apart(tab, rarities):
    tab.open(rarities, "#run=run0&task=mixed&turn=1")
    assert tab.texts(".timeline .sign") == ["R", "M", "T", "S"]
    assert tab.texts(".patch .file") == ["--- a/q.sql\n", "+++ b/q.sql\n"]
    assert tab.texts(".patch .removed") == ["--- old comment\n"]
    assert "0  G  H  P" in tab.texts(".turn[open] pre")[-1] and not tab.texts(".board")
    assert tab.texts(".line .from-user") == ["User: The second.", "User: Stop. Now."]
    for text, where in (("be brief", "System prompt"), ("failed test_x", "Turn 3, result")):
        tab.type("#filter-text", text)
        tab.shows("#list .match i", where)
        tab.click("#list a")
        tab.until(
            "document.querySelector('.side details[open] mark, .side pre mark')?.textContent.toLowerCase()",
            text,
        )
    tab.until("document.querySelector('.turn img').naturalWidth", 960)


def test_repeats_part_where_their_results_differ_and_long_ids_keep_what_differs(tab, rarities):
    tab.open(rarities, "#run=run0&task=twins&repeat=0&beside=run0&beside_repeat=1")
    assert tab.texts("#parting") == ["They part at turn 2: the results differ"]
    assert tab.texts(".outcome h4") == ["m, repeat 0", "m, repeat 1"]
    assert tab.texts(".turn[open] .part:last-child pre") == ["yes", "no"]
    shown = [text for text in tab.texts("#list b") if text.startswith("a_")]
    assert len(set(shown)) == len(LONG_IDS) and max(map(len, shown)) <= 40


def test_a_long_episode_builds_one_turn_and_its_timeline_follows(tab, rarities):
    tab.open(rarities, "#run=run0&task=long&turn=1500")
    tab.press("ArrowRight")
    tab.shows("#position", "Turn 1501 of 2000")
    assert len(tab.texts(".side")) == 2
    assert tab.in_view(".timeline [aria-current] .sign") and tab.in_view(".turn[open] > summary")


@pytest.fixture(scope="module")
def spenders(tmp_path_factory):
    """Episodes under one system prompt. The first runs out of money after reads, edits and failures."""
    sweep = tmp_path_factory.mktemp("spenders")
    edit = {"file_path": "a.py", "old_string": "keep\nold", "new_string": "keep\nnew"}
    patch = {"type": "patch", "path": "b.py", "search": "x = 1", "replace": "x = 2"}
    codex = "*** Begin Patch\n*** Update File: c.py\n@@\n-no\n+yes\n*** End Patch"
    steps = [
        ("cat a.py", "keep\nold", True),
        ("cat a.py", "keep\nold", True),
        (f"Edit({json.dumps(edit)})", "Updated.", True),
        (json.dumps(patch), "That text is not in b.py.\nRead it first.", False),
        (f"apply_patch({codex})", "Done.", True),
        ("./build", "<returncode>2</returncode>\n<output>\nlinking\nsymbol f is missing\n</output>", False),
        ("./check", "<returncode>3</returncode>\n<output>\n</output>", False),
        ("./wait", "Done.", True),
        *[("python a.py", "A syntax error.\n" * 60, True)] * 4,
    ]
    turns = [
        Turn(
            state=str(min(n, 8)),
            action=a,
            observation=o,
            valid=valid,
            progress=None,
            usage=Usage(1, 9, 1, 0.25),
        )
        for n, (a, o, valid) in enumerate(steps)
    ]
    log = LogRecord(system_prompt="An edit with a syntax error is refused.", exit_status="exit_cost")
    usage = Usage(12, 108, 12, 3.0)
    bill, checks = [BillLine(day="", model="m", usage=usage)], Grading(target_tests={"says 10": False})
    own = replace(log, bill=bill, grading=checks)
    spender = walk("spender", "", turns=turns, ending="max_cost", log=own, usage=usage, opening="Add it up.")
    annotate(spender)
    turns[3].kind = "patch"
    others = [walk(f"t{n}", "r", n % 2 == 0, log=log, usage=Usage(1, 9, 1, 0.1)) for n in range(149)]
    store(sweep, "m", [spender, *others], horizon=12)
    return report(sweep)


def test_the_ending_and_the_controls_stay_in_view_and_turns_say_what_happened(tab, spenders):
    tab.open(spenders)
    tab.click("#failures a[href*='spender'][href*='turn=12']")
    tab.shows("#position", "Turn 12 of 12")
    assert tab.texts(".end")[0].startswith("Out of money after 12 turns and $3.00. Exit status: exit_cost.")
    assert all(map(tab.in_view, (".end p", "#player h3", "#player > * > .ending", ".turn[open] > summary")))
    assert tab.texts("#player h3") == tab.texts("#list [aria-current='true'] b") == ["Add it up."]
    assert tab.texts(".checks li") == ["not met It tells the customer “10”"]
    assert tab.texts(".line .bad") == [
        "✕ That text is not in b.py.",
        "✕ symbol f is missing",
        "✕ exit code 3, with no output",
    ]

    tab.press("Home")
    tab.shows("#position", "Turn 1 of 12")
    tab.value("scrollBy(0, -250)")
    tab.until_painted()
    box = tab.value("document.querySelector('.stepper button + button').getBoundingClientRect().toJSON()")
    for turn, changes in enumerate([[], ["-old", "+new"], ["-x = 1", "+x = 2"], ["-no", "+yes"], [], []], 2):
        tab.click_at(box["x"] + 5, box["y"] + 5)
        tab.shows("#position", f"Turn {turn} of 12")
        assert tab.texts(".turn[open] :is(.added, .removed)") == [f"{line}\n" for line in changes]
        assert tab.in_view(".turn[open] > summary")

    assert tab.texts("[data-turn='2'] .line .tag") == ["same as turn 1"]
    tab.click(".timeline [data-turn='2']")
    tab.click(".reread a")
    tab.shows("#position", "Turn 1 of 12")


def test_shared_text_is_searched_only_on_request_and_the_horizon_survives_a_reload(tab, spenders):
    tab.open(spenders)
    tab.type("#filter-text", "syntax error")
    tab.shows("#matches", "1 of 150 episodes")
    tab.shows("#shared-count", " (149 more)")
    tab.click("#filter-shared")
    tab.shows("#matches", "150 of 150 episodes")

    slider = "document.querySelector('.slider input')"
    tab.value(f"scrollBy(0, {slider}.getBoundingClientRect().top - 5)")
    assert not tab.in_view(".slider input")
    tab.value(f"{slider}.focus()")
    assert tab.in_view(".slider input")
    tab.press("ArrowLeft")
    tab.reload()
    tab.shows(".slider output", "11 turns")
    tab.shows("#matches", "150 of 150 episodes")


def test_nothing_is_cut_off_on_a_phone(tab, spenders):
    tab.resize(360)
    try:
        tab.open(spenders, "#run=run0&task=spender")
        for selector, number in ((".grid .cell", 150), (".loops td", 4), (".spent", 12)):
            edges = tab.value(
                f"[...document.querySelectorAll('{selector}')].map(e => e.getClientRects()[0]?.right)"
            )
            assert len(edges) == number and 0 < min(edges) <= max(edges) <= tab.value("innerWidth")
        assert tab.value("[...document.querySelectorAll('#failures .sideways')].every(each => each.hidden)")
    finally:
        tab.resize(WIDTH)
