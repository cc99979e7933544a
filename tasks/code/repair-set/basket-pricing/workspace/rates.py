"""Published volume discounts: from 10 units of a product 5% off, from 50 units 12% off."""

TIERS = [(50, 12), (10, 5)]


def discount_percent(quantity):
    for minimum, percent in TIERS:
        if quantity > minimum:
            return percent
    return 0
