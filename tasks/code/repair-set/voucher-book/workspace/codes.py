LOOKALIKES = str.maketrans("OI", "01", " -")


def canonical(code):
    """The stored form: upper case, no spaces or hyphens, with O read as 0 and I as 1."""
    return code.upper().translate(LOOKALIKES)
