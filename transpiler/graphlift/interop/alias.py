"""Makes `import paddle` give graphlift, in this process only."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from .. import conversion

ALIAS, PACKAGE = "paddle", "graphlift"


def _is_within(name: str, package: str) -> bool:
    return name.partition(".")[0] == package


def _child(parent: ModuleType, leaf: str) -> Any:
    """A real submodule, or else the attribute that stands for one of Paddle's."""
    name = f"{parent.__name__}.{leaf}"
    is_real = _is_within(name, PACKAGE) and (name in sys.modules or importlib.util.find_spec(name))
    return importlib.import_module(name) if is_real else getattr(parent, leaf, None)


class AliasImporter:
    """Finds `paddle.x`, and loads it as the module object of `graphlift.x`, so each class exists once."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not _is_within(name, ALIAS):
            return None
        parent, _, leaf = name.rpartition(".")
        module = _child(sys.modules[parent], leaf) if parent else sys.modules[PACKAGE]
        if not isinstance(module, ModuleType):
            raise ModuleNotFoundError(f"No module named '{name}': graphlift does not have it", name=name)
        return ModuleSpec(name, self, loader_state=module, is_package=hasattr(module, "__path__"))  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's own empty module takes the alias's `__spec__`, so the real one keeps its own."""

    def exec_module(self, placeholder: ModuleType) -> None:
        assert placeholder.__spec__
        sys.modules[placeholder.__name__] = placeholder.__spec__.loader_state


@conversion.eager_only
def install_as_paddle() -> None:
    """From now on `import paddle[.x]` gives `graphlift[.x]`, even where PaddlePaddle is installed."""
    if sys.modules.get(ALIAS, sys.modules[PACKAGE]) is not sys.modules[PACKAGE]:
        raise RuntimeError(
            "PaddlePaddle is already imported; call install_as_paddle() before `import paddle`"
        )
    if not any(isinstance(finder, AliasImporter) for finder in sys.meta_path):
        sys.meta_path.insert(0, AliasImporter())
    for name, module in list(sys.modules.items()):
        if _is_within(name, PACKAGE):
            sys.modules[ALIAS + name.removeprefix(PACKAGE)] = module
