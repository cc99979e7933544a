from receipt import Receipt


def receipt_for(prices):
    receipt = Receipt()
    for price in prices:
        receipt.add(price)
    return receipt


def test_total_includes_tax():
    assert receipt_for([500, 250]).total() == 900


def test_lines_round_down_separately():
    assert receipt_for([102] * 4).tax() == 80


def test_lines_round_up_separately():
    assert receipt_for([103] * 4).total() == 496


def test_quantity_makes_one_line():
    receipt = Receipt()
    receipt.add(102, 4)
    assert receipt.tax() == 82
