"""The keypad takes exactly four of the digits 0 to 9, and no other input."""

LENGTH = 4


def accepts(code):
    return len(code) == LENGTH and all(key in "0123456789" for key in code)
