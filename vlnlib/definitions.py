"""The library's files as top-level definitions: the hash of each, and the names that it uses.

The hashes are of syntax trees, so they are the same under every version of Python. `released.txt`
has a line for each watched module: its name, the hash of its text, and those of its definitions.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from typing import Any, NamedTuple

from vlnlib.files import PACKAGE, digest, write_atomically
from vlnlib.loaded import is_watched

Name = tuple[str, str]  # a module, and a name in it; "" for all of them
RELEASED = PACKAGE / "released.txt"
IGNORED = ("annotation", "returns", "kind", "type_comment")  # fields that change no result


class Definition(NamedTuple):
    hash: str
    uses: set[Name]
    imported: bool


def on_disk() -> dict[str, str]:
    """The text of each watched module, as its file is now."""
    found = {}
    for path in PACKAGE.rglob("[!.]*.py"):
        parts = path.relative_to(PACKAGE).with_suffix("").parts
        if is_watched(module := ".".join(["vlnlib", *parts]).removesuffix(".__init__")):
            found[module] = path.read_text(encoding="utf-8-sig")
    return found


@cache
def released() -> dict[str, set[str]]:
    lines = (line.split() for line in RELEASED.read_text(encoding="utf-8").splitlines())
    return {module: set(hashes) for module, *hashes in lines}


@cache
def is_released(module: str, source: str) -> bool:
    """Whether this is the released text to the letter, which then need not be parsed."""
    return _hash(source) in released().get(module, ())


def listing() -> str:
    """What `released.txt` would hold if the files were released as they are."""
    lines = []
    for module, source in sorted(on_disk().items()):
        hashes = sorted(definition.hash for definition in definitions(module, source).values())
        lines.append(" ".join([module, _hash(source), *hashes]) + "\n")
    return "".join(lines)


def release() -> None:
    """Declare that the files, as they are, give the scores of the stored runs."""
    write_atomically(RELEASED, listing().encode())


@cache
def definitions(module: str, source: str) -> dict[str, Definition]:
    """By name. A name's definition is all the top-level statements that are about it."""
    is_package = PACKAGE.joinpath(*module.split(".")[1:]).is_dir()
    package = module if is_package else module.rpartition(".")[0]
    statements = defaultdict(list)
    for statement in _statements(ast.parse(source, module)):
        for name in _subjects(statement):
            statements[name].append(statement)
    found = {}
    for name, own in statements.items():
        nodes: list[ast.AST] = []
        tree = _plain(own, nodes)
        uses = {used for node in nodes for used in _uses(node, module, package)}
        found[name] = Definition(_hash([name, tree]), uses, isinstance(own[0], ast.ImportFrom))
    return found


def _statements(tree: ast.Module) -> Iterator[ast.stmt]:
    """With an import of its own for each imported name."""
    for node in tree.body:
        if isinstance(node, ast.ImportFrom):
            yield from (ast.ImportFrom(node.module, [one], node.level) for one in node.names)
        else:
            yield node


def _subjects(statement: ast.stmt) -> set[str]:
    """The names that a statement defines. A call or a loop may change any name in it."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    parts: list[Any] = [statement]
    if isinstance(statement, ast.Assign):
        parts = statement.targets
    elif isinstance(statement, ast.AnnAssign):
        parts = [statement.target]
    nodes = [node for part in parts for node in ast.walk(part)]
    names = {x.id for x in nodes if isinstance(x, ast.Name)}
    names |= {x.name for x in nodes if isinstance(x, ast.FunctionDef | ast.ClassDef)}
    return names | {x.asname or x.name.split(".")[0] for x in nodes if isinstance(x, ast.alias)}


def _uses(node: ast.AST, module: str, package: str) -> list[Name]:
    if isinstance(node, ast.Name):
        return [(module, node.id)]
    if isinstance(node, ast.Import):
        return [(one.name, "") for one in node.names]
    if isinstance(node, ast.ImportFrom):
        home = resolve_name("." * node.level + (node.module or ""), package)
        return [(home, one.name.strip("*")) for one in node.names]
    return []


def _plain(node: Any, nodes: list[ast.AST]) -> Any:
    """A tree as lists of text, without docstrings and annotations. `nodes` gets what is kept.

    Empty fields are left out, because newer Pythons have more of them.
    """
    if isinstance(node, list):
        return [_plain(item, nodes) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return ascii(node)
    nodes.append(node)
    fields = {k: x for k, x in ast.iter_fields(node) if k not in IGNORED and x not in (None, [])}
    if isinstance(node, ast.JoinedStr):  # some Pythons put empty texts into an f-string
        fields["values"] = [x for x in node.values if getattr(x, "value", None) != ""]
    return [type(node).__name__, {name: _plain(x, nodes) for name, x in fields.items()}]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _hash(value: object) -> str:
    return digest(value)[:10]
