"""Stepping through the text of a BIF or NET file."""

import re
from collections.abc import Iterator

from sampinf.errors import FormatError
from sampinf.model.labels import shown

_SPACE = re.compile(r"\s*+")


def blank_comments(text: str, pattern: re.Pattern[str]) -> str:
    """The text without the matches of `pattern`, except those that are strings. Every line keeps its number."""
    return pattern.sub(lambda match: match[0] if match[0][0] == '"' else " " + "\n" * match[0].count("\n"), text)


class Scanner:
    """A position in a text. `token` matches what separates tokens, and then one token as its first group."""

    def __init__(self, file: str, text: str, token: re.Pattern[str]) -> None:
        self.file, self.text, self.position = file, text.rstrip(), 0
        self.inside = "the file"
        self._token = token
        self._counted, self._line = 0, 1

    @property
    def line(self) -> int:
        """The line on which the last step ended."""
        self._line += self.text.count("\n", self._counted, self.position)
        self._counted = self.position
        return self._line

    def step(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Moves past the pattern, if it comes next."""
        match = pattern.match(self.text, self.position)
        if match:
            self.position = match.end()
        return match

    def need(self, pattern: re.Pattern[str], wanted: str) -> re.Match[str]:
        """Moves past the pattern, which must come next."""
        match = self.step(pattern)
        if match is None:
            raise self.unexpected(wanted)
        return match

    def take(self, wanted: str) -> str:
        """The next token, which must exist."""
        return self.need(self._token, wanted)[1]

    def expect(self, token: str) -> None:
        found = self.take(repr(token))
        if found.lower() != token:
            raise self.unexpected(repr(token), found)

    def tokens(self) -> Iterator[str]:
        """The tokens up to the end of the text, which the caller may step through too."""
        while self.position < len(self.text):
            self.inside = "the file"
            yield self.take("another block")

    def error(self, cause: str) -> FormatError:
        return FormatError(self.file, self.line, cause)

    def unexpected(self, wanted: str, found: str | None = None) -> FormatError:
        """The error for a token just taken, or else for what comes next."""
        if self.text.find("}", self.position - len(found or "")) < 0 and self.inside != "the file":
            self.position = len(self.text)
            return self.error(f"the file is cut off: it ends inside {self.inside}")
        if found and self.position == len(self.text) and self.inside == "the file":
            return self.error(f"the file is cut off, or ends with a stray {shown(found)}")
        if found is None:
            self.step(_SPACE)
            found = self.text[self.position : self.position + 60].partition("\n")[0]
        return self.error(f"expected {wanted} in {self.inside}, but found {shown(found)}")
