from itertools import combinations

from seating import season


def meetings(plan):
    return [pair for tables in plan for table in tables for pair in combinations(sorted(table), 2)]


def test_five_evenings_of_three_full_tables():
    assert [[len(table) for table in tables] for tables in season()] == [[3, 3, 3]] * 5


def test_nobody_meets_twice():
    pairs = meetings(season())
    assert len(set(pairs)) == len(pairs)
