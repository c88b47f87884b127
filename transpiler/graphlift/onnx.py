"""`paddle.onnx`. It needs the `onnx` extra, which is imported on first use."""

from __future__ import annotations

import os
from typing import Any

from .jit.save import to_model


def export(
    layer: Any, path: str | os.PathLike[str], input_spec: Any = None, *, output_spec: Any = None
) -> None:
    """Write a Layer or a function to `path + ".onnx"`."""
    from .interop.onnx import write_onnx

    if not os.path.basename(path):
        raise ValueError(f"the path must end in a file's name without its suffix, not {os.fspath(path)!r}")
    write_onnx(to_model(layer, input_spec, output_spec), f"{os.fspath(path)}.onnx")
