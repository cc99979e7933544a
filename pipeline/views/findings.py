"""The findings under the table, and the table of effects that they rest on."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from tidegauge.pipeline.analysis.verdicts.findings import Effect, Findings
from tidegauge.pipeline.analysis.verdicts.wording import NOUNS
from tidegauge.pipeline.views.results_csv import write_csv
from tidegauge.pipeline.views.terminal import say
from tidegauge.pipeline.views.text import plain

MOST_CLAIMS = 10
_FIGURES = ("a", "b", "difference", "low", "high", "worst", "best", "verdict", "tasks", "unknown")


def print_findings(found: Findings) -> None:
    if found.claims:
        say("\nFindings", "bold", stderr=False)
    for claim in found.claims[:MOST_CLAIMS]:
        say(plain(f"- {claim.headline}"), "bold yellow" if claim.alarm else "bold", stderr=False)
        for detail in claim.details:
            say(plain(f"  {detail}"), stderr=False)
    if rest := len(found.claims[MOST_CLAIMS:]):
        say(f"The report has {rest} more.", stderr=False)
    if found.method:
        say(found.method, "dim", stderr=False)


def write_effects(path: Path, effects: Sequence[Effect]) -> None:
    header = ("key", "baseline", "value", "task_set", "others", "pairs", "metric", *_FIGURES, "exploratory")
    rows = [
        (
            *(
                factor.key,
                factor.baseline,
                factor.value,
                scope.task_set,
                scope.others,
                len(scope.matches),
                name,
            ),
            *map(asdict(found).get, _FIGURES),
            contrast.exploratory,
        )
        for factor, scope, contrast in effects
        for name in NOUNS
        if (found := contrast.difference(name))
    ]
    if rows:
        write_csv(path, header, rows)
    else:
        path.unlink(missing_ok=True)
