"""Items and methods of lists, tuples, dicts and sets."""

from __future__ import annotations

import collections
import operator
from typing import Any

import numpy as np

from graphlift_runtime import ops

from ..tensor.core import Number, Tensor, as_tensor, span_of
from ..tensor.core.indexing import parse
from ..tensor.core.number import as_dim, kind_of
from ..tensor.creation import arange
from ..tracing.structure import MAPPINGS, SETS, builtin_base, is_constant, is_dict_view
from ..tracing.tracer import Tracer
from ..tracing.values import Array, Text, items_of
from . import algorithms, arrays, lists
from .attributes import special
from .base import as_number, converter, is_outside_object, is_symbolic
from .iterators import Range, iterate
from .library import call_library

MUTATORS = {
    *"append appendleft extend extendleft insert remove pop popleft popitem clear sort reverse".split(),
    *"rotate update setdefault move_to_end add discard intersection_update difference_update".split(),
    *"symmetric_difference_update __init__ __setitem__ __delitem__ __iadd__ __imul__ __ior__".split(),
    *"__iand__ __isub__ __ixor__ __missing__".split(),
}
TAKE_ITERABLES = {
    "extend",
    "extendleft",
    "update",
    "__init__",
    "__iadd__",
    "union",
    "intersection",
    "difference",
}
MAX_SORTED = 16


class _Index:
    """`index[1:, i]` is the key that this subscript stands for."""

    def __getitem__(self, key: Any) -> Any:
        return key


index = _Index()


def _is_open(tracer: Tracer, x: Any) -> bool:
    """Whether `x` is a Number that no guard can fix."""
    return isinstance(x, Number) and tracer.symbols.backing(x.term) is None


def _position(tracer: Tracer, key: Any) -> Any:
    """A key of a sequence, with numbers for tensors, and plain ones wherever a guard can fix them."""
    if isinstance(key, slice):
        return slice(*[_position(tracer, bound) for bound in (key.start, key.stop, key.step)])
    key = as_number(tracer, key)
    return key if _is_open(tracer, key) else tracer.pin(key)


def _hashed(tracer: Tracer, key: Any) -> Any:
    if type(key) is tuple:
        return tuple(_hashed(tracer, part) for part in key)
    if isinstance(key, Tensor) and tracer.aliases.others(key):
        tracer.refuse("maybe-aliased", "a tensor that is another on some paths is used as a key.")
    return tracer.concrete(key) if isinstance(key, Number | Text | Array) else key


def _with_open_step_listed(tracer: Tracer, tensor: Tensor, key: Any) -> tuple[Any, ops.Slice | None]:
    """A key in which a slice whose step is known only at run time has become a tensor of its positions.

    If there was one, also the view that plain Python takes, which a run can take once it knows the step.
    """
    entries = list(key) if type(key) is tuple else [key]
    stepped = [
        n for n, e in enumerate(entries) if type(e) is slice and _is_open(tracer, as_number(tracer, e.step))
    ]
    if len(stepped) != 1 or not all(type(entry) is slice or kind_of(entry) is int for entry in entries):
        return key, None
    (axis,) = stepped
    step = as_number(tracer, entries[axis].step)
    tracer.check(step > 0, "a step that is known only at run time must be positive", ValueError)
    span = span_of(slice(entries[axis].start, entries[axis].stop), tensor.dims[axis])
    start, size = tracer.number(span.start), tracer.number(span.size)
    positions = entries[axis] = arange(start, start + size, step)
    spans = list(parse(tensor, tuple(entries)).entries)
    open_step: Any = as_dim(step)
    spans[axis] = ops.Span(span.start, positions.dims[0], open_step)
    return tuple(entries), ops.Slice(tuple(spans))


def _sequence_get(tracer: Tracer, target: Any, key: Any) -> Any:
    key = _position(tracer, key)
    if not items_of(target) and not is_symbolic(key):
        return builtin_base(type(target)).__getitem__(target, key)  # type: ignore[index]
    if not isinstance(key, slice):
        return lists.get(tracer, target, key)
    if not isinstance(target, list):
        tracer.refuse("needs-value", "the length of this slice of a tuple is known only at run time.")
    span = span_of(key, as_dim(lists.length(tracer, target)))
    return tracer.invoke(
        algorithms.take, target, tracer.number(span.start), tracer.number(span.size), span.step
    )


def _mapping_get(tracer: Tracer, target: Any, key: Any) -> Any:
    if _is_open(tracer, key):
        return tracer.invoke(algorithms.look_up, target, key)
    key = _hashed(tracer, key)
    if not dict.__contains__(target, key):
        if missing := special(tracer, target, "__missing__"):
            return missing(key)
        if isinstance(target, collections.defaultdict) and target.default_factory:
            tracer.will_write(target)
            dict.__setitem__(target, key, tracer.invoke(target.default_factory))
    return dict.__getitem__(target, key)


