"""Plans that make real Python values again, after a run, from the traced ones."""

from __future__ import annotations

import types
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import Dim, Poly, Symbol, TensorType, Value, dims, map_dims, symbols_in
from graphlift_runtime.optimize import placeholder

from ..tensor.core import Number, Tensor, present, view
from ..tensor.core.number import KIND_DTYPES, as_value
from ..tensor.core.tape import freed_origin
from .aliases import owner_of
from .forms import Dense, leaves
from .outside import is_library_function
from .structure import is_constant, take_apart
from .values import Array, Choice, Pending, Text, Unusable, items_of

if TYPE_CHECKING:
    from .tracer import Tracer


class Outcome:
    """One run: a tensor (or a list of them) for each Value of the plans, and the outside values."""

    __slots__ = ("results", "sources", "made")

    def __init__(self, results: list[Any], sources: tuple[Any, ...]) -> None:
        self.results, self.sources = results, sources
        self.made: dict[int, Any] = {}


Plan = Callable[[Outcome], Any]


class Planner:
    """`values` lists what the Program has to give for the plans so far; with `stacks_lists`, only tensors."""

    def __init__(self, tracer: Tracer, stacks_lists: bool = False) -> None:
        self._tracer, self._stacks_lists = tracer, stacks_lists
        self._plans: dict[int, tuple[Any, Plan]] = {}
        # id of a base -> [the one view of it that has been planned, its plan]
        self._lone_views: dict[int, list[Any]] = {}
        # By id: the tensors and Numbers that are nothing but one of `values`, with its position.
        self.plain: dict[int, int] = {}
        self.values: list[Value] = []
        self.needs_gradient: list[bool] = []
        self.exposes_new_leaf = False
        self._freed: set[Value] = set()
        if tracer.freed:
            from ..autograd.programs.activity import depending_on  # only training pays for this import

            self._freed = depending_on(tracer.freed, tracer.builder.program.body)

    def output(self, value: Value, needs_gradient: bool = False) -> int:
        self.values.append(value)
        self.needs_gradient.append(needs_gradient)
        return len(self.values) - 1

    def outside(self, code: str) -> Plan:
        sources = self._tracer.sources
        if code not in sources:
            sources.append(code)
        position = sources.index(code)
        return lambda outcome: outcome.sources[position]

    def plan(self, x: Any) -> Plan:
        tracer = self._tracer
        x = x.get() if isinstance(x, Pending) else x
        if isinstance(x, Tensor):
            x = tracer.stand_in(x)
        cls = x if isinstance(x, type) else type(x)
        if id(cls) in tracer.new_classes:
            tracer.refuse(
                "bad-output", f"the class `{cls.__name__}` is defined inside the converted function."
            )
        if x in tracer.outside:
            return self.outside(tracer.outside.source(x).code)
        if is_constant(x) or is_library_function(x):
            return lambda outcome: x
        if reason := x if isinstance(x, Unusable) else tracer.spoiled(x):
            tracer.refuse(reason.code, f"a value that outlives the call is not known: {reason.cause}")
        if id(x) not in self._plans:
            # A container that holds itself, or a view of this tensor, needs the plan before it is made.
            self._plans[id(x)] = (x, lambda outcome: plan(outcome))
            plan: Plan = _once(id(x), self._new(x))
            self._plans[id(x)] = (x, plan)
        return self._plans[id(x)][1]

    def _new(self, x: Any) -> Plan:
        if isinstance(x, Tensor):
            return self._tensor(x)
        if isinstance(x, Number):
            return self._number(x)
        if isinstance(x, Choice):
            tag, possible = self.dim(x.tag), self._tracer.possible(x)
            options = {position: self.plan(x.options[position]) for position in possible}
            return lambda outcome: options[tag(outcome)](outcome)
        if isinstance(x, Text):
            function, arguments = x.function, self.plan(x.arguments)
            return lambda outcome: function(*arguments(outcome))
        if isinstance(x, Array):
            tensor, key = self.plan(x.tensor), () if x.is_scalar else ...
            return lambda outcome: tensor(outcome).numpy()[key]
        if isinstance(x, np.ndarray):
            array = x.copy()
            return lambda outcome: array.copy()
        if items_of(x):
            return self.items(x)
        if isinstance(x, types.BuiltinFunctionType):
            owner, name = self.plan(x.__self__), x.__name__
            return lambda outcome: getattr(owner(outcome), name)
        if isinstance(x, BaseException):
            cls, details = self.plan(type(x)), self.plan(x.args)
            return lambda outcome: cls(outcome)(*details(outcome))
        if hasattr(type(x), "as_plain"):
            function, parts = x.as_plain()
            given = self.plan(parts)
            return lambda outcome: function(*given(outcome))
        return self._object(x)

    def _object(self, x: Any) -> Plan:
        apart = take_apart(x)
        if not apart or (hasattr(type(x), "__next__") and type(x).__module__.startswith("graphlift.")):
            self._tracer.refuse(
                "bad-output", f"a {type(x).__name__} made inside the function outlives the call."
            )
        layout, key = apart[0], id(x)
        keys = None if isinstance(layout.keys, int) or is_constant(layout.keys) else self.plan(layout.keys)
        option, parts = self.plan(layout.option), [self.plan(part) for part in apart[1]]
        if not layout.is_mutable:
            return lambda outcome: layout.assemble([part(outcome) for part in parts])

        def make(outcome: Outcome) -> Any:
            real = layout._replace(keys=keys(outcome) if keys else layout.keys, option=option(outcome))
            obj = outcome.made[key] = real.blank()
            return real.fill(obj, [part(outcome) for part in parts])

        return make

    def _number(self, x: Number) -> Plan:
        if found := self._tracer.symbols.backing(x.term, declared=True):
            return self.outside(found[0].code)
        position = self.output(as_value(x, KIND_DTYPES[x.kind]))
        self.plain[id(x)] = position
        return lambda outcome: outcome.results[position]._data.item()

    def dim(self, dim: Dim) -> Plan:
        return self._number(Number(dim)) if isinstance(dim, Poly) else lambda outcome: dim

    def _tensor(self, x: Tensor) -> Plan:
        """A view is a view again if the caller can reach its base some other way; else it stands alone."""
        tracer, root = self._tracer, owner_of(x)
        if first := self._lone_views.pop(id(root), None):
            first[1] = self._view(first[0])
            self.plain.pop(id(first[0]), None)
        if x is root:
            return self._whole(x)
        if root in tracer.outside or id(root) in self._plans or id(root) in tracer.identities:
            return self._view(x)
        lone = self._lone_views[id(root)] = [x, self._whole(x)]
        return lambda outcome: lone[1](outcome)

    def _originals(self, candidates: Iterable[Any]) -> Plan:
        """Those of these that are outside tensors, by their numbers."""
        numbers = self._tracer.aliases.numbers
        plans = {numbers[id(x)]: self.plan(x) for x in candidates if id(x) in numbers}
        return lambda outcome: {number: plan(outcome) for number, plan in plans.items()}

    def _whole(self, x: Tensor) -> Plan:
        now = present(x)
        is_freed = not now._stop_gradient and now._data in self._freed
        position = self.output(now._data, not now._stop_gradient and now._origin is not None and not is_freed)
        is_leaf = not now._stop_gradient and now._origin is None
        self.exposes_new_leaf |= is_leaf
        grad = self.plan(x._grad)
        _, which = self._tracer.identities.get(id(x), (x, 0))
        if not (is_leaf or is_freed or which != 0):
            self.plain[id(x)] = position
            return lambda outcome: outcome.results[position]
        tag, originals = self.dim(which), self._originals(self._tracer.aliases.closure([x]).values())

        def make(outcome: Outcome) -> Tensor:
            if chosen := tag(outcome):
                return originals(outcome)[chosen]
            tensor = outcome.results[position]
            if is_leaf:
                tensor._stop_gradient, tensor._grad = False, grad(outcome)
            elif is_freed:
                tensor._stop_gradient, tensor._origin = False, freed_origin()
            return tensor

        return make

    def _view(self, x: Tensor) -> Plan:
        parent, step, contiguous = self.plan(x._parent), x._step, x._contiguous
        if x._detached and not isinstance(step, ops.WithGradientOf):
            detached = parent
            parent = lambda outcome: view(detached(outcome), ops.WithGradientOf(), True)  # noqa: E731
        sizes: dict[Symbol, Plan] = {symbol: self.dim(symbol.dim) for symbol in symbols_in(step)}

        def make(outcome: Outcome) -> Tensor:
            values = {symbol: size(outcome) for symbol, size in sizes.items()}
            op = map_dims(step, lambda dim: dims.substitute(dim, values)) if values else step
            return view(parent(outcome), op, contiguous)

        return make

    def items(self, target: list[Any]) -> Plan:
        """For a list of run-time length."""
        (items,) = target
        element, length = items.element, self.dim(items.length)
        tensors = [leaf for leaf in leaves(element) if isinstance(leaf, Dense)]
        needs = any(leaf.needs_gradient for leaf in tensors)
        given = map(self._stacked, items.columns) if self._stacks_lists else items.columns
        columns = [self.output(column, needs and column.dtype.kind in "fc") for column in given]
        is_tracked = any(leaf.is_tracked for leaf in tensors)
        originals = self._originals(self._tracer.aliases.held_by(target) if is_tracked else ())

        def make(outcome: Outcome) -> list[Any]:
            lists, known = [outcome.results[column] for column in columns], originals(outcome)
            rows = (iter([column[row] for column in lists]) for row in range(length(outcome)))
            return [element.realize(row, known) for row in rows]

        return make

    def _stacked(self, column: Value) -> Value:
        """A list as one tensor, with a spare row, since an empty list cannot be stacked."""
        tracer = self._tracer
        if None in column.shape:
            tracer.refuse(
                "needs-value", "a list whose length and sizes are known only at run time is printed."
            )
        spare = placeholder(tracer.builder, TensorType(column.dtype, column.shape))
        return tracer.emit(ops.ListConcat(0, True), tracer.emit(ops.ListAppend(), column, spare))

    def planned(self) -> list[Any]:
        """The objects of the trace's own that have a plan so far."""
        return [x for x, _ in self._plans.values()]


def _once(key: int, plan: Plan) -> Plan:
    def make(outcome: Outcome) -> Any:
        if key not in outcome.made:
            outcome.made[key] = plan(outcome)
        return outcome.made[key]

    return make
