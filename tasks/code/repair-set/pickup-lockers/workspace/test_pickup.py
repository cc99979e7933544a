from keypad import accepts
from pickup import collection_code


def test_keypad_accepts_the_code():
    assert accepts(collection_code(58))


def test_codes_are_distinct():
    distinct = len({collection_code(order) for order in range(1, 12001)})
    assert distinct == 12000
