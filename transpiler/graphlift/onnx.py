"""`paddle.onnx`. It needs the `onnx` extra, which is imported on first use."""

from __future__ import annotations

import os
from typing import Any

from .jit.save import file_prefix, to_model


def export(
    layer: Any,
    path: str | os.PathLike[str],
    input_spec: Any = None,
    opset_version: int | None = None,
    *,
    output_spec: Any = None,
) -> None:
    """Write a Layer or a function to `path + ".onnx"`."""
    from .interop.onnx.write import OPSET, write_onnx

    if opset_version not in (None, OPSET):
        raise NotImplementedError(f"graphlift writes opset {OPSET} only: leave out opset_version")
    file = f"{file_prefix(path)}.onnx"
    write_onnx(to_model(layer, input_spec, output_spec), file)
