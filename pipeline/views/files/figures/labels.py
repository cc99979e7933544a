"""Labels that stay apart: wrapped with what differs intact, and placed where no other is."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from math import cos, hypot, sin, tau
from typing import TYPE_CHECKING

from tidegauge.pipeline.views.charts import Point
from tidegauge.pipeline.views.files.figures.canvas import RULE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LABEL_COLUMNS = 48
LONGEST_LABEL = 300
NUMBER_SIZE, MARK_RADIUS, STEP = 7, 4, 4
"""In points."""


def wrapped(labels: Sequence[str], columns: int = LABEL_COLUMNS) -> list[str]:
    """A very long label loses its middle, unless two would then read alike."""
    half = LONGEST_LABEL // 2
    cut = [f"{each[:half]} … {each[-half:]}" if len(each) > LONGEST_LABEL else each for each in labels]
    # A second line holds figures, which are no way to tell two runs apart.
    names, cut_names = ({each.partition("\n")[0] for each in some} for some in (labels, cut))
    shown = cut if len(cut_names) == len(names) else labels
    return ["\n".join(textwrap.fill(line, columns) for line in each.split("\n")) for each in shown]


def lines_in(labels: Sequence[str]) -> int:
    """Of the tallest."""
    return max(label.count("\n") + 1 for label in labels)


def with_numbers(labels: Iterable[str]) -> list[str]:
    return [f"{number}  {label}" for number, label in enumerate(labels, 1)]


def number_points(axes: "Axes", points: Sequence[tuple[int, Point]]) -> None:
    """Each number takes the nearest free place, with a line to its point if that is not beside it.

    The axes must have their final size and limits.
    """
    from matplotlib.transforms import Bbox

    scale = 72 / axes.figure.dpi
    spots = scale * axes.transData.transform([(point.x, point.y) for _, point in points])
    room = Bbox(scale * axes.bbox.get_points())
    taken = [Bbox([spot, spot]).padded(MARK_RADIUS) for spot in spots]
    for (number, point), spot in zip(points, spots, strict=True):
        half = 0.33 * NUMBER_SIZE * len(str(number)) + 1, 0.55 * NUMBER_SIZE
        for shift in _shifts():
            box = Bbox([spot + shift - half, spot + shift + half])
            inside = room.contains(*box.min) and room.contains(*box.max)
            if (inside or hypot(*shift) > room.width) and not box.count_overlaps(taken):
                break
        taken.append(box)
        line = {"arrowstyle": "-", "color": RULE, "linewidth": 0.4, "shrinkA": 0, "shrinkB": 2}
        axes.annotate(
            str(number),
            (point.x, point.y),
            shift,
            textcoords="offset points",
            fontsize=NUMBER_SIZE,
            ha="center",
            va="center_baseline",
            arrowprops=line if hypot(*shift) > 3 * STEP else None,
            bbox={"facecolor": "white", "edgecolor": "none", "pad": 0},
            # The lines of farther numbers pass under the nearer ones.
            zorder=3 + 1 / hypot(*shift),
        )


def _shifts() -> Iterator[tuple[float, float]]:
    """Ring after ring around a point."""
    for ring in count(2):
        for angle in (tau * (step / (4 * ring) + 1 / 8) for step in range(4 * ring)):
            yield ring * STEP * cos(angle), ring * STEP * sin(angle)
