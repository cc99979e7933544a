"""Finding and reading the original's data files."""

import codecs
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from tidegauge.tasks.common.errors import UserError

T = TypeVar("T")

SOURCE = "WebShop's setup.sh downloads the files: see https://github.com/princeton-nlp/WebShop"
_PLACES = (".", "data", "data/small", "data/full")


class Files(NamedTuple):
    products: Path
    attributes: Path
    nouns: Path | None


def find_files(path: str | None, small: bool) -> Files:
    size = "_1000" if small else ""
    products = find(path, f"items_shuffle{size}.json")
    nouns = products.with_name("title_nouns.json")
    return Files(products, find(path, f"items_ins_v2{size}.json"), nouns if nouns.exists() else None)


def find(path: str | None, name: str) -> Path:
    if path is None:
        raise UserError(f"Set task.path to the folder that holds {name}. {SOURCE}")
    folder = Path(path).expanduser()
    if folder.is_file():
        raise UserError(f"{folder} is a file. Set task.path to the folder that holds {name}.")
    for place in _PLACES:
        if (file := folder / place / name).is_file():
            return file.resolve()
    raise UserError(f"There is no {name} in {folder} or its data folder. {SOURCE}")


def read_table(file: Path, entry: type[T]) -> dict[str, T]:
    """A file that maps each asin to an entry."""
    try:
        shape = dict[str, entry]  # type: ignore[valid-type]
        table: dict[str, T] = msgspec.json.decode(file.read_text(encoding="utf-8-sig"), type=shape)
    except (OSError, ValueError, msgspec.DecodeError, RecursionError) as error:
        raise unreadable(file, error) from None
    if not table:
        raise unreadable(file, "it is empty")
    return table


def stream_list(file: Path) -> Iterator[Any]:
    """The items of a JSON list, one at a time: the full catalogue is too large to parse at once."""
    import ijson

    try:
        with file.open("rb") as stream:
            if stream.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
                stream.seek(0)
            yield from ijson.items(stream, "item")
    except (OSError, ValueError, ijson.JSONError) as error:
        raise unreadable(file, error) from None


def unreadable(file: Path, cause: object) -> UserError:
    first_line = str(cause).partition("\n")[0].rstrip(".")
    return UserError(f"Cannot read {file}: {first_line}. Restore the original file, as UTF-8 JSON.")
