import random

from receipt import Receipt


def receipt_for(prices):
    receipt = Receipt()
    for price in prices:
        receipt.add(price)
    return receipt


def test_total_includes_tax():
    assert receipt_for([500, 250]).total() == 900


def test_tax_on_a_mixed_basket():
    prices = [random.randrange(100, 2000) for _ in range(4)]
    assert receipt_for(prices).tax() == round(sum(prices) * 0.2)