def builtin_get(tracer: Tracer, target: Any, key: Any) -> Any:
    """`target[key]` as the C base class does it."""
    if isinstance(target, dict):
        return _mapping_get(tracer, target, key)
    if isinstance(target, list | tuple | collections.deque):
        return _sequence_get(tracer, target, key)
    if isinstance(target, np.ndarray) and is_symbolic(key):
        return arrays.get_item(tracer, Array(as_tensor(target)), key)
    if is_outside_object(tracer, target) and not isinstance(target, type) and hasattr(target, "__getitem__"):
        tracer.refuse("unknown-call", f"an item of a {type(target).__name__} from outside is read.")
    return (str(target) if isinstance(target, Text) else target)[tracer.concrete(as_number(tracer, key))]


@converter(operator.getitem, chooses=2)
def get_item(tracer: Tracer, target: Any, key: Any) -> Any:
    if isinstance(target, Tensor):
        picks, view = _with_open_step_listed(tracer, target, key)
        item = call_library(tracer, operator.getitem, target, picks)
        if view:
            tracer.may_share(item, target, view)
        return item
    if isinstance(target, Array):
        return arrays.get_item(tracer, target, key)
    if isinstance(target, Range):
        target = range(*map(tracer.pin, (target.start, target.stop, target.step)))
    is_size = type(target).__module__.startswith("graphlift.tensor") and not isinstance(key, slice)
    method = None if is_size or isinstance(target, type) else special(tracer, target, "__getitem__")
    return tracer.settle(method(key) if method else builtin_get(tracer, target, key), "an item")


def builtin_set(tracer: Tracer, target: Any, key: Any, *value: Any) -> None:
    """`target[key] = value` as the C base class does it; with no value, `del target[key]`."""
    if is_outside_object(tracer, target):
        tracer.refuse("unknown-call", f"an item of a {type(target).__name__} from outside is changed.")
    if isinstance(target, dict):
        key = _hashed(tracer, key)
    elif isinstance(target, np.ndarray):
        if not target.flags.writeable:
            tracer.refuse("unsupported", "a NumPy array from outside is written in place.")
        key, value = tracer.concrete(key), tracer.concrete(value)
    elif isinstance(key := _position(tracer, key), slice):
        value = tuple(list(iterate(items)) for items in value)
        if items_of(target) or is_symbolic(key):
            tracer.refuse(
                "needs-value", "a slice of a list is replaced, with a length or bounds from a tensor."
            )
    elif type(target) is list and (items_of(target) or isinstance(key, Number)):
        edit: Any = lists.assign if value else lists.pop
        return edit(tracer, target, key, *value)
    tracer.will_write(target)
    base: Any = builtin_base(type(target))
    (base.__setitem__ if value else base.__delitem__)(target, key, *value)


@converter(operator.setitem, chooses=2)
def set_item(tracer: Tracer, target: Any, key: Any, value: Any) -> None:
    if isinstance(target, Tensor):
        call_library(tracer, operator.setitem, target, _with_open_step_listed(tracer, target, key)[0], value)
    elif isinstance(target, Array):
        arrays.set_item(tracer, target, key, value)
    elif method := special(tracer, target, "__setitem__"):
        method(key, value)
    elif hasattr(type(target), "__setitem__"):
        builtin_set(tracer, target, key, value)
    else:
        raise TypeError(f"'{type(target).__name__}' object does not support item assignment")


def set_value(value: Any, target: Any, key: Any) -> None:
    """`target[key] = value`. On a traced tensor it emits a pure `set_value` and updates the tensor's cell."""
    set_item(target, key, value)


@converter(operator.delitem, chooses=2)
def del_item(tracer: Tracer, target: Any, key: Any) -> None:
    method = special(tracer, target, "__delitem__")
    method(key) if method else builtin_set(tracer, target, key)


@converter(lambda x: x, chooses=1)
def mapping(tracer: Tracer, x: Any) -> Any:
    """What `**x` unpacks."""
    if builtin_base(type(x)) in MAPPINGS and not special(tracer, x, "__iter__"):
        return x
    keys = tracer.invoke(tracer.converters.get_attr(x, "keys"))
    return {key: get_item(x, key) for key in iterate(keys)}


def contains(tracer: Tracer, target: Any, item: Any) -> Any:
    """`item in target` as the C base class does it."""
    if isinstance(target, (dict, *SETS)) and not _is_open(tracer, item):
        return builtin_base(type(target)).__contains__(target, _hashed(tracer, item))  # type: ignore[operator]
    if isinstance(target, str | bytes | Text) or (is_constant(target) and is_constant(item)):
        return tracer.concrete(item) in tracer.concrete(target)
    if isinstance(target, Tensor | Array):
        tensor = target.tensor if isinstance(target, Array) else target
        return tracer.item(call_library(tracer, operator.eq, tensor, item).any())
    if isinstance(target, list | tuple) and not items_of(target):
        if any(member is item for member in target) or is_constant((*target, item)):
            return any(member is item for member in target) or item in list(target)
    return tracer.invoke(algorithms.contains, target, item)


