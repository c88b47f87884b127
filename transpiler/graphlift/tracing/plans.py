"""Plans that make real Python values again, after a run, from the traced ones."""

from __future__ import annotations

import types
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import Dim, Poly, TensorType, Value
from graphlift_runtime.optimize import placeholder

from ..tensor.core import Number, Tensor, present, root_of, wrap
from ..tensor.core.number import KIND_DTYPES, as_value
from ..tensor.core.recorder import gradient_need
from ..tensor.core.tape import freed_origin
from .aliases import attributes_of, owner_of
from .forms import Dense, leaves, without_trails
from .outside import is_library_function
from .structure import builtin_base, is_constant, take_apart
from .trails import SHORT_TRAILS, Reunion, Step
from .values import Array, Choice, Pending, Text, Unusable, items_of

if TYPE_CHECKING:
    from .tracer import Tracer


class Outcome:
    """One run: a tensor (or a list of them) for each Value of the plans, and the outside values."""

    __slots__ = ("results", "sources", "made", "reunion")

    def __init__(self, results: list[Any], sources: tuple[Any, ...]) -> None:
        self.results, self.sources = results, sources
        self.made: dict[int, Any] = {}
        self.reunion: Reunion | None = None


Plan = Callable[[Outcome], Any]


class Planner:
    """`values` lists what the Program has to give for the plans so far.

    Values that are `only_shown`, as by `print`, need not share memory, and their lists come stacked.
    """

    def __init__(self, tracer: Tracer, only_shown: bool = False) -> None:
        self._tracer, self._only_shown = tracer, only_shown
        self._plans: dict[int, tuple[Any, Plan]] = {}
        self._follows_trails = tracer.trails.are_full and not only_shown
        self._roots: set[int] = set()  # the ids of what the planned objects are windows on
        self._listed: set[int] = set()  # those of the containers in planned lists of run-time length
        self._originals: dict[int, Plan] = {}  # the outside tensors that trails may name, by number
        self._sources = {code: position for position, code in enumerate(tracer.sources)}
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
        position = self._sources.setdefault(code, len(sources))
        if position == len(sources):
            sources.append(code)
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
            self._expect_no_lost_sharing(x)
            # A container that holds itself, or a view of this tensor, needs the plan before it is made.
            self._plans[id(x)] = (x, lambda outcome: plan(outcome))
            plan: Plan = _once(id(x), self._new(x))
            self._plans[id(x)] = (x, plan)
        return self._plans[id(x)][1]

    def _expect_no_lost_sharing(self, x: Any) -> None:
        """What is one object on some paths must not come out as two, which would drift apart."""
        tracer, root = self._tracer, owner_of(x)
        aliases, trails = tracer.aliases, tracer.trails
        if isinstance(x, Array) and not x.is_scalar and root_of(x.tensor) not in tracer.outside:
            self._expect_alone(root_of(x.tensor))
        elif isinstance(x, np.ndarray) and x.flags.writeable:
            self._expect_alone(root)
        elif id(root) in self._listed:
            self._refuse_sharing()
        self._roots.add(id(root))
        others = [] if self._only_shown else aliases.others(root)
        if any(isinstance(y, Tensor) and y not in tracer.outside and attributes_of(y) for y in others):
            self._refuse_sharing()
        if visible := [y for y in others if id(y) in self._roots or y in tracer.outside]:
            if not isinstance(root, Tensor) or any(id(y) in aliases.copies for y in (root, *others)):
                self._refuse_sharing()
            if not trails.are_full and any(
                y not in tracer.outside or id(y) in trails.unfollowed for y in visible
            ):
                tracer.start_again_without(SHORT_TRAILS)

    def _expect_alone(self, memory: Any) -> None:
        """Arrays that the call makes come out as copies."""
        if id(memory) in self._roots and not self._only_shown:
            self._tracer.refuse("bad-output", "two NumPy arrays that share memory outlive the call.")
        self._roots.add(id(memory))

    def _refuse_sharing(self) -> NoReturn:
        cause = "a value that outlives the call shares memory with another on some paths only."
        self._tracer.refuse("maybe-aliased", cause)

    def _new(self, x: Any) -> Plan:
        if isinstance(x, Tensor):
            return self._with_attributes(x, self._followed(x) if self._follows_trails else self._tensor(x))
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
            return self._array(x)
        if isinstance(x, np.ndarray):
            array = x.copy()
            return lambda outcome: array.copy()
        if items_of(x):
            return self.items(x)
        if isinstance(x, types.BuiltinFunctionType):
            owner, name = self.plan(x.__self__), x.__name__
            return lambda outcome: getattr(owner(outcome), name)
        if isinstance(x, BaseException):
            return self._exception(x)
        if hasattr(type(x), "as_plain"):
            function, parts = x.as_plain()
            given = self.plan(parts)
            return lambda outcome: function(*given(outcome))
        return self._object(x)

    def _array(self, x: Array) -> Plan:
        """A view of an outside array is taken from it again; any other array is a copy."""
        if not x.is_scalar and root_of(x.tensor) in self._tracer.outside:
            view = self._view_of_array(x.tensor)
            return lambda outcome: view(outcome)._data
        tensor, key = self._own(x.tensor), () if x.is_scalar else ...
        self.plain.pop(id(x.tensor), None)
        return lambda outcome: tensor(outcome).numpy()[key]

    def _view_of_array(self, x: Tensor) -> Plan:
        if x._root is not None:
            return self._view(x, self._view_of_array(x._parent))
        array = self.plan(x)
        return lambda outcome: wrap(array(outcome))

    def _exception(self, x: BaseException) -> Plan:
        cls, details, attributes = self.plan(type(x)), self.plan(x.args), self.plan(dict(vars(x)))
        base: Any = builtin_base(type(x))

        def make(outcome: Outcome) -> BaseException:
            error = base.__new__(cls(outcome), *details(outcome))
            base.__init__(error, *details(outcome))
            vars(error).update(attributes(outcome))
            return error

        return make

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
            self.plan(root)
            first[1] = self._view(first[0], self.plan(first[0]._parent))
            self.plain.pop(id(first[0]), None)
        if x is root:
            return self._whole(x)
        if root in tracer.outside or id(root) in self._plans or root._trail:
            return self._view(x, self.plan(x._parent))
        lone = self._lone_views[id(root)] = [x, self._whole(x)]
        return lambda outcome: lone[1](outcome)

    def _followed(self, x: Tensor) -> Plan:
        """The object or view that the full trail of `x` names."""
        trail = self._tracer.trails.of(x)
        assert trail
        given, position = self._own(x), self.output(trail.value(is_full=True))
        self.plain.pop(id(x), None)
        reunion = self._reunion(self._tracer.aliases.closure([root_of(x)]).values())
        return lambda outcome: reunion(outcome).identify(given(outcome), outcome.results[position])

    def _note_originals(self, candidates: Iterable[Any]) -> dict[int, Plan]:
        for x in candidates:
            if self._tracer.trails.is_callers(x) and x._serial:
                self._originals[x._serial[0]] = self.plan(x)
        return self._originals

    def _reunion(self, candidates: Iterable[Any]) -> Callable[[Outcome], Reunion]:
        marks, originals = self._tracer.trails.marks, self._note_originals(candidates)

        def get(outcome: Outcome) -> Reunion:
            outcome.reunion = outcome.reunion or Reunion(
                marks, {number: plan(outcome) for number, plan in originals.items()}
            )
            return outcome.reunion

        return get

    def _with_attributes(self, x: Tensor, bare: Plan) -> Plan:
        attributes, key = {name: self.plan(value) for name, value in attributes_of(x).items()}, id(x)
        if not attributes:
            return bare
        self.plain.pop(key, None)

        def make(outcome: Outcome) -> Tensor:
            tensor = outcome.made[key] = bare(outcome)
            for name, plan in attributes.items():
                setattr(tensor, name, plan(outcome))
            return tensor

        return make

    def _whole(self, x: Tensor) -> Plan:
        """`x` as the run gives it, or the outside tensor that its short trail names."""
        own = self._own(x)
        if not x._trail or self._only_shown:
            return own
        self.plain.pop(id(x), None)
        position, originals = self.output(x._trail), self._note_originals(self._tracer.aliases.others(x))
        return lambda outcome: originals.get(outcome.results[position]._data.item(), own)(outcome)

    def _own(self, x: Tensor) -> Plan:
        now = present(x)
        is_freed = not now._stop_gradient and now._data in self._freed
        position = self.output(now._data, not now._stop_gradient and now._origin is not None and not is_freed)
        is_leaf = not now._stop_gradient and now._origin is None
        self.exposes_new_leaf |= is_leaf
        grad = self.plan(x._grad)
        is_strided = x._root is not None and not x._contiguous
        need = gradient_need(now)
        flag = self.output(need) if isinstance(need, Value) else None
        if not (is_leaf or is_freed or is_strided or flag):
            self.plain[id(x)] = position
            return lambda outcome: outcome.results[position]

        def make(outcome: Outcome) -> Tensor:
            tensor = outcome.results[position]
            if flag and not outcome.results[flag]._data:
                tensor._stop_gradient, tensor._origin = True, None
            elif is_leaf:
                tensor._stop_gradient, tensor._grad = False, grad(outcome)
            elif is_freed:
                tensor._stop_gradient, tensor._origin = False, freed_origin()
            tensor._contiguous = not is_strided
            return tensor

        return make

    def _view(self, x: Tensor, parent: Plan) -> Plan:
        step = Step.to(x)
        sizes = [self.dim(symbol.dim) for symbol in step.symbols]
        return lambda outcome: step.take(parent(outcome), [size(outcome) for size in sizes])

    def items(self, target: list[Any]) -> Plan:
        """For a list of run-time length."""
        (items,), tracer = target, self._tracer
        element, length = items.element, self.dim(items.length)
        tensors = [leaf for leaf in leaves(element) if isinstance(leaf, Dense)]
        held = tracer.aliases.held_by(target)
        if self._only_shown:
            element, columns = without_trails(element, items.columns)
            given = list(map(self._stacked, columns))
        else:
            given = items.columns
            if tensors and not self._follows_trails:
                tracer.start_again_without(SHORT_TRAILS)
            self._expect_distinct_containers(held)
        needs = any(leaf.needs_gradient for leaf in tensors)
        positions = [self.output(column, needs and column.dtype.kind in "fc") for column in given]
        reunion = self._reunion(held)

        def make(outcome: Outcome) -> list[Any]:
            lists, identify = [outcome.results[n] for n in positions], reunion(outcome).identify
            rows = (iter([column[row] for column in lists]) for row in range(length(outcome)))
            return [element.realize(row, identify) for row in rows]

        return make

    def _expect_distinct_containers(self, held: list[Any]) -> None:
        """A list of run-time length makes its items anew, so none may be within reach in another way."""
        tracer = self._tracer
        for x in held:
            is_shared = id(x) in self._roots or x in tracer.outside or id(x) in self._listed
            is_lost = x not in tracer.outside and attributes_of(x) if isinstance(x, Tensor) else is_shared
            if is_lost or id(x) in tracer.aliases.copies:
                self._refuse_sharing()
        self._listed.update(id(x) for x in held if not isinstance(x, Tensor))

    def _stacked(self, column: Value) -> Value:
        """A list as one tensor, with a spare row, since an empty list cannot be stacked."""
        tracer = self._tracer
        if None in column.shape:
            tracer.refuse(
                "needs-value", "a list whose length and sizes are known only at run time is printed."
            )
        spare = placeholder(tracer.builder, TensorType(column.dtype, column.shape))
        return tracer.emit(ops.ListConcat(0, True), tracer.emit(ops.ListAppend(), column, spare))


def _once(key: int, plan: Plan) -> Plan:
    def make(outcome: Outcome) -> Any:
        if key not in outcome.made:
            outcome.made[key] = plan(outcome)
        return outcome.made[key]

    return make
