"""What to trace for the export of a Layer or function, and all that stands in its way."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import ConversionError
from ..nn.layer.layers import Layer
from ..tensor.core import as_tensor
from ..tracing.spec import InputSpec, map_nested
from .cache import cache_scope
from .exporter import Export, trace_alone
from .static_function import StaticFunction, to_static

SAMPLE_SIZE = 2


def _resolved(target: Any, input_spec: Sequence[Any] | None) -> tuple[Any, Any, Sequence[Any] | None]:
    """What to call, the function that names the parameters, and the spec."""
    plain = entry = target.forward if isinstance(target, Layer) else target
    if isinstance(entry, StaticFunction):
        plain, input_spec = entry.function, entry.known_spec if input_spec is None else input_spec
    return target if isinstance(target, Layer) else plain, plain, input_spec


def trace_export(target: Any, input_spec: Sequence[Any] | None) -> Export:
    return trace_alone(*_resolved(target, input_spec))


def obstacles(target: Any, input_spec: Sequence[Any] | None) -> list[ConversionError]:
    """All that stands in the way of an export: its own refusal, and each graph break of a sample call."""
    try:
        trace_export(target, input_spec)
    except ConversionError as error:
        found = [error]
    else:
        return []
    callee, _, spec = _resolved(target, input_spec)

    def sample(leaf: Any) -> Any:
        if not isinstance(leaf, InputSpec):
            return leaf
        return as_tensor(
            np.ones([n if isinstance(n, int) else SAMPLE_SIZE for n in leaf.shape], leaf.dtype.dtype)
        )

    function = to_static(callee.__call__ if isinstance(callee, Layer) else callee, backend="numpy")
    # The sample may not suit the model; the breaks that were met up to then still count.
    with cache_scope() as cache, contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(Exception):
        function(*map_nested(spec, sample))
    found += [programs.obstacle for programs in cache.programs.values() if programs.obstacle]
    return sorted(
        {error.location: error for error in reversed(found)}.values(), key=lambda e: e.location or ()
    )
