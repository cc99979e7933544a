from money import parse_cents, show


def split(amount, flatmates):
    """Each flatmate's share in whole cents."""
    share, extra = divmod(parse_cents(amount), len(flatmates))
    return {name: share + (place < extra) for place, name in enumerate(flatmates)}


def statement(amount, flatmates):
    return [f"{name} owes {show(cents)}" for name, cents in split(amount, flatmates).items()]
