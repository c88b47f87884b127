"""What surrounds the tensors in Paddle: devices, flags, utilities, and one-process forms of its GPU and
multi-process APIs.

One file here stands for a whole package of Paddle's. It has an empty `__path__` and an attribute for each
submodule, which is all that `import paddle.a.b.c` needs under the alias.
"""

from __future__ import annotations

import importlib
from typing import Any

_SHARED_WITH_BASE = """
    CPUPlace CUDAPinnedPlace CUDAPlace EagerParamBase LayerHelper ParamAttr _current_expected_place
    _no_check_dy2st_diff core get_default_dtype get_flags in_dygraph_mode in_dynamic_mode load save
    set_default_dtype set_flags
""".split()


def __getattr__(name: str) -> Any:
    if name not in _SHARED_WITH_BASE:
        raise AttributeError(f"graphlift does not have 'paddle.framework.{name}'")
    return getattr(importlib.import_module(".base", __name__), name)
