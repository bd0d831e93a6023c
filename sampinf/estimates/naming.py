"""Names for columns and dimensions that must not clash with a user's own."""

from collections.abc import Container


def unused_name(name: str, taken: Container[str]) -> str:
    """The name, followed by as many underscores as make it new."""
    while name in taken:
        name += "_"
    return name
