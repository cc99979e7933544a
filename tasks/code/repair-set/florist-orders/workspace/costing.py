from pricelist import load_prices

SEASONS = ["winter", "spring", "summer", "autumn"]


def season_of(day):
    return SEASONS[day.month % 12 // 3]


def cost(order, day):
    """Cents for an order of stems delivered on that day."""
    prices = load_prices(season_of(day))
    return sum(prices[stem] * count for stem, count in order.items())
