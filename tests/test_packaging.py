"""pyproject.toml and requirements/ list what the code imports."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = {
    name: each
    for name, each in PROJECT["optional-dependencies"].items()
    if name not in ("benchmarks", "dev", "recipes")
}


def names(requirements):
    return {canonicalize_name(Requirement(each).name) for each in requirements}


def imported_distributions():
    modules = set()
    for path in (ROOT / "hf_textclf").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                modules |= {each.name for each in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    packages = {module.partition(".")[0] for module in modules} - {*sys.stdlib_module_names, "hf_textclf"}
    providers = packages_distributions()
    return {canonicalize_name(providers.get(package, [package])[0]) for package in packages}


def test_the_dependencies_are_what_the_code_imports():
    imported, required = imported_distributions(), names(PROJECT["dependencies"])
    assert imported - required - names(each for extra in EXTRAS.values() for each in extra) == set()
    assert required - imported <= {"accelerate"}  # the Trainer needs it


def test_the_small_installs_have_the_same_bounds():
    declared = {*PROJECT["dependencies"], *EXTRAS["serve"]}
    lines = {line for path in (ROOT / "requirements").iterdir() for line in path.read_text("utf-8").splitlines()}
    assert set(EXTRAS["serve"]) <= {line for line in lines if line[0].isalpha()} <= declared
