from basket import Basket


def total(*quantities):
    basket = Basket({"notebook": 200})
    for quantity in quantities:
        basket.add("notebook", quantity)
    return basket.total()


def test_small_order_pays_full_price():
    assert total(9) == 1800


def test_ten_units_get_the_discount():
    assert total(10) == 1900


def test_fifty_units_get_the_larger_discount():
    assert total(50) == 8800
