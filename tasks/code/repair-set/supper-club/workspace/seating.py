from club import EVENINGS, GUESTS, TABLE_SIZE


def evening(number):
    """The tables for one evening. Guests keep their table for the whole meal."""
    count = len(GUESTS) // TABLE_SIZE
    tables = [[] for _ in range(count)]
    for place, guest in enumerate(GUESTS):
        row, column = divmod(place, count)
        tables[(column + row * number) % count].append(guest)
    return tables


def season():
    return [evening(number) for number in range(EVENINGS)]


def place_cards(tables):
    return {guest: number for number, table in enumerate(tables, 1) for guest in table}
