"""What the values on several paths have in common, with holes for what differs.

`describe` gives the Form of one value, with its contents attached. `join` gives a Form that covers
two. A Form lists the `types` of its holes, `flatten`s a description into Values for them, and
`build`s a value again from such Values. Branches, loops and lists of unknown length all use this.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import BOOL, INT64, Dim, ListType, TensorType, Type, Value, dims
from graphlift_runtime.optimize import placeholder

from ..tensor.core import Tensor, context, root_of
from ..tensor.core.number import KIND_DTYPES, as_dim, as_value, number
from .structure import UNBOUND, UNSET, Layout, same_constant
from .trails import Trail
from .values import Choice, Items, Unusable

MAX_OPTIONS = 256
SCALAR = TensorType(INT64, ())
# From a tensor of a run and its trail, the tensor that plain Python would have had.
Identify = Callable[[Tensor, Tensor], Tensor]


def attached(default: Any = None) -> Any:
    """A field that belongs to one description and not to the Form."""
    return field(default=default, compare=False, repr=False)


@dataclass
class Flat:
    """A value, flattened: a Value for each hole, and for each mutable part the objects that it was."""

    values: list[Value] = field(default_factory=list)
    origins: list[list[Any]] = field(default_factory=list)

    @property
    def objects(self) -> list[Any]:
        return [obj for objects in self.origins for obj in objects]


class Form:
    def types(self) -> list[Type]:
        return []

    def flatten(self, described: Any, flat: Flat) -> None:
        """Add to `flat` what `described` has in this Form's holes; placeholders if it is `None`."""

    def build(self, values: Iterator[Value], made: list[Any]) -> Any:
        """The traced value. Its mutable parts are added to `made`, in the order of `Flat.origins`."""
        raise NotImplementedError

    def realize(self, results: Iterator[Any], identify: Identify) -> Any:
        """The plain value, from the results of a run."""
        raise NotImplementedError


def flatten(form: Form, described: Form | None, flat: Flat) -> None:
    if isinstance(described, Same) and not isinstance(form, Same | Options):
        described = described.inner
    form.flatten(described, flat)


def _blank(type: Type) -> Value:
    if isinstance(type, TensorType):
        type = TensorType(type.dtype, tuple(0 if dim is None else dim for dim in type.shape))
    blank = placeholder(context.recorder.builder, type)
    context.recorder.blanks.add(blank)
    return blank


def _bind(value: Value, natural: bool) -> Dim:
    return context.recorder.emit(ops.Bind(0 if natural else None), value).type.data[0]


def _dim_value(dim: Dim) -> Value:
    return context.recorder.emit(ops.DimValue(dim))


@dataclass(eq=False)
class Same(Form):
    """One constant, or one object that is older than the paths. `inner` describes what it holds.

    One that `stays_apart` merges with nothing else, which is slower but lets writes reach it exactly.
    """

    value: Any
    inner: Form | None = None
    stays_apart: bool = False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and same_constant(self.value, other.value)

    def build(self, values: Iterator[Value], made: list[Any]) -> Any:
        return self.value

    def realize(self, results: Iterator[Any], identify: Identify) -> Any:
        return self.value


@dataclass
class Broken(Form):
    reason: Unusable = attached()

    def build(self, values: Iterator[Value], made: list[Any]) -> Any:
        return self.reason


@dataclass
class Scalar(Form):
    kind: type
    natural: bool = False
    number: Any = attached()

    def types(self) -> list[Type]:
        return [TensorType(KIND_DTYPES[self.kind], ())]

    def flatten(self, described: Any, flat: Flat) -> None:
        flat.values.append(as_value(described.number if described else 0, KIND_DTYPES[self.kind]))

    def build(self, values: Iterator[Value], made: list[Any]) -> Any:
        value = next(values)
        return number(_bind(value, self.natural) if self.kind is int else value)

    def realize(self, results: Iterator[Any], identify: Identify) -> Any:
        return next(results)._data.item()


