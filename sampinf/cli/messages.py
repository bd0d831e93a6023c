"""What the command says on standard error."""

import re
import sys

# An option with a value, or one whose name is no English word. A user's own names are in quotes, and are left alone.
_KEYWORD = re.compile(
    r"(?<![^\s(`])`?(memory_mb|max_table|equivalent_sample_size|table_order|(?:method|tolerance|draws|seconds|seed|threads|top)(?==))\b"
    r"""(?:=(?:["'](\w+)["']|([\w.]*)))?`?"""
)


def say(message: str) -> None:
    print(f"sampinf: {message}", file=sys.stderr)


def show_warning(message: Warning | str, *_: object, **__: object) -> None:
    say(f"warning: {with_flags(' '.join(str(message).split()))}")


def with_flags(message: str) -> str:
    """The message with Python's keywords as flags: `method="gibbs"` becomes `--method gibbs`."""

    def flag(match: re.Match[str]) -> str:
        name, value = match[1], match[2] or match[3] or ""
        return f"--{name.replace('_', '-')} {value}".rstrip()

    return _KEYWORD.sub(flag, message)
