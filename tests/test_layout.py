"""The source keeps to its layers."""

import ast
import re
from pathlib import Path

import facestream

PACKAGE = Path(facestream.__file__).parent
#: A part imports only from its own layer and those below it. Modules that are not listed are at the bottom.
LAYERS = [
    {"__init__", "__main__", "cli"},
    {"client", "evaluation", "offline", "runtime", "training", "web"},
    {"sinks", "sources", "transport"},
    {"stages"},
    {"config"},
    {"detector"},
]


def depth(part):
    return next((index for index, layer in enumerate(LAYERS) if part in layer), len(LAYERS))


def modules():
    for path in sorted(PACKAGE.rglob("*.py")):
        yield path.relative_to(PACKAGE).parts[0].removesuffix(".py"), path


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{name.name}".split(".") for name in node.names)
        elif isinstance(node, ast.Import):
            yield from (name.name.split(".") for name in node.names)


def test_imports_point_one_way():
    upwards = [
        (path, name)
        for part, path in modules()
        for name in imports(path)
        if name[0] == "facestream" and depth(name[1]) < depth(part)
    ]
    assert upwards == []


def test_only_transport_talks_to_redis():
    command = re.compile(r"link\.(ask|batch|call|client|gather)\b|transaction\.do\(")
    talkers = [
        path
        for part, path in modules()
        if part != "transport"
        and (
            command.search(path.read_text()) or any(name[0] in ("redis", "hiredis") for name in imports(path))
        )
    ]
    assert talkers == []
