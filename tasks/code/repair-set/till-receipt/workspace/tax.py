"""The accountant's rules: tax is rounded half up on each line, and a receipt's tax is the sum of those."""

RATE_PERCENT = 20


def tax_on(cents):
    return (cents * RATE_PERCENT + 50) // 100
