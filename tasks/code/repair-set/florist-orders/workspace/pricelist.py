import csv
from pathlib import Path

FOLDER = Path(__file__).with_name("prices")


def load_prices(season):
    """The agreed cents for each stem."""
    with (FOLDER / f"{season}.csv").open(encoding="utf-8", newline="") as file:
        return {row["stem"]: int(row["cents"]) for row in csv.DictReader(file)}