@dataclass
class Dense(Form):
    """A tensor. Further holes may say which one it is, and whether it needs a gradient on this path."""

    dtype: np.dtype
    shape: tuple[Dim | None, ...]
    needs_gradient: bool
    is_flagged: bool | None = False  # `None` in a list, whose columns cannot change
    trail_shape: tuple[int | None, ...] | None = None
    is_contiguous: bool = True
    value: Value = attached()
    tensor: Tensor | None = attached()
    trail: Trail | None = attached()
    need: bool | Value = attached(False)

    def types(self) -> list[Type]:
        flag_shape = () if self.is_flagged else None
        holes: list[Any] = [(self.dtype, self.shape), (INT64, self.trail_shape), (BOOL, flag_shape)]
        return [TensorType(dtype, shape) for dtype, shape in holes if shape is not None]

    def flatten(self, described: Any, flat: Flat) -> None:
        is_tensor = isinstance(described, Dense)
        if isinstance(described, Scalar):
            flat.values.append(as_value(described.number, self.dtype))
        else:
            flat.values.append(described.value if is_tensor else _blank(self.types()[0]))
        trail, tensor = (described.trail, described.tensor) if is_tensor else (None, None)
        if (shape := self.trail_shape) is not None:
            nameless = Trail(None, (0,) * (shape[0] or 1 if shape else 1))
            flat.values.append((trail or nameless).value(is_full=bool(shape)))
        if self.is_flagged:
            need = is_tensor and described.need
            flat.values.append(need if isinstance(need, Value) else as_value(need, BOOL))
        flat.origins.append([] if tensor is None else [root_of(tensor)])
        if tensor is not None and (tensor._root is not None or (trail and shape is None)):
            context.recorder.trails.lose(flat.origins[-1])

    def build(self, values: Iterator[Value], made: list[Any]) -> Any:
        value, trail = next(values), None if self.trail_shape is None else next(values)
        tensor = context.recorder.tensor(value, next(values) if self.is_flagged else self.needs_gradient)
        tensor._contiguous, tensor._trail = self.is_contiguous, trail
        made.append(tensor)
        return tensor

    def realize(self, results: Iterator[Any], identify: Identify) -> Any:
        tensor = next(results)
        return tensor if self.trail_shape is None else identify(tensor, next(results))


def _renumbered(tag: Dim, positions: list[int]) -> Value:
    """`positions[tag]`."""
    if isinstance(tag, int) or positions == list(range(len(positions))):
        return _dim_value(positions[tag] if isinstance(tag, int) else tag)
    emit, result = context.recorder.emit, _dim_value(positions[0])
    for old, new in enumerate(positions[1:], start=1):
        result = emit(
            ops.Where(), emit(ops.Equal(), _dim_value(tag), _dim_value(old)), _dim_value(new), result
        )
    return result


@dataclass
class Record(Form):
    """A container or an instance of one layout."""

    layout: Layout
    parts: list[Form]
    obj: Any = attached()

    def types(self) -> list[Type]:
        return [type for part in self.parts for type in part.types()]

    def part_named(self, name: str) -> Form:
        names = self.layout.attributes
        return self.parts[self.layout.count + names.index(name)] if name in names else Same(UNBOUND)

    def aligned(self, layout: Layout) -> list[Form]:
        return [*self.parts[: self.layout.count], *map(self.part_named, layout.attributes)]

    def flatten(self, described: Any, flat: Flat) -> None:
        for part, given in zip(
            self.parts, described.aligned(self.layout) if described else [None] * len(self.parts)
        ):
            flatten(part, given, flat)
        if self.layout.is_mutable:
            flat.origins.append([described.obj] if described else [])

    def build(self, values: Iterator[Value], made: list[Any], into: Any = None) -> Any:
        parts = [part.build(values, made) for part in self.parts]
        obj = self.layout.assemble(parts) if into is None else self.layout.fill(into, parts)
        made += [obj] if self.layout.is_mutable else []
        return obj

    def realize(self, results: Iterator[Any], identify: Identify) -> Any:
        return self.layout.assemble([part.realize(results, identify) for part in self.parts])


