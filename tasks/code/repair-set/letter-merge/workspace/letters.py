import csv
import io

from fields import fill


def read_members(text):
    return list(csv.DictReader(io.StringIO(text)))


def letters(template, members_csv):
    """One letter for each member who has not opted out."""
    members = read_members(members_csv)
    return [fill(template, member) for member in members if member.get("opt_out") != "yes"]
