from bands import band_price

FREE_FROM_CENTS = 5000


def quote(grams, goods_cents):
    """Postage in cents."""
    if grams <= 0:
        raise ValueError("the weight must be positive")
    price = band_price(grams)
    return 0 if goods_cents >= FREE_FROM_CENTS else price
