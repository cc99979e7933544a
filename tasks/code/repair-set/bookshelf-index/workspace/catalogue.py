from filing import filing_key, shelf_letter


def sections(titles):
    """Titles in filing order, grouped by shelf letter."""
    grouped = {}
    for title in sorted(titles, key=filing_key):
        grouped.setdefault(shelf_letter(title), []).append(title)
    return grouped


def render(titles):
    return "\n".join(f"{letter}: {'; '.join(group)}" for letter, group in sections(titles).items())
