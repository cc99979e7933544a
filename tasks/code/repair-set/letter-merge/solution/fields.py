import re

FIELD = re.compile(r"<<(.+?)>>")


def fill(template, values):
    """Replace each <<field>> by its value. Spaces around a field's name are ignored."""
    return FIELD.sub(lambda match: str(values[match[1].strip()]), template)
