from picker import pick

RELEASES = ["1.2.0", "1.10.0", "1.9.3", "2.0.0", "2.1.0"]


def test_a_range():
    assert pick(RELEASES, "!=1.2.0, >=1.0.0, <2.0.0") == "1.10.0"


def test_a_caret():
    assert pick(RELEASES, "^2.0.0") == "2.1.0"


def test_spaces_around_clauses():
    assert pick(RELEASES, " >1.0.0 , !=2.1.0") == "2.0.0"


def test_inclusive_bounds():
    assert pick(RELEASES, ">=2.0.0, <=2.0.0") == "2.0.0"


def test_numeric_order():
    assert pick(RELEASES, "^1.2.0, !=1.2.0") == "1.10.0"


def test_a_caret_allows_nothing_older():
    assert pick(RELEASES, "^2.2.0") is None


def test_no_match():
    assert pick(RELEASES, "==3.0.0") is None