@dataclass
class Growing(Form):
    """A list whose length differs between paths."""

    element: Form
    items: Items = attached()
    obj: Any = attached()

    def column_types(self) -> list[ListType]:
        return [ListType(type.dtype, type.shape) for type in self.element.types()]

    def types(self) -> list[Type]:
        return [SCALAR, *self.column_types()]

    def flatten(self, described: Any, flat: Flat) -> None:
        origins = [described.obj] if described else []
        if isinstance(described, Growing) and described.element != Same(UNSET):
            flat.values += [_dim_value(described.items.length), *described.items.columns]
        else:
            rows = [Flat() for _ in getattr(described, "parts", ())]
            for row, part in zip(rows, described.parts if rows else ()):
                flatten(self.element, _as_element(part), row)
            if rows:
                context.recorder.aliases.hold_all(described.obj, [x for row in rows for x in row.objects])
            flat.values.append(_dim_value(len(rows)))
            for column, type in enumerate(self.column_types()):
                items = [row.values[column] for row in rows]
                flat.values.append(context.recorder.emit(ops.ListOf(type.dtype, type.shape), *items))
        flat.origins.append(origins)

    def build(self, values: Iterator[Value], made: list[Any], into: Any = None) -> Any:
        obj = [] if into is None else into
        obj[:] = [Items(_bind(next(values), True), self.element, [next(values) for _ in self.column_types()])]
        made.append(obj)
        return obj


@dataclass
class Options(Form):
    """Alternatives that do not merge, and a hole for the tag that picks one."""

    options: list[Form]
    tag: Dim = attached(0)
    # For each value of `tag`, the position in `options`: those that a path rules out are left out.
    positions: list[int] = attached()

    def types(self) -> list[Type]:
        return [SCALAR, *(type for option in self.options for type in option.types())]

    def flatten(self, described: Any, flat: Flat) -> None:
        given = [] if described is None or described == Same(UNSET) else alternatives(described)
        taken: dict[int, Form] = {}
        for option in given:
            fits = (n for n, own in enumerate(self.options) if n not in taken and _merge(own, option) == own)
            if (position := next(fits, -1)) < 0:
                context.recorder.refuse("cannot-merge", "the alternatives of a value do not settle.")
            taken[position] = option
        order = list(taken) or [0]
        if isinstance(described, Options):
            flat.values.append(_renumbered(described.tag, [order[n] for n in described.positions]))
        else:
            flat.values.append(_dim_value(order[0]))
        for position, option in enumerate(self.options):
            flatten(option, taken.get(position), flat)

    def build(self, values: Iterator[Value], made: list[Any]) -> Any:
        return Choice(_bind(next(values), True), [option.build(values, made) for option in self.options])

    def realize(self, results: Iterator[Any], identify: Identify) -> Any:
        tag = next(results)._data.item()
        return [option.realize(results, identify) for option in self.options][tag]


def alternatives(form: Form) -> list[Form]:
    return form.options if isinstance(form, Options) else [form]


def scalar(x: Any, kind: type) -> Scalar:
    return Scalar(kind, kind is int and dims.is_nonnegative(as_dim(x)), x)


def broken(cause: str) -> Broken:
    return Broken(Unusable("cannot-merge", cause))


def join(a: Form, b: Form) -> Form:
    """A Form that covers both. It keeps the order of `a`, so that repeated joins come to rest."""
    if isinstance(a, Broken) or b == Same(UNSET):
        return a
    if isinstance(b, Broken) or a == Same(UNSET):
        return b
    options = list(alternatives(a))
    free = list(range(len(options)))
    for option in alternatives(b):
        # An exact match first, or a later alternative might find its place taken.
        for position in sorted(free, key=lambda n, option=option: options[n] != option):  # type: ignore[misc]
            if merged := _merge(options[position], option):
                options[position] = merged
                free.remove(position)
                break
        else:
            options.append(option)
    if len(options) > MAX_OPTIONS:
        return broken(f"it has more than {MAX_OPTIONS} alternatives.")
    return options[0] if len(options) == 1 else Options(options)


def _merge(a: Any, b: Any) -> Form | None:
    """One Form for two that are no Options, or `None` if they have to stay alternatives."""
    if isinstance(a, Same) and a == b:
        return a
    a, b = (form.inner if isinstance(form, Same) and not form.stays_apart else form for form in (a, b))
    match a, b:
        case Scalar(), Scalar() if a.kind is b.kind:
            return Scalar(a.kind, a.natural and b.natural)
        case Dense(), Dense() if (a.dtype, len(a.shape)) == (b.dtype, len(b.shape)):
            return _merged_tensor(a, b)
        case (Dense() as tensor, Scalar() as plain) | (Scalar() as plain, Dense() as tensor):
            kinds = {bool: "b", int: "if", float: "f"}[plain.kind]
            return tensor if not tensor.shape and tensor.dtype.kind in kinds else None
        case Record(), Record() if _same_items(a.layout, b.layout):
            layout = a.layout._replace(
                attributes=tuple(dict.fromkeys(a.layout.attributes + b.layout.attributes))
            )
            return Record(layout, list(map(join, a.aligned(layout), b.aligned(layout))))
        case Record() | Growing(), Record() | Growing() if _is_list(a) and _is_list(b):
            return growing(a, b)
    return None


