"""What a run's episodes may depend on, beside the model's replies and the tasks."""

from typing import NamedTuple

Inputs = dict[str, str]
"""The states of the inputs of one kind, by their names."""


class Input(NamedTuple):
    kind: str
    """`file`, `variable`, `package`, `image`, `run` for its settings, or `software` as a whole."""
    name: str
    state: str | None
    """A hash or a version. None for a file that the run itself writes, which is no input."""
