from main import is_even


def test_even():
    assert is_even(0)


def test_odd():
    assert not is_even(7)
