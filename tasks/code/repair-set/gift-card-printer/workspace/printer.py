from seals import seal

MAX_CENTS = 50000


def card_line(serial, cents):
    """The text for a card's barcode."""
    if not 0 < cents <= MAX_CENTS:
        raise ValueError("a card holds from 1 to 50000 cents")
    body = f"{serial:06d}:{cents}"
    return f"{body}:{seal(body)}"


def batch(first_serial, count, cents):
    return [card_line(first_serial + offset, cents) for offset in range(count)]
