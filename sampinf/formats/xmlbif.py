"""XMLBIF. Versions 0.2 and 0.3 are read, and 0.3 is written."""

from collections.abc import Iterator

from sampinf.formats.draft import Draft, unsupported
from sampinf.formats.markup import (
    DECLARATION,
    Element,
    attribute,
    children,
    content,
    error_at,
    only,
    parse,
    text_element,
)
from sampinf.formats.writing import XML_TEXT, check_labels, full_table, rows
from sampinf.model.network import BayesianNetwork

_CHANCE_KINDS = ("", "nature", "chance", "discrete")


def read(file: str, text: str) -> BayesianNetwork:
    root = parse(file, text, "BIF")
    network = only(file, root, children(root), "NETWORK")
    parts, draft = children(network), Draft(file)
    for variable in parts.get("variable", []):
        _read_variable(variable, draft)
    for kind in ("definition", "probability"):
        for definition in parts.get(kind, []):
            _read_table(definition, draft, child_slowest=kind == "probability")
    return draft.network(network.sourceline)


def _read_variable(variable: Element, draft: Draft) -> None:
    parts = children(variable)
    name = content(only(draft.file, variable, parts, "NAME"))
    for kind in (attribute(variable, "TYPE"), *map(content, parts.get("type", []))):
        if kind.strip().lower() not in _CHANCE_KINDS:
            raise error_at(draft.file, variable, unsupported(name, kind))
    draft.declare(name, list(map(content, parts.get("outcome") or parts.get("value", []))), variable.sourceline)


def _read_table(definition: Element, draft: Draft, child_slowest: bool) -> None:
    parts, line = children(definition), definition.sourceline
    name = content(only(draft.file, definition, parts, "FOR"))
    family = draft.family(name, list(map(content, parts.get("given", []))), line)
    if len(parts.get("table", [])) != 1 or "entry" in parts:
        raise error_at(draft.file, definition, f"the numbers of {name!r} must be in one <TABLE>")
    draft.define(family, draft.table(family, content(parts["table"][0]), line, child_slowest), line)


def write(network: BayesianNetwork) -> Iterator[str]:
    check_labels(network, "XMLBIF", XML_TEXT, XML_TEXT)
    yield f'{DECLARATION}<BIF VERSION="0.3">\n<NETWORK>\n<NAME>network</NAME>\n'
    for node in network.nodes:
        yield f'<VARIABLE TYPE="nature">\n  {text_element("NAME", node.name)}\n'
        yield from (f"  {text_element('OUTCOME', state)}\n" for state in node.states)
        yield "</VARIABLE>\n"
    for node in network.nodes:
        yield f"<DEFINITION>\n  {text_element('FOR', node.name)}\n"
        yield from (f"  {text_element('GIVEN', parent)}\n" for parent in node.parents)
        yield "  <TABLE>\n"
        yield from (f"    {row}\n" for row in rows(full_table(node)))
        yield "  </TABLE>\n</DEFINITION>\n"
    yield "</NETWORK>\n</BIF>\n"
