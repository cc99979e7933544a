from main import add


def test_positive():
    assert add(7, 8) == 15


def test_negative():
    assert add(1, -4) == -3
