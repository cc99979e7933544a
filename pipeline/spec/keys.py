"""The shape of the config. It imports nothing, so that `--help` stays quick."""

from collections.abc import Iterator
from typing import Any

GROUPS = ("task", "model", "controller", "memory", "remedy")
ROLES = ("model", "worker")


def flattened(node: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in node.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def override_key(override: str) -> str:
    return override.lstrip("+~").partition("=")[0]
