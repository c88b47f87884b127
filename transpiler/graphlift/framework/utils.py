"""`paddle.utils`: nested structures, imports, names and the folder of downloaded weights."""

from __future__ import annotations

import hashlib
import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import TypeVar

from .. import conversion
from ..interop.protocols import from_dlpack, to_dlpack
from ..nn import parameters
from ..tensor.nests import flatten, is_sequence, map_structure, pack_sequence_as
from .absent import lacking

__all__ = ["flatten", "from_dlpack", "is_sequence", "map_structure", "pack_sequence_as", "to_dlpack"]
__path__: list[str] = []
__getattr__ = lacking("utils")
dlpack = download = layers_utils = sys.modules[__name__]

T = TypeVar("T")
WEIGHTS_HOME = "~/.cache/paddle/hapi/weights"
unique_name = SimpleNamespace(generate=conversion.eager_only(lambda key: parameters.unique_name(key)))


@conversion.eager_only
def try_import(module_name: str, err_msg: str | None = None) -> ModuleType:
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        raise ImportError(
            err_msg or f"this code needs the package {module_name}; install it first"
        ) from error


def deprecated(update_to: str = "", since: str = "", reason: str = "", level: int = 0) -> Callable[[T], T]:
    if level > 1:
        raise NotImplementedError("graphlift does not have deprecated(level=2), which forbids the call")
    return lambda function: function


def is_url(path: str) -> bool:
    return path.startswith(("http://", "https://"))


@conversion.eager_only
def get_path_from_url(url: str, root_dir: str, md5sum: str | None = None) -> str:
    """Where Paddle keeps that file. graphlift never uses the network, so it must be there already."""
    path = Path(root_dir).expanduser() / url.rpartition("/")[2]
    if not path.exists():
        raise FileNotFoundError(f"graphlift downloads nothing: fetch {url} and save it as {path}")
    if md5sum and hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest() != md5sum:
        raise ValueError(f"{path} does not have the checksum {md5sum}; fetch {url} again")
    return str(path)


@conversion.eager_only
def get_weights_path_from_url(url: str, md5sum: str | None = None) -> str:
    return get_path_from_url(url, WEIGHTS_HOME, md5sum)
