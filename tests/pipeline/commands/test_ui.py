import re
import subprocess
import sys

import pytest

from tests.browser import browser  # noqa: F401
from tests.sweeps import finish, start


@pytest.mark.slow
def test_our_link_opens_mlflow_on_the_runs_and_their_curves(home, browser):  # noqa: F811
    page = browser.new_page(viewport={"width": 1600, "height": 900})
    page.set_default_timeout(90_000)
    page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
    grid = ["-m", "controller=oracle,random", "task.limit=6", "mlflow.enabled=true", "name=s"]
    launched = finish(start(*grid), "s")
    command = [sys.executable, "-m", "tidegauge", "ui", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ui:
        try:
            link = ui.stdout.readline().strip()
            page.goto(link)
            for name in ("oracle", "random"):
                page.get_by_role("link", name=name, exact=True).wait_for()
            page.goto(f"{link}&compareRunsMode=CHART")
            page.get_by_placeholder("Search metric charts").fill("success_curve$")
            plot = page.locator(".js-plotly-plot:has(.scatterlayer .trace)").first
            # MLflow hands each line to the plot twice.
            curves = set(map(tuple, plot.evaluate("plot => plot.data.map(line => [...line.y])")))
        finally:
            ui.terminate()
    assert [len(curve) for curve in curves] == [11, 11]
    rates = sorted(float(row["success_rate"]) for row in launched.rows)
    assert sorted(curve[-1] for curve in curves) == pytest.approx(rates)
