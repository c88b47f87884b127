"""Matmul, convolution and their kin: kernels with loops of their own, and the passes that prepare for them.

`rewrite` runs first, and may bring in ops private to this package. Whatever then depends only on
weights and constants runs once, in `bind`, through those ops' NumPy kernels; that is how weights are
packed. Such results, like all scratch memory and intermediate results, are aligned to 64 bytes.

A kernel registers with `native.kernel.kernel`, and is given a `Call`:

    @kernel(RowSums, contiguous_axes=lambda node: [1], has_epilogue=True)
    def row_sums(call: Call) -> None:
        b, (x,) = call.b, call.inputs
        rows, columns = x.dims
        lanes = b.lanes(F32)
        with parallel_for(b, rows, worthwhile=rows * columns > 50_000) as (row, thread):
            total = b.variable(0.0, F32.vector(lanes))

            def add(column: Index, mask: Value | None) -> None:
                total.set(total.value + b.load(x.at(row, column), lanes, mask))

            b.vector_loop(columns, lanes, add)
            call.store([row], b.reduce(total.value))

Sizes are Python ints where they are known, else `llvm.Value`s with the same operators. The body becomes
a function of its own, so equal kernels are compiled once. It is skipped when every result is empty.
With `has_epilogue`, the elementwise ops that follow are fused into `call.store`, which must be given
each element exactly once; the result itself may then never be in memory.
"""

from graphlift_runtime import ops
from graphlift_runtime.ir import Program
from graphlift_runtime.native.dense.image_loop import loop_over_images
from graphlift_runtime.native.dense.selection import Selector
from graphlift_runtime.native.llvm import Target
from graphlift_runtime.optimize import hoist, remove_dead


def rewrite(program: Program, target: Target) -> Program:
    """The same Program, in the ops and layouts that the kernels here are fastest on."""
    if not any(isinstance(node.op, ops.Matmul | ops.Conv) for node in program.body.walk()):
        return program
    return hoist(remove_dead(Selector(target).rewrite(loop_over_images(program, target))))
