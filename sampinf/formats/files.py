"""Reading a file's text, and replacing a file in one step."""

import gzip
import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, cast

from sampinf.errors import FormatError, OptionError, TooLargeError

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

PathLike = str | os.PathLike[str]
Instead = Callable[[], PathLike | None]

MAX_BYTES = 2**29  # after decompression


class OversizeFileError(FormatError, TooLargeError):
    """A file that is past a limit, or declares a model that is."""


def file_name(path: PathLike) -> str:
    """The path as text, with `~` expanded."""
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"expected the path of a file, not a {type(path).__name__}")
    return os.path.expanduser(path)


def is_gzip(path: PathLike) -> bool:
    return file_name(path).lower().endswith(".gz")


def extension(path: PathLike) -> str:
    """The extension in lower case, such as ".bif", ignoring a final ".gz"."""
    return os.path.splitext(file_name(path).lower().removesuffix(".gz"))[1]


def read_text(path: PathLike) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, gzipped or not, with every line ending in "\\n"."""
    file = file_name(path)
    text = str(decoded(_read_bytes(file), file))
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def decoded(data: bytes, file: str) -> "CharsetMatch":
    from charset_normalizer import from_bytes

    # With no sample to judge, the first encoding that fits is taken. Judged by their looks, "≥5" would be Windows-1252.
    encodings = ["utf_8", "utf_16", "cp1252"]
    match = from_bytes(data, steps=1, chunk_size=0, cp_isolation=encodings, preemptive_behaviour=False).best()
    if match is None:
        raise FormatError(file, None, "this is not a text file in UTF-8, UTF-16 or Windows-1252")
    return match


@contextmanager
def open_bytes(file: str, line: Callable[[], int | None] = lambda: None) -> Iterator[Any]:
    """A file's bytes, unpacked if its name ends in .gz. `line` says how far the reader had got."""
    if "\0" in file:
        raise FormatError(file, None, "cannot read the file: its name holds a null character")
    try:
        with gzip.open(file) if is_gzip(file) else open(file, "rb") as stream:
            yield stream
    except EOFError:
        raise FormatError(file, line(), "the compressed file is cut off") from None
    except (OSError, zlib.error) as error:
        raise FormatError(file, None, f"cannot read the file: {_reason(error)}") from None


def _read_bytes(file: str) -> bytes:
    chunks: list[bytes] = []
    size = 0
    with open_bytes(file, lambda: 1 + sum(chunk.count(b"\n") for chunk in chunks)) as stream:
        while chunk := stream.read1(2**20):
            chunks.append(chunk)
            size += len(chunk)
            if size > MAX_BYTES:
                raise OversizeFileError(file, None, f"the file holds more than the limit of {MAX_BYTES >> 20} MB")
    return b"".join(chunks)


@contextmanager
def atomic_write(path: PathLike, instead: Instead = lambda: None) -> Iterator[BinaryIO]:
    """A binary stream whose bytes replace the file only if the block succeeds. A name ending in .gz is compressed.

    `instead` is asked at the end, and may name another file to take the bytes.
    """
    file = file_name(path)
    try:
        is_device = os.path.exists(file) and not os.path.isfile(file)  # such as a pipe, which cannot be replaced
        with open(file, "wb") if is_device else _replacing(Path(os.path.realpath(file)), instead) as stream:
            if is_gzip(file):
                with gzip.GzipFile("", "wb", compresslevel=6, fileobj=stream, mtime=0) as compressed:
                    yield cast(BinaryIO, compressed)
            else:
                yield stream
    except OSError as error:
        raise FormatError(file, None, f"cannot write the file: {_reason(error)}") from None


@contextmanager
def _replacing(target: Path, instead: Instead) -> Iterator[BinaryIO]:
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError("it is read-only")
    scratch = target.with_name(f".sampinf-{os.urandom(8).hex()}.tmp")
    try:
        with open(scratch, "xb") as stream:
            if target.exists():
                shutil.copymode(target, scratch)
            yield stream
            if not stream.closed:  # a text wrapper closes the stream under it
                stream.flush()
                os.fsync(stream.fileno())
        os.replace(scratch, file_name(instead() or target))
    finally:
        scratch.unlink(missing_ok=True)


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
