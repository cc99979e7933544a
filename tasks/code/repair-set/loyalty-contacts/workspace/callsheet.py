import csv
from pathlib import Path

MEMBERS = Path(__file__).with_name("members.csv")


def load_members():
    with MEMBERS.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def call_sheet():
    """Each member's phone number, by name."""
    return {member["name"]: member["phone"] for member in load_members()}
