"""Amounts as people write them, and as whole cents."""


def parse_cents(text):
    """Read an amount such as 12.50."""
    whole, _, fraction = text.partition(".")
    return int(whole) * 100 + int(fraction.ljust(2, "0"))


def show(cents):
    return f"{cents // 100}.{cents % 100:02d}"
