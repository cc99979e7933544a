def filing_key(title):
    """The text by which a title is sorted."""
    words = title.casefold().split()
    if len(words) > 1 and words[0] in {"a", "an", "the"}:
        words = words[1:]
    return " ".join(words)


def shelf_letter(title):
    first = filing_key(title)[:1].upper()
    return first if first.isalpha() else "#"
