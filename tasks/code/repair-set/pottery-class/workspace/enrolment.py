from applicants import by_priority


def enrol(applicants, places):
    """The class list and the waiting list, from applicants in the order that they applied."""
    if places < 0:
        raise ValueError("places cannot be negative")
    names = [applicant.name for applicant in by_priority(applicants)]
    return names[:places], names[places:]
