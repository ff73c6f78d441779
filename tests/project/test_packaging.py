import subprocess
import sys
import tomllib

from markdown_pages import ROOT

import sigma

SETUP = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]


def files_by_package():
    for top, folder in SETUP["package-dir"].items():
        for path in (ROOT / folder).rglob("[!.]*"):
            if path.is_file() and "__pycache__" not in path.parts:
                yield ".".join([top, *path.relative_to(ROOT / folder).parts[:-1]]), path


def test_every_package_is_listed():
    assert sorted(SETUP["packages"]) == sorted({package for package, _ in files_by_package()})


def test_every_data_file_ships():
    patterns = ["*.py", *SETUP["package-data"]["*"]]
    assert [path for _, path in files_by_package() if not any(map(path.match, patterns))] == []


def test_every_public_name_exists_and_is_documented():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    for name in sigma.__all__:
        assert getattr(sigma, name).__name__ == name
        assert f"`{name}" in page or f"sigma.{name}" in page


def test_importing_sigma_loads_no_large_library():
    script = "import sigma, sys; print(*{'lark', 'numba', 'numpy', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []


def test_the_changelog_has_this_version():
    assert f"## {sigma.__version__}\n" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
