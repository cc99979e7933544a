import dataclasses
import html
import re

import pytest

from tests.browser import browser, visit  # noqa: F401
from tests.pipeline.views.reports import judged, report, solving, store, walk
from tests.server import Server
from tidegauge.pipeline.analysis.behaviour.examples import Example
from tidegauge.pipeline.analysis.diagnosis.finding import Finding
from tidegauge.pipeline.analysis.metrics.summary import summarize
from tidegauge.pipeline.analysis.metrics.table import score
from tidegauge.pipeline.cli import main
from tidegauge.pipeline.store.run_folder import RunFolder
from tidegauge.pipeline.views.report import sample
from tidegauge.tasks.record.episode import Call, Episode, Note, Reply, TestResult, Turn

pytestmark = pytest.mark.slow

# ruff: noqa: F811
expect = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed").expect

NASTY = (
    '</script><!--<script>alert(1)</script><img src=x onerror=alert(2)> **b** "$x$" &amp; 冰湖\x1b[31m\u202e'
)
NASTY_SHOWN = NASTY.replace("\x1b", r"\x1b").replace("\u202e", r"\u202e")


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    sweep = tmp_path_factory.mktemp("lines")
    store(sweep, "slow", [walk("a", "rrlrlr"), walk("b", "rrrrrrr", True), walk("c", "r", None)], horizon=8)
    repeats = [walk("a", "rrr", True), walk("a", "x", repeat=1), walk("b", "r", True), walk("c", "rr", True)]
    store(sweep, "quick", [*repeats, walk("d", "l", opening="A needle.")], horizon=8)
    store(sweep, "tie", [walk("a", "rrrrrrrr", True)], horizon=8)
    store(sweep, "unjudged", [walk("a", "r", None, ending="unknown")], horizon=8)
    report(sweep)
    return sweep


