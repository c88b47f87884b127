"""Imports a model file by its path, with the packages that it lies in."""

from __future__ import annotations

import ast
import importlib.util
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from .. import install_as_paddle
from .faults import Fault, users_code


def import_file(path: Path) -> ModuleType:
    """The file sees its package, its neighbours and the current folder, and none of our arguments."""
    if not path.is_file():
        raise Fault(f"there is no file {path}")
    file = (path.parent.resolve() if ".." in path.parts else path.parent.absolute()) / path.name
    install_as_paddle()
    with users_code(f"cannot import {path}"):
        packages = _packages_around(file)
        places = packages if packages and file.name == "__init__.py" else [*packages, file]
        sys.path = [str(places[0].parent), *sys.path, str(file.parent), str(Path.cwd())]
        sys.argv = [str(path)]
        module = _load(places[0], None)
        for place in places[1:]:
            module = _load(place, module)
        return module


def _packages_around(file: Path) -> list[Path]:
    """Outermost first. A folder that a relative import reaches is a package, even without `__init__.py`."""
    nodes = ast.walk(ast.parse(file.read_bytes(), str(file)))
    reach = max((node.level for node in nodes if isinstance(node, ast.ImportFrom)), default=0)
    packages: list[Path] = []
    for folder in file.parents:
        if len(packages) >= reach and not (folder / "__init__.py").is_file():
            break
        packages.insert(0, folder)
    return packages


def _load(place: Path, package: ModuleType | None) -> ModuleType:
    """By path, since the name may have a dot in it or be taken, as `code` or `types` is."""
    leaf = (place.name if place.is_dir() else place.stem).replace(".", "-")
    name = f"{package.__name__}.{leaf}" if package else leaf
    if package and name in sys.modules:
        return sys.modules[name]
    while name in sys.modules or name in sys.stdlib_module_names:
        name += "_"
    source = place / "__init__.py" if place.is_dir() else place
    spec: Any
    if source.is_file():
        spec = importlib.util.spec_from_loader(name, SourceFileLoader(name, str(source)))
    else:
        spec = ModuleSpec(name, None)
        spec.submodule_search_locations = [str(place)]
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if package:
        setattr(package, leaf, module)
    return module
