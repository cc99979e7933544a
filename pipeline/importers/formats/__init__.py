"""The log formats, one module each."""

from importlib import import_module
from typing import cast

from tidegauge.pipeline.importers.contract import Format
from tidegauge.tasks.errors import UserError

# The first that recognises a file reads it, so those that ask least of a file come last.
NAMES = (
    "tidegauge",
    "exported_atif",
    "atif",
    "swe_agent",
    "mini_swe_agent",
    "inspect",
    "tau2_bench",
    "tau_bench",
    "openhands",
    "osworld",
    "messages",
    "react",
    "table",
)


def named(typed: str) -> str:
    """A format's name, from any spelling of it."""
    for name in NAMES:
        if name.replace("_", "") == typed.lower().replace("-", "").replace("_", ""):
            return name
    raise UserError(f"No format '{typed}'. --format takes one of: {', '.join(NAMES)}.")


def load(name: str) -> Format:
    return cast(Format, import_module(f"{__name__}.{name}"))
