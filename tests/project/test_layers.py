import ast

import networkx as nx
from markdown_pages import ROOT

BASICS = ["errors", "text", "files", "formats", "extras", "garbage", "cache"]
ENGINE = ["piecewise", "vm", "tables", "language", "graph", "viz", "ir", "compiler", "runtime", "explain", "agent"]
LAYERS = [*BASICS, *ENGINE, "testing", "interop", "sklearn", "cli", "__main__"]


def imported_by(path):
    """Every import in a file, those inside functions and those for type checkers too, as the parts of its name."""
    names = list(named_by(path))
    nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    used = {ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute)}
    for package in names:  # which imports a name of its stub when that is used
        if package != ["sigma"] and (stub := ROOT.joinpath(*package, "__init__.pyi")).exists():
            yield from (name for name in named_by(stub) if f"{package[-1]}.{name[-1]}" in used)
    yield from names


def named_by(path):
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else ()
            yield from ([*start, *(node.module.split(".") if node.module else ()), alias.name] for alias in node.names)


def rank(name):
    """The public API, as in `import sigma` or `from sigma import load`, reaches as far as interop."""
    return LAYERS.index(name[1] if name[1:] and name[1] in LAYERS else "interop")


def test_imports_run_one_way():
    upward = []
    for path in sorted((ROOT / "sigma").rglob("*.py")):
        own = rank(path.relative_to(ROOT).with_suffix("").parts)
        names = [name for name in imported_by(path) if name[0] == "sigma" and rank(name) > own]
        upward += [f"{path.relative_to(ROOT)} imports {'.'.join(name)}" for name in names]
    assert upward == []


def test_every_module_has_a_layer():
    modules = {path.relative_to(ROOT).with_suffix("").parts[1] for path in (ROOT / "sigma").rglob("*.py")}
    assert modules == {*LAYERS, "__init__"}


def test_no_modules_import_each_other():
    paths = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in (ROOT / "sigma").rglob("*.py")}
    paths = {name.removesuffix(".__init__"): path for name, path in paths.items()}
    imports = nx.DiGraph()
    for module, path in paths.items():
        for name in imported_by(path):
            imports.add_edge(module, ".".join(name if ".".join(name) in paths else name[:-1]))
    assert [sorted(loop) for loop in nx.strongly_connected_components(imports) if len(loop) > 1] == []
