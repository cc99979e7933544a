import json


def read_records(text):
    """One JSON record a line. A last line cut short by a crash is ignored; other damage is a ValueError."""
    lines = text.splitlines()
    records = []
    for number, line in enumerate(lines):
        try:
            records.append(json.loads(line))
        except ValueError:
            if number != len(lines):
                raise
    return records
