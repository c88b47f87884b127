"""A node without native code runs its NumPy kernel, on arrays over the native buffers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from graphlift_runtime.errors import RunError
from graphlift_runtime.ir import dims, map_dims, symbols_in
from graphlift_runtime.native.emit.storage import Storage
from graphlift_runtime.native.launch.lists import flatten, unflatten
from graphlift_runtime.native.llvm import Index
from graphlift_runtime.native.loops.steps import Callback, Stored
from graphlift_runtime.native.support.bridge import array_at


def emit_callback(storage: Storage, step: Callback) -> None:
    """Two calls: the first computes and reports the results' sizes, and the second fills their buffers."""
    frame, handler = storage.frame, _Handler(step)

    def described(tensors: Sequence[Stored]) -> list[Index]:
        return [word for t in tensors for word in (storage.pointer(t.buffer), *map(frame.dim, t.shape))]

    arguments = [*(frame.symbols[symbol] for symbol in handler.symbols), *described(step.inputs)]
    sizes = frame.call_python(handler.compute, arguments, len(step.outputs.symbols))
    frame.symbols.update(zip(step.outputs.symbols, sizes))
    for buffer in step.written:
        storage.allocate(buffer)
    if step.written:
        frame.call_python(handler.deliver, described(step.outputs.tensors))


class _Handler:
    def __init__(self, step: Callback) -> None:
        self.step, self.symbols = step, sorted(symbols_in(step.node.op))
        # By the address of the caller's words, which tells concurrent calls apart.
        self._undelivered: dict[int, list[np.ndarray]] = {}

    def compute(self, words: np.ndarray) -> None:
        node, given = self.step.node, iter(words.tolist())
        values = {symbol: next(given) for symbol in self.symbols}
        op = map_dims(node.op, lambda dim: dims.substitute(dim, values)) if values else node.op
        operands = unflatten([_array(tensor, given) for tensor in self.step.inputs], node.inputs)
        try:
            with np.errstate(all="ignore"):
                results: Any = op.kernel(*operands)
        except (RunError, ArithmeticError, LookupError, ValueError) as error:
            raise RunError(getattr(error, "message", str(error)), node.location) from None
        arrays = flatten(results if isinstance(results, tuple) else [results], node.outputs)
        for position, (tensor, axis) in enumerate(self.step.outputs.symbols.values()):
            words[position] = arrays[tensor].shape[axis]
        if arrays:
            self._undelivered[words.ctypes.data] = arrays

    def deliver(self, words: np.ndarray) -> None:
        given = iter(words.tolist())
        for tensor, result in zip(self.step.outputs.tensors, self._undelivered.pop(words.ctypes.data)):
            target = _array(tensor, given)
            target[...] = np.reshape(result, target.shape)


def _array(tensor: Stored, words: Iterator[int]) -> np.ndarray:
    return array_at(next(words), tensor.buffer.dtype, [next(words) for _ in tensor.shape])
