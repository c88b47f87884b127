"""Traces a function into a Program that stands alone: no guards, no Python, no side effects."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.errors import Location
from graphlift_runtime.ir import Node, Program, TensorType, Value, symbols_in
from graphlift_runtime.optimize import optimize

from ..errors import ConversionError, GiveUp
from ..tensor import random
from ..tensor.core import Number, Tensor, as_tensor, present, result_dtype, setting, wrap
from ..tensor.core.number import KIND_DTYPES, kind_of
from ..tensor.core.recorder import user_location
from ..tracing.effects import changed_shadows, changed_variables
from ..tracing.forms import Dense
from ..tracing.guards import Source, cell_contents
from ..tracing.spec import InputSpec, map_nested, rebuilt, spec_of
from ..tracing.structure import UNBOUND, take_apart
from ..tracing.tracer import Settings, Tracer
from ..tracing.values import Array, Choice, items_of
from .cache import code_of
from .capture import parameter_names, trace


@dataclasses.dataclass
class Export:
    """`arguments` and `result` are nested lists, tuples and dicts, with the Program's inputs and outputs,
    or constants, at the leaves. `weights` has a tensor for each of `program.weights`."""

    program: Program
    weights: list[Tensor]
    arguments: dict[str, Any]
    result: Any


def trace_alone(callee: Any, plain: Any, spec: Sequence[Any] | None) -> Export:
    """Trace a call of `callee`, whose parameters are those of the function `plain`."""
    if spec is None or any(part is NotImplemented for part in spec):
        name = getattr(plain, "__qualname__", type(plain).__name__)
        raise ValueError(
            f"exporting `{name}` needs an input_spec: pass one, or call the converted function first"
        )
    names = parameter_names(plain, len(spec))
    try:
        # With gradients on, the Program records where they stop, so that it can be trained after loading.
        with setting(grad_enabled=True):
            name = getattr(plain, "__name__", "main")
            return trace(
                name,
                Settings(exporting=True),
                lambda tracer: _Exporter(tracer).run(callee, dict(zip(names, spec))),
            )
    except GiveUp as signal:
        error = signal.error
    # What is found once the function has returned has no line in it, and is no fault of the caller's.
    if error.location == user_location() and (code := code_of(plain)):
        definition = Location(code.co_filename, code.co_firstlineno, code.co_name)
        error = ConversionError(error.code, error.cause, definition)
    raise error


class _Exporter:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._inputs: list[Value] = []
        self._outputs: list[Value] = []
        self._sizes: dict[str, Any] = {}

    def run(self, callee: Any, spec: dict[str, Any]) -> Export:
        tracer = self._tracer
        arguments = {name: self._declare(part, name) for name, part in spec.items()}
        given = [map_nested(part, self._traced) for part in arguments.values()]
        function = tracer.outside.wrap(callee, Source(tracer.guards.constant(callee), "self"))
        result = self._exported(tracer.invoke(function, *given))
        traced = tracer.builder.finish(self._outputs)
        outside = [x for x in tracer.outside.inputs.values() if x.real is not random.STATE]
        for x in tracer.outside.inputs.values():
            if x.real is random.STATE:
                x.value.node = Node(ops.Seed(), (), (x.value,))
                traced.body.nodes.insert(0, x.value.node)
        traced.inputs, traced.weights = self._inputs, [x.value for x in outside]
        program = optimize(traced, keep_gradients=True)
        used = program.used_values()
        kept = [(weight, x) for weight, x in zip(program.weights, outside) if weight in used]
        self._refuse_state({id(x.stand_in) for _, x in kept})
        program.weights = [weight for weight, _ in kept]
        weights = [x.real if isinstance(x.real, Tensor) else wrap(x.real.copy()) for _, x in kept]
        inputs, outputs = dict(zip(self._inputs, program.inputs)), iter(program.outputs)
        arguments = map_nested(arguments, lambda leaf: inputs[leaf] if isinstance(leaf, Value) else leaf)
        return Export(
            program,
            weights,
            arguments,
            map_nested(result, lambda leaf: next(outputs) if isinstance(leaf, Value) else leaf),
        )

    # Inputs

    def _declare(self, spec: Any, name: str) -> Any:
        spec = spec_of(spec)
        if isinstance(spec, list | tuple):
            return rebuilt(spec, [self._declare(part, f"{name}_{n}") for n, part in enumerate(spec)])
        if isinstance(spec, dict):
            return {key: self._declare(part, f"{name}_{key}") for key, part in spec.items()}
        if not isinstance(spec, InputSpec):
            return spec
        name, builder = spec.name or name, self._tracer.builder
        if any(value.name == name for value in self._inputs):
            raise ValueError(f"two inputs are named {name!r}")
        stem = name if name.isidentifier() else "input"
        labels = [f"{stem}_dim{axis}" if size is None else size for axis, size in enumerate(spec.shape)]
        for size, label in zip(spec.shape, labels):
            if isinstance(label, str) and (size is None or label not in self._sizes):
                self._sizes[label] = builder.symbol(0, label).dim
        shape = tuple(self._sizes[label] if isinstance(label, str) else label for label in labels)
        self._inputs.append(builder.input(TensorType(spec.dtype.dtype, shape), name))
        return self._inputs[-1]

    def _traced(self, leaf: Any) -> Any:
        tracer = self._tracer
        if isinstance(leaf, Value):
            return tracer.tensor(leaf, needs_gradient=leaf.dtype.kind in "fc")
        return tracer.outside.wrap(leaf, Source(tracer.guards.constant(leaf), "a constant argument"))

    # Outputs

    def _exported(self, x: Any) -> Any:
        tracer = self._tracer
        x = tracer.settle(x, "the result")
        if isinstance(x, Choice):
            options = [x.options[position] for position in tracer.possible(x)]
            x = tracer.distribute(x, lambda option: self._alike(option, options))
        if x is None or isinstance(x, str):
            return x
        items = items_of(x)
        if items and isinstance(items.element, Dense):
            self._outputs.append(items.columns[0])
        elif isinstance(x, Tensor | Array | np.ndarray | np.generic) or kind_of(x):
            self._outputs.append(present(_as_output(x))._data)
        elif isinstance(x, list | tuple | dict) and not items:
            return rebuilt(
                x, [self._exported(part) for part in (dict.values(x) if isinstance(x, dict) else x)]
            )
        elif dataclasses.is_dataclass(type(x)) and not type(x).__module__.startswith("graphlift."):
            return {
                f.name: self._exported(tracer.converters.get_attr(x, f.name)) for f in dataclasses.fields(x)
            }
        else:
            what = (
                "differs in structure, dtype or rank between paths"
                if isinstance(x, Choice)
                else f"is a {type(x).__name__}"
            )
            tracer.refuse("bad-output", f"a result {what}, which a saved program cannot give.")
        return self._outputs[-1]

    def _alike(self, option: Any, options: list[Any]) -> Any:
        """One alternative of a result, made like the others: a number becomes a tensor, and `None` fails."""
        if option is None:
            raise ValueError("the result is None on this path, which a saved program cannot give")
        if not kind_of(option):
            return option
        tensors = [other for other in options if isinstance(other, Tensor)]
        if not tensors:
            return as_tensor(
                option, np.result_type(*[KIND_DTYPES[kind] for x in options if (kind := kind_of(x))])
            )
        sizes = [1 if symbols_in(size) else size for size in tensors[0].dims]
        return as_tensor(option, result_dtype(tensors[0], option)).reshape([1] * len(sizes)).expand(sizes)

    # State

    def _refuse_state(self, used: set[int]) -> None:
        """A write that a later call would read makes the plain function differ from the export."""
        tracer = self._tracer
        stateful = [x.source.label for key, x in tracer.outside.inputs.items() if x.written and key in used]
        for variable in changed_variables(tracer):
            initial, now = variable.initial, cell_contents(variable.cell)
            is_read = initial.fetched and (not isinstance(initial.value, Tensor) or id(initial.value) in used)
            if is_read and not ((initial.real is None or initial.real is UNBOUND) and self._is_cache(now)):
                stateful.append(
                    f"{variable.owner.label}.{variable.name}".lstrip(".") if variable.name else ""
                )
        for shadow in changed_shadows(tracer):
            if shadow.initial[1] or not isinstance(shadow.copy, dict) or not self._is_cache(shadow.copy):
                stateful.append(shadow.source.label)
        if stateful:
            tracer.refuse("carried-state", f"`{stateful[0]}` is both read and changed by each call.")

    def _is_cache(self, x: Any) -> bool:
        """Whether `x` is a table that is filled in on first use: tensors that read only input sizes."""
        tensors, pending = [], [x]
        while pending:
            item = pending.pop()
            if isinstance(item, Choice):  # it may be filled in on some paths only
                filled = [option for option in item.options if option is not None and option is not UNBOUND]
                if len(filled) > 1:
                    return False
                pending += filled
            elif isinstance(item, Number) or items_of(item):
                return False
            elif isinstance(item, Tensor):
                tensors.append(present(item)._data)
            elif isinstance(item, list | tuple | dict):
                pending += take_apart(item)[1]  # type: ignore[index]
        seen, pending = set(), list(tensors)
        while pending:
            sources = self._made_from(pending.pop())
            if sources is None:
                return False
            pending += [source for source in sources if source not in seen]
            seen.update(pending)
        return bool(tensors)

    def _made_from(self, value: Value) -> Sequence[Value] | None:
        """The Values that decide this one, or None if the inputs' elements or chance may."""
        node = value.node
        if node is None:
            return None if value in self._inputs else ()
        if isinstance(node.op, ops.Cond):
            sides = [block.results[node.outputs.index(value)] for block in node.blocks]
            filled = [side for side in sides if side not in self._tracer.blanks]
            return filled if len(filled) < len(sides) else None
        if node.blocks or isinstance(node.op, ops.Uniform):
            return None
        sizes = node.symbols_used()
        makers = [
            other for other in self._tracer.builder.program.body.walk() if sizes.intersection(other.defines)
        ]
        if any(maker.blocks for maker in makers):
            return None
        return [*node.inputs, *[operand for maker in makers for operand in maker.inputs]]


def _as_output(x: Any) -> Tensor:
    kind = None if isinstance(x, np.generic) else kind_of(x)
    return x.tensor if isinstance(x, Array) else as_tensor(x, KIND_DTYPES[kind] if kind else None)