def _merged_tensor(a: Dense, b: Dense) -> Dense:
    trails = [form.trail_shape for form in (a, b) if form.trail_shape is not None]
    flags = (a.is_flagged, b.is_flagged, a.needs_gradient != b.needs_gradient)
    return Dense(
        a.dtype,
        _common_shape(a.shape, b.shape),
        a.needs_gradient or b.needs_gradient,
        None if None in flags else any(flags),
        _common_shape(trails[0], trails[-1]) if trails else None,
        a.is_contiguous and b.is_contiguous,
    )


def _common_shape(a: tuple[Any, ...], b: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(x if x == y else None for x, y in zip(a, b))


def _same_items(a: Layout, b: Layout) -> bool:
    if a.cls is not b.cls or a.count != b.count or not same_constant(a.option, b.option):
        return False
    return isinstance(a.keys, int) or all(map(same_constant, a.keys, b.keys))


def _is_list(form: Record | Growing) -> bool:
    return isinstance(form, Growing) or form.layout.cls is list


def growing(*lists: Any) -> Growing | None:
    """One Form for lists of any lengths, if their items have one."""
    fixed = [form.element for form in lists if isinstance(form, Growing) and form.element != Same(UNSET)]
    element: Form = Same(UNSET)
    for form in sorted(lists, key=lambda form: isinstance(form, Record)):
        for part in [form.element] if isinstance(form, Growing) else form.parts:
            element = join(element, _as_element(part))
    has_gaps = any(isinstance(leaf, Broken | Growing) for leaf in leaves(element))
    return (
        None if has_gaps or any(_outline(form) != _outline(element) for form in fixed) else Growing(element)
    )


def _as_element(form: Form) -> Form:
    """`form` with a hole for each tensor and number, since the items of a list differ."""

    def opened(leaf: Form) -> Form:
        if isinstance(leaf, Same) and leaf.inner:
            return _as_element(leaf.inner)
        if isinstance(leaf, Dense):
            return replace(leaf, is_flagged=None, trail_shape=leaf.trail_shape or None)
        return leaf

    return map_leaves(form, opened)


def without_trails(element: Form, columns: list[Value]) -> tuple[Form, list[Value]]:
    """The element and the columns of a list, less those that say which tensors it holds."""
    is_trail: list[bool] = []

    def mark(form: Form) -> None:
        if isinstance(form, Record | Options):
            is_trail.extend([False] * isinstance(form, Options))
            for inner in form.parts if isinstance(form, Record) else form.options:
                mark(inner)
        else:
            is_trail.extend(n > 0 for n in range(len(form.types())))

    mark(element)
    bare = map_leaves(element, lambda x: replace(x, trail_shape=None) if isinstance(x, Dense) else x)
    return bare, [column for column, drops in zip(columns, is_trail) if not drops]


def leaves(form: Form) -> list[Form]:
    """The parts and alternatives of `form`, to any depth, that have none themselves."""
    if not isinstance(form, Record | Options):
        return [form]
    return [
        leaf for inner in (form.parts if isinstance(form, Record) else form.options) for leaf in leaves(inner)
    ]


def map_leaves(form: Form, change: Callable[[Form], Form]) -> Form:
    if isinstance(form, Record):
        return replace(form, parts=[map_leaves(part, change) for part in form.parts])
    if isinstance(form, Options):
        return replace(form, options=[map_leaves(option, change) for option in form.options])
    return change(form)


def _outline(form: Form) -> Any:
    """What must stay the same for the columns of a list to stay valid."""
    match form:
        case Dense():
            return form.dtype, len(form.shape)
        case Scalar():
            return form.kind
        case Record():
            return form.layout.cls, form.layout.attributes, list(map(_outline, form.parts))
        case Options():
            return list(map(_outline, form.options))
    return form
