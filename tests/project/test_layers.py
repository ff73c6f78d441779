import ast

from markdown_pages import ROOT

LAYERS = ["errors", "text", "files", "extras", "piecewise", "tables", "language", "graph", "kernels", "plan", "agent", "interop", "cli", "__main__"]


def imported_by(path):
    """Every import in a file, those inside functions and those for type checkers too, as the parts of its name."""
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else ()
            yield from ([*start, *(node.module.split(".") if node.module else ()), alias.name] for alias in node.names)


def test_imports_run_one_way():
    upward = []
    for path in sorted(set((ROOT / "sigma").rglob("*.py")) - {ROOT / "sigma" / "__init__.py"}):
        layer = path.relative_to(ROOT).parts[1].removesuffix(".py")
        allowed = [["sigma", name] for name in [*LAYERS[: LAYERS.index(layer) + 1], "__version__"]]
        names = [name for name in imported_by(path) if name[0] == "sigma" and name[:2] not in allowed]
        upward += [f"{path.relative_to(ROOT)} imports {'.'.join(name)}" for name in names]
    assert upward == []
