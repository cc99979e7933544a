"""Writing LaTeX: safe text, figures of a table, and the floats that hold tables and pictures."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from tidegauge.pipeline.views.tables import UNKNOWN
from tidegauge.pipeline.views.text import plain

# Benchmarks are named with these, and pdfLaTeX has them only in formulas.
_GREEK = {
    letter: rf"$\{unicodedata.name(letter).split()[-1].lower()}$".replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        **_GREEK,
        **{
            letter.upper(): f"$\\{name[2:-1].capitalize()}$"
            for letter, name in _GREEK.items()
            if letter in "γδθλξπσυφψω"
        },
        "≥": r"$\geq$",
        "≤": r"$\leq$",
        "≈": r"$\approx$",
        "\N{DAGGER}": r"\dag{}",
        "\N{MINUS SIGN}": "$-$",
    }
)


def escaped(text: str) -> str:
    r"""Empty braces keep `--` from becoming a dash, and the `\\` above from taking a leading `[` or `*`."""
    return re.sub(r"^(?=[\[*])|(?<=([-,']))(?=\1)", "{}", plain(text).translate(_LATEX))


def number(text: str) -> str:
    return "n/a" if text == UNKNOWN.text else escaped(text.replace("-", "\N{MINUS SIGN}"))


def row(*cells: str) -> str:
    return " & ".join(cells) + r" \\"


def stacked(upper: str, lower: str, aligned: str = "t") -> str:
    return rf"\begin{{tabular}}[{aligned}]{{@{{}}c@{{}}}}{upper}\\[-1pt]\scriptsize {lower}\end{{tabular}}"


def table(
    columns: str,
    head: Iterable[str],
    rows: Iterable[str],
    caption: str,
    *,
    label: str = "",
    is_wide: bool = False,
) -> str:
    """A table that `is_wide` spans both columns of a page."""
    tabular = [
        rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}",
        r"\toprule",
        *head,
        r"\midrule",
        "\n\\addlinespace[2pt]\n".join(rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    lines = [r"\small\setlength{\tabcolsep}{4pt}", *_caption(caption, label), r"\smallskip", _fitted(tabular)]
    return _float("table", lines, is_wide)


def figure(file: str, width: float, caption: str, *, label: str, is_wide: bool) -> str:
    picture = rf"\includegraphics[width={width:g}in,height=0.8\textheight,keepaspectratio]{{{file}}}"
    return _float("figure", [_fitted([picture]), *_caption(caption, label)], is_wide)


def comments(packages: str, warnings: Iterable[tuple[str, str]] = ()) -> str:
    """Warnings are for the author, and too long for a caption."""
    lines = [rf"Needs \usepackage{{{packages}}}.", *(f"Note on {runs}: {each}" for runs, each in warnings)]
    return "".join(f"% {line}\n" for line in lines)


def _caption(caption: str, label: str) -> list[str]:
    return [rf"\caption{{{caption}}}", *([rf"\label{{{label}}}"] if label else [])]


def _float(kind: str, lines: Sequence[str], is_wide: bool) -> str:
    kind = f"{kind}*" if is_wide else kind
    return "\n".join([rf"\begin{{{kind}}}", r"\centering", *lines, rf"\end{{{kind}}}", ""])


def _fitted(lines: Sequence[str]) -> str:
    """Shrunk to the width of the text if it is wider."""
    return (
        "\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{%\n" + "\n".join(lines) + "}"
    )
