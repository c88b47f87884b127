"""Running sums, products and extremes along an axis, in NumPy's order."""

from __future__ import annotations

from graphlift_runtime.ir import dims
from graphlift_runtime.native.kernel import Call
from graphlift_runtime.native.llvm import Index, Type, Value
from graphlift_runtime.native.loops.arithmetic import COMBINERS
from graphlift_runtime.native.loops.tiling import THREADED_WORK
from graphlift_runtime.native.support.pool import parallel_for


def emit_scan(call: Call) -> None:
    b, (x,), (result,) = call.b, call.inputs, call.outputs
    axis, combine, shape = call.node.op.axis, COMBINERS[call.node.op.combine], call.node.outputs[0].shape
    outer, length, inner = (
        call.dim(dims.product(part)) for part in (shape[:axis], [shape[axis]], shape[axis + 1 :])
    )
    lanes = b.lanes(Type.of(call.node.outputs[0].dtype))
    with parallel_for(b, outer, outer * length * inner > THREADED_WORK // 8) as (block, _):
        source, target = x.pointer + block * length * inner, result.pointer + block * length * inner
        b.copy(target, source, inner)
        if isinstance(inner, int) and inner == 1:
            total = b.variable(b.load(source))
            with b.loop(1, length) as step:
                total.set(combine(total.value, b.load(source + step)))
                b.store(target + step, total.value)
            return
        with b.loop(1, length) as step:

            def advance(column: Index, mask: Value | None) -> None:
                at = step * inner + column
                b.store(
                    target + at,
                    combine(b.load(target + (at - inner), lanes, mask), b.load(source + at, lanes, mask)),
                    mask,
                )

            b.vector_loop(inner, lanes, advance)
