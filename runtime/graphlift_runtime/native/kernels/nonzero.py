"""The positions at which a vector of bools is true, and their count."""

from __future__ import annotations

from graphlift_runtime.native.kernel import Call
from graphlift_runtime.native.llvm import I64, Index, Value

# Each step writes a whole vector and then counts only part of it, so the result needs room to spare.
SPARE_POSITIONS = 8


def emit_nonzero(call: Call) -> None:
    b, (flags,), (positions, total) = call.b, call.inputs, call.outputs
    lanes = SPARE_POSITIONS if b.target.has_masks else 1
    count = b.variable(0)

    def append(start: Index, mask: Value | None) -> None:
        chosen, candidates = b.load(flags.pointer + start, lanes, mask), b.iota(lanes) + start
        if lanes > 1:
            candidates = b.intrinsic("experimental.vector.compress", candidates, chosen, candidates)
        b.store(positions.pointer + count.value, candidates)
        count.set(count.value + (b.intrinsic("ctpop", b.bits(chosen)) if lanes > 1 else b.cast(chosen, I64)))

    b.vector_loop(flags.dims[0], lanes, append)
    b.store(total.pointer, count.value)
