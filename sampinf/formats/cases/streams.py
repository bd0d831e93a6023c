"""A file as a stream, for tables too large to hold at once."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from sampinf.errors import FormatError
from sampinf.formats.files import _reason, is_gzip

SAMPLE_BYTES = 2**20


@contextmanager
def open_bytes(file: str) -> Iterator[Any]:
    try:
        with gzip.open(file) if is_gzip(file) else open(file, "rb") as stream:
            yield stream
    except EOFError:
        raise FormatError(file, None, "the compressed file is cut off") from None
    except (OSError, zlib.error) as error:
        raise FormatError(file, None, f"cannot read the file: {_reason(error)}") from None


@contextmanager
def open_text(file: str, encoding: str) -> Iterator[TextIO]:
    """Every line ends in "\\n"."""
    with open_bytes(file) as stream, io.TextIOWrapper(stream, encoding) as text:
        try:
            yield text
        except UnicodeError:
            raise FormatError(file, None, "the file is cut off, or changes its encoding part-way") from None


def encoding_of(file: str) -> str:
    """The encoding of the first stretch that is not plain ASCII, which is all that tells the encodings apart."""
    from charset_normalizer import from_bytes

    with open_bytes(file) as stream:
        while (sample := stream.read(SAMPLE_BYTES)).isascii() and (b"\n" in sample or b"\r" in sample):
            pass
        for _ in range(1000):  # end on a whole character
            if not sample[-1:].isascii():
                sample += stream.read(2)
    encodings = ["utf_8", "utf_16", "cp1252"]  # the first that fits is taken, however odd the text looks
    match = from_bytes(sample, steps=1, chunk_size=0, cp_isolation=encodings, preemptive_behaviour=False).best()
    if match is None:
        raise FormatError(file, None, "this is not a text file in UTF-8, UTF-16 or Windows-1252")
    return "utf_8_sig" if match.encoding == "utf_8" else match.encoding
