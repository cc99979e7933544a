"""The versions of the code that made a result."""

import json
import platform
import subprocess
from contextlib import suppress
from importlib import metadata
from pathlib import Path

_PACKAGES = ("tidegauge", "hydra-core", "joblib", "gymnasium", "aiohttp", "mlflow", "torch", "transformers")


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    if commit := _commit():
        found["commit"] = commit
    return found


def _commit() -> str | None:
    """From the checkout, or from pip's note on an install from a git URL."""
    checkout = Path(__file__).resolve().parents[2]
    with suppress(OSError, subprocess.SubprocessError, metadata.PackageNotFoundError):
        if (checkout / ".git").exists():
            describe = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=12"]
            return subprocess.run(describe, cwd=checkout, capture_output=True, text=True).stdout.strip()
        origin = json.loads(metadata.distribution("tidegauge").read_text("direct_url.json") or "{}")
        return str(origin.get("vcs_info", {}).get("commit_id", ""))
    return None
