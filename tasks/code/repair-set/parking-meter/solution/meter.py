from datetime import datetime

from tariff import price


def charge(entered, left):
    """Cents due between two ISO timestamps."""
    stay = datetime.fromisoformat(left) - datetime.fromisoformat(entered)
    if stay.days < 0:
        raise ValueError("the car left before it entered")
    return price(stay.total_seconds() / 60)
