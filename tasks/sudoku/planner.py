"""The shortest way from a board with wrong entries to the solution."""

from functools import cache

from tidegauge.tasks.sudoku.rules import Board, clashes


def next_entry(board: Board, solution: Board) -> tuple[int, int]:
    """The (cell, digit) to enter next on an unsolved board. Digit 0 clears the cell.

    Each wrong or empty cell takes one entry, and a right digit never stands in another's way. Extra turns
    go only on wrong entries that block one another in a ring, so as few as possible are cleared.
    """
    blockers = {}
    for cell, digit in enumerate(solution):
        if board[cell] != digit:
            blockers[cell] = clashes(board, cell, digit)
            if not blockers[cell]:
                return cell, digit
    return min(_fewest_to_clear(blockers)), 0


def _fewest_to_clear(blockers: dict[int, list[int]]) -> frozenset[int]:
    """A smallest set of cells that breaks every ring: one cell of any ring must go, so try each."""

    def tangled(cells: frozenset[int]) -> frozenset[int]:
        blocking = {other for cell in cells for other in blockers[cell]}
        kept = frozenset(cell for cell in cells & blocking if not cells.isdisjoint(blockers[cell]))
        return kept if kept == cells else tangled(kept)

    def ring_from(cell: int, cells: frozenset[int]) -> list[int]:
        trail: list[int] = []
        while cell not in trail:
            trail.append(cell)
            cell = min(cells.intersection(blockers[cell]))
        return trail[trail.index(cell) :]

    @cache
    def fewest(cells: frozenset[int]) -> frozenset[int]:
        if not cells:
            return cells
        ring = min((ring_from(cell, cells) for cell in sorted(cells)), key=len)
        return min((fewest(tangled(cells - {cell})) | {cell} for cell in ring), key=len)

    return fewest(tangled(frozenset(blockers)))
