"""Imports run one way."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "sampinf"

# What each part may import, besides itself and `errors`.
ALLOWED = {
    "errors": "",
    "model": "",
    "formats": "model",
    "problem": "model",
    "exact": "problem model",
    "estimates": "problem model",
    "samplers": "exact estimates problem model",
    "tasks": "samplers exact estimates problem formats model",
    "learning": "tasks samplers exact estimates problem formats model",
    "plots": "learning tasks estimates formats model",
    "cli": "plots learning tasks estimates formats model",
    "__main__": "cli",
    "__init__": "",
}
INTEGERS_ONLY = ("problem", "exact", "estimates", "samplers")


def imports():
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                yield from ((part, f"{node.module}.{alias.name}".split(".")) for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from ((part, alias.name.split(".")) for alias in node.names)


def test_imports_run_one_way():
    edges = {(part, name[1]) for part, name in imports() if name[0] == "sampinf" and name[1:2] and name[1] in ALLOWED}
    assert ("tasks", "samplers") in edges
    assert {(part, other) for part, other in edges if other not in (part, "errors", *ALLOWED[part].split())} == set()


def test_inference_sees_no_labels():
    used = {name[2] for part, name in imports() if part in INTEGERS_ONLY and name[:2] == ["sampinf", "model"]}
    assert used == {"indexed"}
