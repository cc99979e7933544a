from itertools import product
from random import Random

import pytest

from tidegauge.tasks.contract import Task
from tidegauge.tasks.sudoku.planner import next_entry
from tidegauge.tasks.sudoku.rules import clashes, solutions
from tidegauge.tasks.sudoku.task_set import Sudoku

# Its solution is 1234 3412 2143 4321. A 2 in the first cell breaks no rule, but is wrong.
PUZZLE = "0034301001404321"


def puzzle(**options):
    return Sudoku(size=4, **options).environment(Task("t", {"puzzle": PUZZLE}))


def test_the_solver_finds_all_288_small_grids():
    assert len({tuple(board) for board in solutions([0] * 16)}) == 288


@pytest.mark.parametrize(("size", "side", "most"), [(9, 3, 15), (4, 2, 10)])
def test_each_puzzle_has_one_solution_and_it_obeys_the_rules(size, side, most):
    tasks = Sudoku(size=size).tasks()
    assert {task.data["puzzle"].count("0") for task in tasks[:most]} == set(range(1, most + 1))
    for task in tasks:
        [board] = solutions([int(digit) for digit in task.data["puzzle"]])
        rows = [board[at : at + size] for at in range(0, size * size, size)]
        corners = product(range(0, size, side), repeat=2)
        boxes = [[d for row in rows[r : r + side] for d in row[c : c + side]] for r, c in corners]
        for house in [*rows, *zip(*rows, strict=True), *boxes]:
            assert sorted(house) == list(range(1, size + 1))


def test_the_expert_takes_a_shortest_route_from_every_reachable_board():
    cleared = 0
    for task in Sudoku(size=4, count=6, min_blanks=8, max_blanks=8).tasks():
        start = [int(digit) for digit in task.data["puzzle"]]
        [solution] = solutions(start)
        queue, distance = [solution], {tuple(solution): 0}
        for board in queue:
            for cell, digit in product(range(16), range(5)):
                after = [*board[:cell], digit, *board[cell + 1 :]]
                if not (start[cell] or tuple(after) in distance or (digit and clashes(board, cell, digit))):
                    distance[tuple(after)] = distance[tuple(board)] + 1
                    queue.append(after)
        for board in queue[1:]:
            cell, digit = next_entry(board, solution)
            assert distance[(*board[:cell], digit, *board[cell + 1 :])] == distance[tuple(board)] - 1
            cleared += digit == 0
    assert cleared


def test_the_expert_untangles_a_large_board_of_guesses():
    tasks, rng = Sudoku(count=3, min_blanks=40, max_blanks=40), Random(0)
    for task in tasks.tasks():
        env = tasks.environment(task)
        for _ in range(60):
            env.step(rng.choice(env.safe_actions()))
        assert any(env.step(env.expert_action()).solved for _ in range(80))


def test_a_wrong_entry_reads_like_a_right_one_and_can_be_corrected():
    env = puzzle()
    wrong, right, gone = env.step("place 1 1 2"), env.step("place 1 1 1"), env.step("clear 1 1")
    assert wrong.feedback.replace("2", "1") == right.feedback
    assert (wrong.progress, right.progress) == (0, 1 / 6)
    assert gone.state == env.reset(0).state


def test_under_the_papers_rule_a_wrong_entry_stays_and_play_goes_on():
    env = puzzle(corrections=False)
    assert not env.step("place 1 1 2").lost
    assert [env.step(text).valid for text in ("place 1 1 1", "clear 1 1", "place 2 2 4")] == [
        False,
        False,
        True,
    ]
    assert env.expert_action() == "give_up"


def test_legal_actions_offer_every_digit_for_every_blank():
    assert len(set(puzzle().legal_actions())) == 4 * PUZZLE.count("0")


@pytest.mark.parametrize(
    "text", ["PLACE 1,2,2", "place(1, 2, 2)", "1 2 2", "r1c2=2", "put row 1 col 2 value 2"]
)
def test_an_entry_may_be_spelled_loosely(text):
    step = puzzle().step(text)
    assert (step.valid, step.action, step.kind) == (True, "place 1 2 2", "place")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("place 1 1 4", "row already has a 4"),
        ("place 1 2 1", "column already has a 1"),
        ("place 1 3 1", "given"),
        ("clear 1 3", "given"),
        ("clear 1 1", "already empty"),
        ("place 0 1 1", "from 1 to 4"),
        ("place 1 1 5", "from 1 to 4"),
        ("place -1 1 1", "not an action"),
        ("place 2 at row 1 column 2", "not an action"),
    ],
)
def test_refusals_say_why(text, reason):
    step = puzzle().step(text)
    assert not step.valid
    assert reason in step.feedback
