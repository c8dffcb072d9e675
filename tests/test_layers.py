"""Each layer imports only those before it, and keeps to its own business."""

import ast
import graphlib
import re

import pytest

import nutmeg_pyro as nm
from tests.support import ROOT

PACKAGE = ROOT / "nutmeg_pyro"
LAYERS = [
    {"errors", "files", "parallel"},
    {"data"},
    {"language"},
    {"models"},
    {"inference"},
    {"results"},
    {"fitting"},
    {"standalone", "analysis"},
    {"report", "downstream"},
    {"experiments"},
    {"__init__", "__main__"},
]
RANK = {name: n for n, names in enumerate(LAYERS) for name in names}
SOURCES = {path.relative_to(PACKAGE): path.read_text("utf-8") for path in PACKAGE.rglob("*.py")}
MODELS = set(nm.models.__all__) - {"Model"}


def layer(path):
    return path.parts[0].removesuffix(".py")


def imports(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_layers_import_in_order():
    upward = [
        (str(path), name)
        for path, source in SOURCES.items()
        for name in imports(source)
        if name.startswith("nutmeg_pyro.") and RANK.get(name.split(".")[1], 0) > RANK[layer(path)]
    ]
    assert upward == []


@pytest.mark.parametrize(
    ("own", "stranger"), [("data", "pyro"), ("inference", "nutmeg_pyro.models")]
)
def test_a_layer_knows_nothing_of(own, stranger):
    names = [name for path, text in SOURCES.items() if layer(path) == own for name in imports(text)]
    assert names and not [name for name in names if name.startswith(f"{stranger}.")]


@pytest.mark.parametrize(
    ("pattern", "home"),
    [
        (rf"(isinstance|issubclass|type)\(.*\b({'|'.join(MODELS)})\b", "models"),
        (r"""["'](confusion|prevalence)["']""", "models"),
        (r"result\._[a-z]", "results"),
        (r"""infer"\]\S*["']_|\._validate_args""", "inference/"),
    ],
)
def test_private_knowledge_stays_at_home(pattern, home):
    found = [path.as_posix() for path, source in SOURCES.items() if re.search(pattern, source)]
    assert [path for path in found if not path.startswith((home, "results/migrations"))] == []


def test_other_layers_use_only_the_engines_front_door():
    inside = [
        (str(path), name)
        for path, source in SOURCES.items()
        for name in imports(source)
        if layer(path) != "inference" and re.match(r"nutmeg_pyro\.inference\.\w+\.", name)
    ]
    assert inside == []


def test_the_engine_has_no_import_circle():
    order = ["runtime", "program", "likelihood", "posterior", "factors", "fit", "stock"]
    graph = {
        ".".join(("nutmeg_pyro", *path.with_suffix("").parts)): {
            name.rpartition(".")[0]
            for name in imports(source)
            if name.startswith("nutmeg_pyro.inference.")
        }
        for path, source in SOURCES.items()
        if layer(path) == "inference" and path.name != "__init__.py"
    }
    graphlib.TopologicalSorter(graph).prepare()
    upward = {
        (module, other)
        for module, others in graph.items()
        for other in others
        if order.index(other.split(".")[2]) > order.index(module.split(".")[2])
    }
    assert upward == {("nutmeg_pyro.inference.fit.search", "nutmeg_pyro.inference.stock")}


def test_nothing_in_pyro_is_patched():
    for path, source in SOURCES.items():
        names = {name.rpartition(".")[2] for name in imports(source) if name.startswith("pyro")}
        patched = [
            ast.unparse(node)
            for node in ast.walk(ast.parse(source))
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        ]
        assert not [own for own in patched if own.split(".")[0] in names], path


def test_migrations_and_live_models_know_nothing_of_each_other():
    for path, source in SOURCES.items():
        names = " ".join(imports(source))
        assert "migrations" not in path.parts or "nutmeg_pyro.models" not in names, path
        assert "migrations" not in names or "migrations" in path.parts or path.stem == "storage"
