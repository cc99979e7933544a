from keypad import LENGTH

ORDER_NUMBERS = range(1, 12001)


def collection_code(order):
    """The code for an order; it is the same on every call."""
    if order not in ORDER_NUMBERS:
        raise ValueError(f"there is no order {order}")
    return str((order * 7919 + 431) % 10**LENGTH).zfill(LENGTH)


def message(order):
    return f"Order {order} is ready. Your code is {collection_code(order)}."
