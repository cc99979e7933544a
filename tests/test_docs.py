import inspect
import os
import re
import subprocess
import sys

import tidegauge
from tests.sweeps import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
SOURCES = [
    path
    for folder in ("conf", "controllers", "pipeline", "tasks", "examples", "benchmarks")
    for path in (ROOT / folder).rglob("*")
    if path.suffix in (".py", ".yaml", ".j2", ".js")
] + [ROOT / "tidegauge/__init__.py"]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def exists(folder, link):
    name, _, anchor = link.partition("#")
    target = folder / name
    if not (anchor and target.is_file()):
        return target.exists()
    headings = re.findall(r"(?m)^#+ (.*)", prose(target))
    return anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_link_leads_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)(.*?)\)", prose(page))]
    assert links
    assert [
        (page.name, link)
        for page, link in links
        if not exists(page.parent, page.name + link if link.startswith("#") else link)
    ] == []


def test_every_page_that_the_source_names_exists():
    named = {link for path in SOURCES for link in re.findall(r"docs/[\w/-]+\.md[#\w-]*", path.read_text())}
    assert named
    assert [link for link in named if not exists(ROOT, link)] == []


def test_the_generated_pages_are_current(tmp_path):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    subprocess.run(
        [sys.executable, ROOT / "docs/generate.py", "."], cwd=tmp_path, env=environment, check=True
    )
    for name in ("commands.md", "settings.md"):
        # By words, since versions of Python break a usage line in different places.
        committed, fresh = ((each / name).read_text().split() for each in (ROOT / "docs/reference", tmp_path))
        assert committed == fresh, "Run `make docs`."
    assert re.search(r"(?s)## run\n.*## compare\n.*--gate", (tmp_path / "commands.md").read_text())


def test_the_api_page_has_every_public_name_and_every_field_that_users_fill_in():
    page = (ROOT / "docs/reference/api.md").read_text()
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", page))))
    records = tidegauge.Step, tidegauge.Task, tidegauge.Tool, tidegauge.ToolCall, tidegauge.CustomMetric
    fields = (name for record in records for name in inspect.signature(record).parameters)
    assert {*tidegauge.__all__, *fields} - documented == set()
