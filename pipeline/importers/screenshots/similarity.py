"""Which screenshots show one state.

A hash of the whole picture cannot tell a typed word from a clock: both are a few hundred pixels.
So structural similarity (SSIM; Wang et al. 2004) finds the spots that changed, and two screens are alike when
each spot is a clock, a caret or the pointer.
"""

# mypy: disable-error-code="no-untyped-call"

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from skimage.measure import block_reduce, label, regionprops
from skimage.metrics import structural_similarity

from tidegauge.pipeline.importers.contract import Log, Unreadable

Pixels = NDArray[np.uint8]

THRESHOLD = 0.15
"""A pixel has changed where the dissimilarity around it, (1 - SSIM) / 2, is over this."""
MAX_PIXELS = 40_000_000
REMEMBERED = 50

_NOISE = 24  # grey levels that JPEG may add
_MUCH = 16_000  # more pixels than a clock and a pointer can cover
_CELL = 8  # changes this close together, such as letters, are one spot
_CLOCK_WIDTH = 200


class _Spot(NamedTuple):
    top: int
    height: int
    width: int
    overwritten: bool
    """Both screens have marks there."""

    @property
    def is_caret(self) -> bool:
        return self.width <= 2 and self.height <= 48

    @property
    def is_pointer(self) -> bool:
        return 10 <= self.height <= 48 and self.width <= 1.25 * self.height

    def is_clock(self, screen_height: int) -> bool:
        middle, bar = self.top + self.height / 2, max(32, 0.045 * screen_height)
        return self.overwritten and self.height <= 48 and min(middle, screen_height - middle) <= bar


class Screens:
    """Numbers the states of one episode."""

    def __init__(self, threshold: float | None = None) -> None:
        self._threshold = THRESHOLD if threshold is None else threshold
        self._recent: dict[int, Pixels] = {}
        self._count = 0

    def state(self, picture: Log, *, typed: bool = False) -> int:
        """`typed` says that the action before the picture wrote text."""
        screen = _load(picture)
        alike = (n for n, known in reversed(self._recent.items()) if self._alike(known, screen, typed))
        number = next(alike, self._count)
        self._count += number == self._count
        # A state keeps its first picture, so that small changes add up to a new state.
        self._recent[number] = self._recent.pop(number, screen)
        if len(self._recent) > REMEMBERED:
            del self._recent[next(iter(self._recent))]
        return number

    def _alike(self, a: Pixels, b: Pixels, typed: bool) -> bool:
        if a.shape != b.shape or 25 * np.count_nonzero(_moved(a[::5, ::5], b[::5, ::5])) > _MUCH:
            return False
        clock = pointers = carets = 0
        for spot in _spots(a, b, self._threshold):
            if spot.is_clock(len(a)):
                clock += spot.width
            elif spot.is_caret:
                carets += 1
            elif spot.is_pointer:
                pointers += 1
            else:
                return False
            if clock > _CLOCK_WIDTH or pointers > 2 or carets > 2:
                return False
        # A pointer that moves leaves two spots. After typing, a lone one is a letter.
        return not (typed and pointers == 1)


def _load(picture: Log) -> Pixels:
    try:
        with picture.open() as file, warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            image = Image.open(file, formats=["PNG", "JPEG", "WEBP", "GIF"])
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            # Dense displays draw the pointer and the clock at twice the size, or more.
            return np.asarray(image.convert("L").reduce(-(-max(image.size) // 2560)))
    except Image.DecompressionBombError as error:
        raise Unreadable(f"the picture {picture.name!r} has over {MAX_PIXELS:,} pixels.") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise Unreadable(
            f"the picture {picture.name!r} is no whole PNG, JPEG, WebP or GIF. Replace or remove it."
        ) from error


def _moved(a: Pixels, b: Pixels) -> NDArray[np.bool_]:
    return np.maximum(a, b) - np.minimum(a, b) > _NOISE


def _spots(a: Pixels, b: Pixels, threshold: float) -> Iterator[_Spot]:
    """SSIM is dear, so it is computed only around pixels that moved."""
    moved = _moved(a, b)
    cells = label(block_reduce(moved, _CELL, np.any))
    for region in regionprops(cells):
        top, left, bottom, right = (_CELL * edge for edge in region.bbox)
        box = np.s_[max(top - _CELL, 0) : bottom + _CELL, max(left - _CELL, 0) : right + _CELL]
        changed = moved[box]
        if min(changed.shape) >= 7:  # SSIM's window
            _, similarity = structural_similarity(a[box], b[box], full=True)
            changed = changed & ((1 - similarity) / 2 > threshold)
        rows, columns = np.nonzero(changed)
        if len(rows) > 3:
            overwritten = min(np.ptp(a[box]), np.ptp(b[box])) > 2 * _NOISE
            height, width = int(np.ptp(rows)) + 1, int(np.ptp(columns)) + 1
            yield _Spot(box[0].start + int(rows.min()), height, width, bool(overwritten))
