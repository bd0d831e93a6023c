"""A file as a stream, for tables too large to hold at once."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from sampinf.errors import FormatError
from sampinf.formats.files import decoded, open_bytes

SAMPLE_BYTES = 2**20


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
    with open_bytes(file) as stream:
        while (sample := stream.read(SAMPLE_BYTES)).isascii() and (b"\n" in sample or b"\r" in sample):
            pass
        for _ in range(1000):  # end on a whole character
            if not sample[-1:].isascii():
                sample += stream.read(2)
    encoding = decoded(sample, file).encoding
    return "utf_8_sig" if encoding == "utf_8" else encoding
