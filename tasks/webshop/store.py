"""The catalogue and its index in one SQLite file: built once, then memory-mapped by every process."""

import sqlite3
import sys
from collections.abc import Iterable
from contextlib import closing
from hashlib import sha256
from pathlib import Path

import msgspec
from filelock import FileLock

from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.common.seeds import digest
from tidegauge.tasks.webshop.catalogue import Product, read_products
from tidegauge.tasks.webshop.files import Files
from tidegauge.tasks.webshop.search import MAX_HITS, Indexer, best_rows

FORMAT = 1  # raise it when products are tidied or indexed differently

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE products (row INTEGER PRIMARY KEY, asin TEXT UNIQUE, product BLOB);
CREATE TABLE terms (term TEXT PRIMARY KEY, postings BLOB);
CREATE TABLE about (size INTEGER, fingerprint TEXT);
"""
_decode = msgspec.msgpack.Decoder(Product).decode


class Store:
    def __init__(self, file: Path) -> None:
        self._database = sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True, check_same_thread=False)
        self._database.execute(f"PRAGMA mmap_size = {file.stat().st_size}")
        about: tuple[int, str] = self._database.execute("SELECT size, fingerprint FROM about").fetchone()
        self.size, self.fingerprint = about

    def __getitem__(self, asin: str) -> Product:
        return _decode(
            self._database.execute("SELECT product FROM products WHERE asin = ?", [asin]).fetchone()[0]
        )

    def among(self, asins: Iterable[str]) -> list[Product]:
        """Those of these products that the catalogue holds, in its order."""
        query = "SELECT row, product FROM products WHERE asin = ?"
        found = sorted(row for asin in asins for row in self._database.execute(query, [asin]))
        return [_decode(product) for _, product in found]

    def search(self, query: str) -> tuple[str, ...]:
        """The asins of the best matches. Ties go by asin."""
        scores = best_rows(query, self.size, self._postings)
        ranked = sorted((-score, self._asin(row)) for row, score in scores.items())
        return tuple(asin for _, asin in ranked[:MAX_HITS])

    def _asin(self, row: int) -> str:
        return str(self._database.execute("SELECT asin FROM products WHERE row = ?", [row]).fetchone()[0])

    def _postings(self, term: str) -> bytes:
        found = self._database.execute("SELECT postings FROM terms WHERE term = ?", [term]).fetchone()
        return found[0] if found else b""


def open_store(files: Files, cache: Path) -> Store:
    """The store of these files, built first if the cache lacks it."""
    # Sizes and times stand in for the contents, since hashing gigabytes would hold up every worker.
    stamps = [(str(each), each.stat().st_size, each.stat().st_mtime_ns) for each in files if each]
    file = cache / f"{files.products.stem}-{digest(FORMAT, stamps)}.sqlite"
    try:
        if not file.exists():
            cache.mkdir(parents=True, exist_ok=True)
            with FileLock(file.with_suffix(".lock")):
                if not file.exists():
                    _build(files, file)
        return Store(file)
    except (OSError, sqlite3.Error) as error:
        raise UserError(
            f"Cannot use the index {file}: {error}. Delete it, or set task.cache to a writable folder."
        ) from None


def _build(files: Files, file: Path) -> None:
    print(f"Indexing {files.products} into {file.parent}. This is done once.", file=sys.stderr)
    draft = file.with_suffix(".part")
    draft.unlink(missing_ok=True)  # a killed build leaves one
    try:
        with closing(sqlite3.connect(draft)) as database, database:
            database.executescript(_SCHEMA)
            _fill(database, read_products(files))
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _fill(database: sqlite3.Connection, products: Iterable[Product]) -> None:
    indexer, contents, size = Indexer(), sha256(), 0
    for product in products:
        packed = msgspec.msgpack.encode(product)
        database.execute("INSERT INTO products VALUES (?, ?, ?)", (size, product.asin, packed))
        indexer.add(product.document)
        contents.update(packed)
        size += 1
        if size % 100_000 == 0:
            print(f"  {size:,} products", file=sys.stderr)
    database.executemany("INSERT INTO terms VALUES (?, ?)", indexer.postings())
    database.execute("INSERT INTO about VALUES (?, ?)", (size, digest(FORMAT, contents.hexdigest())))
