"""How models and results show themselves in a notebook."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import islice

from sampinf.model.labels import quoted

SHOWN_ROWS = 40


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def html_table(
    title: str,
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    labels: int,
    notes: Sequence[str] = (),
    alerts: Sequence[str] = (),
) -> str:
    """The first `labels` columns align left, and the rest right."""

    def line(row: Sequence[str], tag: str) -> str:
        cells = (
            f'<{tag} style="text-align:{"left" if at < labels else "right"}">{escape(cell)}</{tag}>'
            for at, cell in enumerate(row)
        )
        return f"<tr>{''.join(cells)}</tr>"

    parts = [f"<p><strong>{escape(title)}</strong></p>"]
    parts += [f'<p style="color:#c0392b"><strong>{escape(alert)}</strong></p>' for alert in alerts]
    if rows:
        body = "".join(line(row, "td") for row in rows)
        parts.append(f"<table><thead>{line(header, 'th')}</thead><tbody>{body}</tbody></table>")
    parts += [f"<div><small>{escape(note)}</small></div>" for note in notes]
    # The classes stop a notebook from typesetting what lies between two dollar signs in a name.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def html_lists(title: str, header: Sequence[str], rows: Iterable[Sequence[Sequence[str]]], total: int) -> str:
    """The first rows of a table in which each cell lists some labels."""
    first = [[quoted(labels, str) for labels in row] for row in islice(rows, SHOWN_ROWS)]
    notes = [f"... and {total - SHOWN_ROWS:,} more"] if total > SHOWN_ROWS else []
    return html_table(title, header, first, len(header), notes)
