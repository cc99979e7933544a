from months import add_months

PERIODS = {"monthly": 1, "quarterly": 3, "yearly": 12}


def renewals(start, plan, count):
    """The first `count` renewal dates."""
    return [add_months(start, PERIODS[plan] * n) for n in range(1, count + 1)]


def next_renewal(start, plan, today):
    """The first renewal after today."""
    count = 1
    while renewals(start, plan, count)[-1] <= today:
        count += 1
    return renewals(start, plan, count)[-1]