def launch(folder, *arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tidegauge.pipeline.publish.write_pictures", lambda *_: None)
        assert not main(
            ["run", *arguments, f"output_dir={folder}", "name=s", "n_jobs=1", "mlflow.enabled=false"]
        )
    return report(folder / "s")


def test_the_table_sorts_both_ways_with_the_unknown_last(visit, lines):
    table = visit(lines / "report.html").locator("#results")
    for order in (["quick", "slow", "tie", "unjudged"], ["tie", "slow", "quick", "unjudged"]):
        table.get_by_role("button", name="AUV").press("Enter")
        assert table.locator("tbody th").all_inner_texts() == order
    expect(table.locator("[aria-sort=ascending]")).to_have_text("AUV")


def test_the_sliders_auv_is_pythons_at_every_horizon(visit, lines):
    page = visit(lines / "report.html")
    scores = {f"run{n}": [*map(score, RunFolder(lines / f"runs/run{n}").episodes())] for n in range(3)}
    for horizon in range(1, 9):
        page.get_by_role("slider").fill(str(horizon))
        rows = page.locator(".ranking tbody tr").evaluate_all(
            "rows => rows.map(row => ({...row.dataset, text: row.cells[1].textContent}))"
        )
        assert len(rows) == 3
        for row in rows:
            auv, low, high = map(summarize(scores[row["key"]], horizon).get, ("auv", "auv_low", "auv_high"))
            assert [float(row[name]) for name in ("auv", "low", "high")] == pytest.approx([auv, low, high])
            assert row["text"] == f"{auv:.3f} [{low:.3f}, {high:.3f}]"


def test_a_loop_leads_to_its_episode_and_two_open_where_they_part(visit, lines):
    page = visit(lines / "report.html")
    page.locator("#loops a").first.click()
    expect(page.locator("#position")).to_have_text("Turn 4 of 6")
    expect(page.locator(".turn:has(.line .loop) .number")).to_have_text(["4", "5"])
    page.select_option("#beside", label="quick, repeat 0: Solved")
    expect(page.locator("#position")).to_have_text("Turn 3 of 6")
    page.get_by_role("button", name="Next").click()

    again = visit(lines / "report.html", "#" + page.url.partition("#")[2])
    expect(again.locator(".turn[open] .side")).to_contain_text(["Loop turn", "ended after 3 turns"])


def test_the_keyboard_goes_from_the_grid_through_an_episode_on_a_narrow_dark_screen(visit, lines):
    page = visit(lines / "report.html", viewport={"width": 360, "height": 700}, color_scheme="dark")
    page.locator(".grid a[tabindex='0']").focus()
    for key in ("ArrowRight", "ArrowDown", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#player")).to_be_focused()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#position")).to_have_text("Turn 1 of 7")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_it_works_in_a_sandboxed_frame(visit, lines, tmp_path):
    source = html.escape((lines / "report.html").read_text())
    host = tmp_path / "host.html"
    host.write_text(
        f'<meta charset=utf-8><iframe sandbox=allow-scripts width=900 srcdoc="{source}"></iframe>'
    )
    frame = visit(host).frame_locator("iframe")
    frame.locator("#loops a").first.press("Enter")
    expect(frame.locator("#position")).to_have_text("Turn 4 of 6")
    frame.get_by_role("button", name="Next").press("Enter")
    expect(frame.locator("#link")).to_have_attribute("href", re.compile("turn=5$"))


def test_untrusted_text_stays_text(visit, tmp_path):
    call = Call(key="k", added=["user o0"], prompt_chars=1, reply=Reply(NASTY))
    turn = Turn(
        state="s",
        action=NASTY,
        observation=NASTY,
        valid=True,
        progress=0,
        calls=[call],
        notes=[Note(NASTY, NASTY)],
        tests=[TestResult(NASTY, "failed", NASTY)],
        diff=f"--- a\n+++ b\n@@ -1 +1 @@\n-old\n+{NASTY}\n",
    )
    episode = Episode(
        task_id=NASTY, task_kind=NASTY, ending="failed", success=False, opening=NASTY, turns=[turn] * 2
    )
    store(
        tmp_path,
        NASTY,
        [episode, walk("__proto__", "r", True, task_kind="plain")],
        task=NASTY,
        exploratory=True,
    )
    store(tmp_path, "other", [episode], task=NASTY)
    first, second = judged(tmp_path)
    diagnosis = [Finding(NASTY, NASTY, [Example(NASTY, 0, 1)], NASTY, NASTY)]
    first = dataclasses.replace(first, diagnose=lambda: diagnosis, warnings=[NASTY])
    page = visit(report(tmp_path, [first, second]))

    page.locator("#diagnosis a").first.click()
    expect(page.locator("#player")).to_be_focused()
    expect(page.locator("#player h3")).to_have_text(NASTY_SHOWN)
    page.get_by_text("The whole prompt").click()
    expect(page.locator(".message pre")).to_have_text(NASTY_SHOWN)
    uncoloured = NASTY_SHOWN.replace(r"\x1b[31m", "")
    assert page.locator(".turn[open] .part pre:not(.diff)").all_text_contents().count(uncoloured) == 5
    assert page.locator(".turn .diff .added").text_content() == f"+{uncoloured}\n"
    page.fill("#filter-text", "<img src=x")
    expect(page.locator("#list mark")).to_have_text(["<img src=x"] * 2)
    expect(page.locator("#results tbody th").first).to_have_text(NASTY_SHOWN)
    expect(page.locator(".warnings").first).to_contain_text(NASTY_SHOWN)
    expect(page.locator("#results")).to_contain_text("\N{DAGGER}")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 3)
    assert not re.search("[\x1b\u202e]", page.locator("main").text_content())


def test_an_episode_that_was_left_out_says_how_to_print_it(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "MOST_JSON_BYTES", 1000)
    store(tmp_path, "m", [*solving(0, of=9), walk("it's big", "r", opening="x" * 1000)])
    page = visit(report(tmp_path), "#run=run0&task=it's+big")
    expect(page.locator("#left-out")).to_contain_text(re.compile(r"holds \d of the\s+10 episodes"))
    expect(page.locator("#player pre")).to_have_text("tidegauge show runs/run0 'it'\\''s big'")


def test_images_that_were_left_out_are_counted(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "MOST_URL_BYTES", 0)
    store(tmp_path, "m", [walk("t", "r", opening="Look.", opening_image=0, images=["data:,"])])
    page = visit(report(tmp_path))
    expect(page.locator("#images-left-out")).to_contain_text("leaves out 1 of")
    expect(page.locator(".side")).to_contain_text("This image was left out")


def test_the_prompt_shown_is_the_one_that_the_server_got(visit, tmp_path):
    server = Server()
    try:
        settings = ["task=frozenlake", "task.limit=1", "max_turns=4", "memory=window", "memory.window=2"]
        page = visit(launch(tmp_path, *settings, "task.termination=self", *server.settings))
    finally:
        server.close()
    page.get_by_text("System prompt", exact=True).click()
    expect(page.locator(".side details pre")).to_have_text(server.requests[0]["messages"][0]["content"])
    page.locator(".timeline button").last.click()
    page.get_by_text("The whole prompt").click()
    sent = server.requests[-1]["messages"]
    expect(page.locator(".message b")).to_have_text([message["role"] for message in sent])
    assert page.locator(".message pre").all_text_contents() == [message["content"] for message in sent]
    expect(page.locator(".turn[open] .lake .player")).to_have_count(1)


def test_a_sudoku_board_is_drawn_with_the_new_digit_marked(visit, tmp_path):
    page = visit(launch(tmp_path, "task=sudoku", "task.limit=1", "controller=oracle"))
    [episode] = RunFolder(*tmp_path.glob("s/runs/*")).episodes()
    page.locator("[data-turn='1'] > summary").click()
    expect(page.locator(".sudoku .changed")).to_have_text(episode.turns[0].action.split()[-1])
    cells = page.locator(".sudoku").first.locator("span").all_text_contents()
    rows = [line[1:] for line in episode.opening.splitlines() if "|" in line]
    assert [cell or "." for cell in cells] == re.findall(r"[\d.]", "".join(rows))
