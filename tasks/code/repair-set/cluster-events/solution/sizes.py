"""Memory sizes: a whole number followed by Mi, Gi or Ti, each 1024 times the one before."""

FACTORS = {"Mi": 1, "Gi": 1024, "Ti": 1024**2}


def mebibytes(text):
    return int(text[:-2]) * FACTORS[text[-2:]]
