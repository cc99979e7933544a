MAX_ATTEMPTS = 3


def lookup(request, parcel):
    """The carrier's status code, or None if it cannot be reached."""
    for _ in range(MAX_ATTEMPTS):
        try:
            return request(parcel)
        except ConnectionError:
            continue
    return None
