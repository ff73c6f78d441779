"""Every public name has a docstring, and the manual mentions it."""

import inspect
import pkgutil
import re
from functools import cached_property

import pytest
from markdown_pages import DOCS

import sigma
from sigma.sklearn import SigmaClassifier, SigmaRegressor

PUBLIC = {name: getattr(sigma, name) for name in sigma.__all__}
PUBLIC |= {each.__name__: each for each in (SigmaClassifier, SigmaRegressor)}
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in DOCS)


def members_of(value):
    """The names of the methods and properties that Sigma gives a class."""
    classes = [each for each in getattr(value, "__mro__", ()) if each.__module__.startswith("sigma.")]
    members = {name: member for each in classes for name, member in vars(each).items() if not name.startswith("_")}
    kinds = property | cached_property | classmethod | staticmethod
    return [name for name, member in members.items() if inspect.isfunction(member) or isinstance(member, kinds)]


@pytest.mark.parametrize("name", PUBLIC)
def test_it_and_its_members_have_docstrings(name):
    value = PUBLIC[name]
    assert value.__doc__ and not value.__doc__.startswith(f"{name}(")  # a dataclass makes one up from its signature
    assert [member for member in members_of(value) if not inspect.getdoc(getattr(value, member))] == []


def test_the_manual_mentions_every_name():
    assert [name for name in PUBLIC if not re.search(rf"(`|sigma\.|sklearn\.){name}\b", MANUAL)] == []


@pytest.mark.parametrize(
    "path",
    [
        "sigma.graph.network:factor_graph",
        "sigma.interop.classifiers:Classifier",
        "sigma.interop.classifiers:learn",
        "sigma.interop.pictures:save_plots",
        "sigma.interop.reports:Reporter",
        "sigma.interop.sweeps:sweep",
    ],
)
def test_a_name_can_be_imported_from_its_own_package_too(path):
    assert pkgutil.resolve_name(path) is PUBLIC[path.partition(":")[2]]