def listed(tracer: Tracer, iterable: Any = ()) -> list[Any]:
    """`list(iterable)`."""
    if items_of(iterable):
        return lists.copy(tracer, iterable)
    is_view = is_dict_view(iterable) and not is_outside_object(tracer, iterable)
    if is_view or type(iterable) in (list, tuple, range):
        return list(iterable)
    return tracer.invoke(algorithms.extend, [], iterable)


@converter(lambda items, iterable: [*items, *iterable], chooses=2)
def extended(tracer: Tracer, items: list[Any], iterable: Any) -> list[Any]:
    """`[*items, *iterable]`, for a new list of `items`."""
    return _list_method(tracer, items, "__iadd__", iterable)


def ordered(tracer: Tracer, iterable: Any, key: Any = None, reverse: bool = False) -> list[Any]:
    """`sorted(iterable)`."""
    items = list(iterate(iterable))
    ranks = items if key is None else [tracer.invoke(key, item) for item in items]
    if is_constant(tuple(ranks)) or len(items) > MAX_SORTED:
        return [
            items[n]
            for n in sorted(range(len(items)), key=lambda n: _rank(tracer, ranks[n]), reverse=reverse)
        ]
    pairs = tracer.invoke(algorithms.sort, list(zip(ranks, items)), operator.itemgetter(0), reverse)
    return [get_item(pair, 1) for pair in pairs]


def _rank(tracer: Tracer, rank: Any) -> Any:
    return tracer.concrete(as_number(tracer, rank))


def _list_method(tracer: Tracer, target: list[Any], name: str, *arguments: Any, **keywords: Any) -> Any:
    """The methods that work on run-time lengths and positions; `NotImplemented` for the rest."""
    is_open = bool(items_of(target))
    match name, arguments:
        case "append", (value,) if is_open:
            return lists.append(tracer, target, value)
        case "pop", _ if is_open or (arguments and is_symbolic(_position(tracer, arguments[0]))):
            return lists.pop(tracer, target, *[_position(tracer, given) for given in arguments])
        case "extend" | "__iadd__", (iterable,):
            items = listed(tracer, iterable)
            if is_open or items_of(items):
                tracer.invoke(algorithms.extend, target, items)
            else:
                _refill(tracer, target, target + items)
            return target if name == "__iadd__" else None
        case "copy", () if is_open:
            return lists.copy(tracer, target)
        case "reverse", () if is_open:
            return _refill(tracer, target, _sequence_get(tracer, target, slice(None, None, -1)))
        case "insert", (position, value) if is_open or is_symbolic(_position(tracer, position)):
            head, tail = (
                _sequence_get(tracer, target, cut) for cut in (slice(position), slice(position, None))
            )
            return _refill(
                tracer,
                target,
                tracer.invoke(algorithms.extend, tracer.invoke(algorithms.extend, head, [value]), tail),
            )
        case "sort", ():
            return _refill(tracer, target, ordered(tracer, target, **keywords))
        case "index" | "remove", (value,) if is_symbolic([*target, value]) and not any(
            x is value for x in target
        ):
            found = tracer.invoke(algorithms.position_of, target, value)
            return found if name == "index" else builtin_set(tracer, target, found)
        case _ if is_open and name != "clear":
            tracer.refuse(
                "needs-value", f"`{name}` is called on a list whose length is known only at run time."
            )
    return NotImplemented


def _refill(tracer: Tracer, target: list[Any], items: list[Any]) -> None:
    tracer.will_write(target)
    list.__setitem__(target, slice(None), items)
    tracer.aliases.hold(target, tracer.aliases.held_by(items))


def call_method(tracer: Tracer, base: type, name: str, target: Any, *arguments: Any, **keywords: Any) -> Any:
    """A method that the C class `base` gives a container."""
    if name in ("__getitem__", "__setitem__", "__delitem__", "__contains__"):
        function: Any = {"__getitem__": builtin_get, "__contains__": contains}.get(name, builtin_set)
        return function(tracer, target, *arguments)
    if (
        type(target) is list
        and (result := _list_method(tracer, target, name, *arguments, **keywords)) is not NotImplemented
    ):
        return result
    if name == "get" and _is_open(tracer, arguments[0]):
        return tracer.invoke(algorithms.look_up, target, arguments[0], *arguments[1:] or [None])
    if name in TAKE_ITERABLES:
        arguments = tuple(source_of_items(tracer, given, issubclass(base, dict)) for given in arguments)
    elif arguments and issubclass(base, (dict, *SETS)):
        arguments = (_hashed(tracer, arguments[0]), *arguments[1:])
    if name in MUTATORS:
        tracer.will_write(target)
    return tracer.settle(getattr(base, name)(target, *arguments, **keywords))


def source_of_items(tracer: Tracer, given: Any, takes_pairs: bool) -> Any:
    """An argument from which C code may take items."""
    if takes_pairs and hasattr(type(given), "keys"):
        return mapping(given)
    return [tuple(iterate(item)) for item in iterate(given)] if takes_pairs else list(iterate(given))
