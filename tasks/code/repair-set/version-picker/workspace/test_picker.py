from picker import pick

RELEASES = ["1.2.0", "1.10.0", "1.9.3", "2.0.0", "2.1.0"]


def test_a_range():
    assert pick(RELEASES, "!=1.2.0, >=1.0.0, <2.0.0") == "1.10.0"


def test_a_caret():
    assert pick(RELEASES, "^2.0.0") == "2.1.0"
