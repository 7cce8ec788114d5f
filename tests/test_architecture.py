"""The package's layers import in one direction, and the extras use only what users can."""

import ast
from importlib import import_module

import nbformat
import pytest
from IPython.core.inputtransformer2 import TransformerManager

from tests.helpers import ROOT, flags, python

CORE = ["datasets", "metrics", "envs", "models", "training", "recipes"]
EXTRAS = ["extras.templates", "extras.rivals", "extras.scout", "vision", "scenes"]
# Beneath the core, and no part of the subject
PLUMBING = ["errors", "files", "progress", "outputs", "registry"]
PLUMBING += ["loaded", "definitions", "fingerprint", "edits"]
ABOVE = [
    "sight",
    "scoring",
    "records",
    "text_agents",
    "plug",
    "analysis",
    "study",
    "viz",
    "gym",
    "assignments",
    "publish",
    "cli",
]
ORDER = [*PLUMBING, *CORE, *EXTRAS, *ABOVE, "__main__"]
FILES = [x for x in (ROOT / "vlnlib").rglob("*.py") if x.parent.name != "extras"]
FILES.remove(ROOT / "vlnlib/__init__.py")


def layer(module):
    name = module.removeprefix("vlnlib.")
    return next(x for x in ORDER if name == x or name.startswith(f"{x}."))


def layer_of(path):
    return layer(".".join(path.relative_to(ROOT).with_suffix("").parts))


def imports(source):
    """Each (module, name) that is taken from vlnlib, except for type annotations alone."""
    tree = ast.parse(source)
    tree.body = [x for x in tree.body if not ast.unparse(x).startswith("if TYPE_CHECKING")]
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("vlnlib"):
            yield from ((node.module, one.name) for one in node.names if one.name != "__version__")
        elif isinstance(node, ast.Import):
            yield from ((one.name, "") for one in node.names if one.name.startswith("vlnlib."))


def target(module, name):
    return layer(f"vlnlib.{name}" if module == "vlnlib" else module)


def is_public(module, name):
    if module == "vlnlib":
        return hasattr(import_module(f"vlnlib.{name}"), "__all__")
    return module == f"vlnlib.{layer(module)}" and name in import_module(module).__all__


def test_no_layer_imports_one_above_it():
    upward = [
        (path.name, module)
        for path in FILES
        for module, name in imports(path.read_text(encoding="utf-8"))
        if ORDER.index(target(module, name)) > ORDER.index(layer_of(path))
    ]
    assert upward == []


def test_the_extras_use_only_the_public_names_of_other_packages():
    private = [
        (path.name, module, name)
        for path in FILES
        if layer_of(path) in EXTRAS
        for module, name in imports(path.read_text(encoding="utf-8"))
        if target(module, name) not in (*PLUMBING, layer_of(path)) and not is_public(module, name)
    ]
    assert private == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/**/*.ipynb")), ids=lambda x: x.stem)
def test_a_notebook_uses_only_public_names(path):
    cells = [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    used = [x for cell in cells for x in imports(TransformerManager().transform_cell(cell))]
    assert used and [x for x in used if not is_public(*x)] == []


def test_training_a_papers_agent_loads_no_extra_and_leaves_the_process_as_it_was():
    program = f"""
import gc, sys
before = gc.get_threshold()
from vlnlib.cli import main
assert main(["train", "arc-l2stop", *{flags()}]) == 0
print([x for x in {EXTRAS} if f"vlnlib.{{x}}" in sys.modules], before == gc.get_threshold())
"""
    with python("-c", program) as process:
        assert process.communicate()[0].endswith("[] True\n")
