"""One file of someone else's making, read within limits."""

import gzip
import io
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import msgspec

from tidegauge.pipeline.importers.contract import Unreadable

HEAD_BYTES = 64_000
MOST_BYTES = 1_000_000_000
"""Of what is held in memory at once, unpacked: a whole JSON file, or one line of JSON Lines."""
MOST_UNPACKED_BYTES = 10_000_000_000
"""Of a gzipped file that is streamed."""
MOST_BLANK_BYTES = 2_000_000
"""Of a gzipped file, in a row. A few megabytes can unpack to more blank lines than a day could read."""
MOST_NESTING = 200
"""Levels that are always read. What overflows Python's stack, some hundreds further, is refused."""

_BUFFER_BYTES = 2**16
"""A line that is longer than the buffer is read several times more slowly."""
_FILLER = b" \t\r\n\0,;"
_GZIP = b"\x1f\x8b"
_ZSTD = b"\x28\xb5\x2f\xfd"
_BOM = b"\xef\xbb\xbf"


class LogFile:
    """`root` is the folder being read: neither a link nor a path in a log leads out of it."""

    def __init__(self, path: Path, root: Path) -> None:
        self.path = path
        self.root = root
        self.name = path.stem if path.suffix.lower() in (".gz", ".zst") else path.name
        self.json_fault: str | None = None
        """Why `json` is None, once that has been asked for."""

    @cached_property
    def head(self) -> bytes:
        with self._reading() as file:
            return file.read(HEAD_BYTES).removeprefix(_BOM)

    @cached_property
    def text(self) -> str:
        return self._whole().decode("utf-8-sig", errors="replace").replace("\r\n", "\n")

    @cached_property
    def json(self) -> Any:
        if not self._opens_like_json() or self._has_more_records():
            return None
        if self._first_line is not None and self._first_line[1]:
            return self.first_record
        try:
            return parsed(self._whole())
        except ValueError as error:
            self.json_fault = str(error)
            return None

    @cached_property
    def first_record(self) -> Any:
        if self._first_line is None:
            return None
        try:
            return parsed(self._first_line[0])
        except ValueError as error:
            self.json_fault = str(error)
            return None

    def records(self, broken: list[int] | None = None) -> Iterator[tuple[int, Any]]:
        for number, line in self._lines():
            try:
                yield number, parsed(line)
            except ValueError as error:
                if broken is None:
                    cause = getattr(error, "msg", error)
                    raise Unreadable(f"line {number} is not valid JSON ({cause})") from error
                broken.append(number)

    def open(self) -> IO[bytes]:
        file = self.path.open("rb", _BUFFER_BYTES)
        if not (magic := os.pread(file.fileno(), len(_ZSTD), 0)).startswith((_GZIP, _ZSTD)):
            return file
        file.close()
        return io.BufferedReader(_Unpacking(self.path, magic == _ZSTD))

    def beside(self, relative: str) -> "LogFile | None":
        path = Path(os.path.normpath(self.path.absolute().parent / relative))
        # The place may lie above the root, but what is there may not be a link to elsewhere.
        leads_out = path.is_symlink() and not self._holds(path)
        return LogFile(path, self.root) if _is_file(path) and not leads_out else None

    def referenced(self, relative: str) -> "LogFile | None":
        path = self.path.parent / relative
        return LogFile(path, self.root) if _is_file(path) and self._holds(path) else None

    def _holds(self, path: Path) -> bool:
        root = self.root.parent if self.root.is_file() else self.root
        return path.resolve().is_relative_to(root.resolve())

    def _opens_like_json(self) -> bool:
        return self.head.lstrip()[:1] in (b"{", b"[")

    def _has_more_records(self) -> bool:
        """So that JSON Lines are never read whole only to find that they are not one value."""
        return self._first_line is not None and not self._first_line[1] and self.first_record is not None

    @cached_property
    def _first_line(self) -> tuple[bytes, bool] | None:
        """With whether it is the only one."""
        if not self._opens_like_json():
            return None
        line, _, rest = self.head.lstrip().partition(b"\n")
        if (has_more := bool(rest.strip())) or self._is_all_in_head():
            return line, not has_more
        lines = self._lines()
        return next(lines)[1], next(lines, None) is None

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        with self._reading() as file:
            for number, line in enumerate(iter(lambda: file.readline(MOST_BYTES + 1), b""), 1):
                if len(line) > MOST_BYTES:
                    raise Unreadable(f"line {number} is over the limit of {MOST_BYTES:,} bytes")
                line = line.removeprefix(_BOM)
                if line and not line.isspace():
                    yield number, line

    def _is_all_in_head(self) -> bool:
        return len(self.head) < min(HEAD_BYTES - len(_BOM), MOST_BYTES)

    def _whole(self) -> bytes:
        if self._is_all_in_head():
            return self.head
        with self._reading() as file:
            # Counting what a packed file holds costs no memory, as reading it would.
            if self.path.stat().st_size > MOST_BYTES or (_is_packed(file) and _exceeds(file, MOST_BYTES)):
                raise Unreadable(f"it is over the limit of {MOST_BYTES:,} bytes; split it, or use JSON Lines")
            if not _is_packed(file):
                return file.read()
        with self._reading() as file:
            return file.read()

    @contextmanager
    def _reading(self) -> Iterator[IO[bytes]]:
        try:
            with self.open() as file:
                yield file
        except OSError as error:
            raise Unreadable(error.strerror or str(error)) from error


class _Unpacking(io.RawIOBase):
    def __init__(self, path: Path, is_zstd: bool) -> None:
        self._packing = "zstd" if is_zstd else "gzip"
        self._errors: tuple[type[Exception], ...] = (EOFError, zlib.error, gzip.BadGzipFile)
        self._file: Any
        if is_zstd:  # as Codex packs its older rollouts
            import zstandard

            self._errors = (zstandard.ZstdError,)
            self._file = zstandard.ZstdDecompressor().stream_reader(path.open("rb"), read_across_frames=True)
        else:
            self._file = gzip.GzipFile(path)
        self._blank = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return int(self._file.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        try:
            size: int = self._file.readinto(buffer)
        except self._errors as error:
            raise Unreadable(f"its {self._packing} packing is damaged or cut off ({error})") from error
        self._blank = 0 if bytes(buffer[:size]).strip(_FILLER) else self._blank + size
        if self._blank > MOST_BLANK_BYTES:
            raise Unreadable(f"it holds blank lines past the limit of {MOST_BLANK_BYTES:,} bytes in a row")
        if self._file.tell() > MOST_UNPACKED_BYTES:
            raise Unreadable(f"it unpacks to more than the limit of {MOST_UNPACKED_BYTES:,} bytes")
        return size

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()


def parsed(content: bytes) -> Any:
    """Raises ValueError for what is not JSON."""
    content = content.removeprefix(_BOM)
    try:
        try:
            return msgspec.json.decode(content)
        except (msgspec.DecodeError, UnicodeDecodeError):
            # Python's own writer, which made most logs, also writes NaN and lone surrogates.
            return json.loads(content)
    except RecursionError:
        raise Unreadable(f"it is nested deeper than the limit of {MOST_NESTING} levels") from None


def _is_packed(file: IO[bytes]) -> bool:
    return isinstance(getattr(file, "raw", None), _Unpacking)


def _exceeds(file: IO[bytes], limit: int) -> bool:
    while chunk := file.read(1 << 20):
        if (limit := limit - len(chunk)) < 0:
            return True
    return False


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except (OSError, ValueError):
        return False
