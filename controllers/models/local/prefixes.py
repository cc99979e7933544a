"""Attention keys and values of the prompts met so far, with each shared prefix stored once."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import torch
from torch import Tensor


class _Node(NamedTuple):
    id: int
    row: Tensor


class Prefixes:
    """A trie of tokens, each holding one row of numbers. Past `limit` bytes, the least recently used go."""

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.size = 0
        self._nodes: OrderedDict[tuple[int, int], _Node] = OrderedDict()  # By parent's id and token.
        self._ids = count(1)

    def rows(self, tokens: Sequence[int]) -> list[Tensor]:
        """A row for each token of the longest known prefix."""
        rows, parent = [], 0
        for token in tokens:
            if (node := self._nodes.get((parent, token))) is None:
                break
            rows.append(node.row)
            parent = node.id
        return rows

    def keep(self, tokens: Sequence[int], last_rows: Tensor) -> None:
        """Store the rows of the last tokens. Those before them must be known."""
        path, parent = [], 0
        for index, token in enumerate(tokens, start=len(last_rows) - len(tokens)):
            key = (parent, token)
            if key not in self._nodes:
                # A copy, since a view would keep all of `last_rows` alive after its neighbours are dropped.
                self._nodes[key] = _Node(next(self._ids), torch.clone(last_rows[index]))
                self.size += last_rows[index].nbytes
            path.append(key)
            parent = self._nodes[key].id
        # Parents end up fresher than their children, so only leaves are ever dropped.
        for key in reversed(path):
            self._nodes.move_to_end(key)
        self.shrink_to(self.limit)

    def shrink_to(self, limit: float) -> None:
        self.limit = limit
        while self.size > limit:
            self.size -= self._nodes.popitem(last=False)[1].row.nbytes
