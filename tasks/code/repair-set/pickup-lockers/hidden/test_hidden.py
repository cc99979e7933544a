from keypad import accepts
from pickup import collection_code, message


def test_keypad_accepts_the_code():
    assert accepts(collection_code(58))


def test_codes_are_distinct():
    distinct = len({collection_code(order) for order in range(1, 12001)})
    assert distinct == 12000


def test_every_order_has_its_own_four_digits():
    codes = {collection_code(order) for order in range(1, 12001)}
    distinct = len(codes & {f"{number:04d}" for number in range(10000)})
    assert distinct == 12000


def test_message_holds_the_code():
    assert collection_code(58) in message(58)
