def filing_key(title):
    """The text by which a title is sorted."""
    words = title.casefold().split()
    return " ".join(words)


def shelf_letter(title):
    first = filing_key(title)[:1].upper()
    return first if first.isalpha() else "#"
