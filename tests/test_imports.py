"""Imports point one way, and only transport/ knows Redis."""

import ast
import re
from pathlib import Path

import facestream

PACKAGE = Path(facestream.__file__).parent
#: A part may import itself and the parts in later rows. Those in no row, such as errors.py, import no part.
LAYERS = [
    ["cli"],
    ["runtime", "web", "training", "client"],
    ["evaluation"],
    ["offline"],
    ["transport", "sources", "sinks"],
    ["stages"],
    ["config"],
    ["detector"],
]
DEPTHS = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}


def modules():
    for path in sorted(PACKAGE.rglob("*.py")):
        if (part := path.relative_to(PACKAGE).parts[0].removesuffix(".py")) not in ("__init__", "__main__"):
            yield path.relative_to(PACKAGE), part, ast.parse(path.read_text())


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_point_one_way():
    wrong = {
        f"{path} imports {name[1]}"
        for path, part, tree in modules()
        for name in imported(tree)
        if name[0] == "facestream" and name[1] in DEPTHS.keys() - {part}
        if DEPTHS[name[1]] <= DEPTHS.get(part, len(LAYERS))
    }
    assert not wrong, "\n".join(sorted(wrong))


def test_only_transport_speaks_to_redis():
    speaks = re.compile(r"(^|[._])link\.(call|batch|gather|ask|open)$")
    wrong = {
        str(path)
        for path, part, tree in modules()
        if part != "transport"
        if any(name[0] in ("redis", "hiredis") for name in imported(tree))
        or any(
            isinstance(node, ast.Call)
            and isinstance(node.func, ast.Attribute)
            and speaks.search(ast.unparse(node.func))
            for node in ast.walk(tree)
        )
    }
    assert not wrong
