"""Postage by weight, as (most grams, cents)."""

BANDS = [(1000, 350), (5000, 550), (30000, 800)]


def band_price(grams):
    for limit, cents in BANDS:
        if grams <= limit:
            return cents
    raise ValueError("parcels may weigh up to 30 kg")
