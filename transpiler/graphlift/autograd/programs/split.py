"""Makes the two Programs that a differentiated call runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.builder import Builder
from graphlift_runtime.ir import Block, Program, TensorType, Value
from graphlift_runtime.optimize import Rewriter

from .activity import depending_on
from .cotangents import Cotangent, is_list
from .lists import INDEX, list_type
from .residuals import residuals_of
from .reverse import FLAG, Reversal


@dataclass
class Split:
    """`forward` takes the inputs and weights, and gives the outputs and then the residuals.

    `backward` takes those of the forward pass's arguments and results that `saved` picks. Then it takes
    the gradient of each output that needs one; where there are several, a tensor's comes with a flag
    that says whether it counts. It gives the gradient of each argument in `reached`, with a flag where
    `reached` says so.
    """

    forward: Program
    backward: Program
    saved: list[int]
    reached: dict[int, bool]


def split(program: Program, inputs_needing: Sequence[bool], outputs_needing: Sequence[bool]) -> Split:
    builder = Builder(program.name)
    arguments = [builder.input(value.type, value.name) for value in (*program.inputs, *program.weights)]
    outputs = Rewriter(builder).inline(program, arguments)
    body, draft, seeds = builder.block, Block(), []
    for output in (value for value, needs in zip(outputs, outputs_needing) if needs):
        grad = Value(list_type(output.dtype) if is_list(output) else TensorType(output.dtype, output.shape))
        counts = Value(FLAG) if sum(outputs_needing) > 1 and not is_list(output) else None
        seeds.append((output, Cotangent(grad, counts)))
        draft.params += [grad, counts] if counts else [grad]
    active = depending_on([value for value, needs in zip(arguments, inputs_needing) if needs], body)
    with builder.inside(draft):
        found = Reversal(builder, body, active).run(seeds)
    reached = {}
    for position, value in enumerate(arguments):
        if grad_found := found.get(value):
            reached[position] = grad_found.reached is not None
            draft.results += filter(None, grad_found[:2])
    defines = [symbol for value in arguments for symbol, _ in value.bare_symbols()]
    residuals = residuals_of(draft, Block(arguments, body.nodes, defines=defines))
    sizes = [builder.emit(ops.DimValue(symbol.dim)) for symbol in residuals.symbols]
    given = {*arguments, *outputs}
    results = [*outputs, *(value for value in (*sizes, *residuals.values) if value not in given)]
    places = {value: position for position, value in enumerate([*arguments, *results])}

    reverse = Builder(f"{program.name}_backward")
    saved_sizes = [reverse.input(INDEX) for _ in sizes]
    saved_values = [_input_like(reverse, value) for value in residuals.values]
    own = {param: _input_like(reverse, param) for param in draft.params}
    backward = reverse.finish(residuals.restore(reverse, saved_sizes, saved_values, own).block(draft))
    return Split(builder.finish(results), backward, [places[v] for v in (*sizes, *residuals.values)], reached)


def _input_like(builder: Builder, value: Value) -> Value:
    if is_list(value):
        return builder.input(value.type)
    shape: Any = tuple(dim if isinstance(dim, int) else builder.symbol().dim for dim in value.shape)
    return builder.input(TensorType(value.dtype, shape), value.name)
