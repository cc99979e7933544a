PRICE_CENTS = 200
NUMBERS = range(1, 101)


def check_number(number):
    if number not in NUMBERS:
        raise ValueError(f"there is no ticket {number}")
