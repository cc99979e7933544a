"""Where a SQLite store keeps its artifacts: in a folder beside it, wherever the two are moved."""

import sqlite3
from contextlib import closing
from pathlib import Path

FOLDER = "mlflow-artifacts"

# MLflow stores absolute addresses, and has no call that changes them.
_ADDRESSES = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("trace_tags", "value"),
    ("logged_models", "artifact_location"),
)


def location(database: Path) -> str:
    """By default artifacts would go to ./mlruns, wherever the command was typed."""
    return (database.absolute().parent / FOLDER).as_uri()


def follow_move(database: Path) -> None:
    """Point the store at the artifacts beside it, if it was made in another folder."""
    here = location(database)
    if not (database.parent / FOLDER).is_dir():
        return
    with closing(sqlite3.connect(database, timeout=5)) as connection, connection:
        query = "SELECT DISTINCT artifact_location FROM experiments WHERE artifact_location LIKE ?"
        for (old,) in connection.execute(query, [f"file://%/{FOLDER}"]).fetchall():
            for table, column in _ADDRESSES if old != here else ():
                connection.execute(
                    f"UPDATE {table} SET {column} = :here || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                    {"old": old, "here": here},
                )
