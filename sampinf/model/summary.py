"""How a model shows itself in a notebook."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import islice

from sampinf.model.labels import quoted

SHOWN_ROWS = 40


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def html_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Sequence[str]]], total: int) -> str:
    """The first rows of a table in which each cell lists some labels."""

    def line(tag: str, cells: Iterable[str]) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in cells) + "</tr>"

    body = "".join(line("td", (quoted(labels, str) for labels in row)) for row in islice(rows, SHOWN_ROWS))
    rest = f"<div><small>... and {total - SHOWN_ROWS:,} more</small></div>" if total > SHOWN_ROWS else ""
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{escape(title)}</strong></p>'
        f"<table><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>{rest}</div>"
    )
