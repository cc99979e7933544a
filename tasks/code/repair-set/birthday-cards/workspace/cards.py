from register import BIRTHDAYS


def birthday(name):
    """The customer's birthday as (day, month)."""
    first, second = map(int, BIRTHDAYS[name].split("/"))
    if first > 12 or first == second:
        return first, second
    if second > 12:
        return second, first
    raise ValueError(f"cannot read the birthday of {name}")


def cards_for(month):
    return [name for name in BIRTHDAYS if birthday(name)[1] == month]
