"""Attribute reads and writes, following Python's own rules for descriptors and hooks."""

from __future__ import annotations

import enum
import functools
import types
from collections.abc import Callable
from typing import Any

from graphlift_runtime.ir import Value

from ..nn.layer.layers import REGISTRIES, Layer
from ..tensor.core import Number, Tensor, present, setting
from ..tensor.core.number import negation, number
from ..tensor.core.recorder import gradient_need
from ..tracing.aliases import TENSOR_FIELDS
from ..tracing.guards import Source, cell_contents
from ..tracing.outside import Variable
from ..tracing.structure import UNBOUND, builtin_base, is_constant, stored
from ..tracing.tracer import Tracer
from ..tracing.values import Array, Choice, Pending, Text
from . import arrays
from .base import converter, exact_type_of, is_outside_object, type_of
from .namespaces import Namespace, is_traced

C_METHODS = (types.WrapperDescriptorType, types.MethodDescriptorType, types.ClassMethodDescriptorType)


def _current(tracer: Tracer, variable: Variable) -> Any:
    tracer.will_use(variable.cell)
    value = cell_contents(variable.cell)
    return value.get() if isinstance(value, Pending) else value


# Classes


def _class_variable(tracer: Tracer, cls: type, name: str) -> Variable:
    owner = tracer.outside.source(cls)
    source = owner.child(f"{{}}.__dict__.get({name!r}, UNBOUND)", f"{{}}.{name}")
    return tracer.outside.variable(
        (id(cls), name), vars(cls).get(name, UNBOUND), source, owner, name, _STORES[type]
    )


def class_member(tracer: Tracer, classes: tuple[type, ...], name: str, guard_absence: bool = False) -> Any:
    """The first definition of `name` among `classes`, before any descriptor acts on it; or `UNBOUND`."""
    variables = tracer.outside.variables
    owner = next(
        (n for n, cls in enumerate(classes) if name in vars(cls) or (id(cls), name) in variables), None
    )
    if owner is None and not guard_absence:
        return UNBOUND
    for cls in classes:
        is_library = cls.__module__.startswith("graphlift.")
        is_fixed = builtin_base(cls) is cls or id(cls) in tracer.new_classes
        if is_fixed or (is_library and (name.startswith("_") or name not in vars(cls))):
            value = vars(cls).get(name, UNBOUND)
        elif owner is not None and name.startswith("__") and builtin_base(classes[owner]) is classes[owner]:
            value = vars(cls).get(name, UNBOUND)
        else:
            value = _current(tracer, _class_variable(tracer, cls, name))
        if value is not UNBOUND:
            return value
    return UNBOUND


def _bound(tracer: Tracer, member: Any, obj: Any, cls: type) -> Any:
    """What the descriptor protocol makes of a class member, for `obj` (or for `cls`, if that is UNBOUND)."""
    instance = None if obj is UNBOUND else obj
    if isinstance(member, types.FunctionType):
        return member if obj is UNBOUND else types.MethodType(member, obj)
    if isinstance(member, staticmethod | classmethod):
        function = get_attr(member, "__func__")
        return function if isinstance(member, staticmethod) else types.MethodType(function, cls)
    if isinstance(member, property) and obj is not UNBOUND:
        return tracer.invoke(get_attr(member, "fget"), obj)
    if isinstance(member, functools.cached_property) and obj is not UNBOUND:  # its own code takes a lock
        value = tracer.invoke(get_attr(member, "func"), obj)
        default_set(tracer, obj, get_attr(member, "attrname"), value)
        return value
    if getter := special(tracer, member, "__get__"):
        return getter(instance, cls)
    if not hasattr(type(member), "__get__"):
        return member
    value = member.__get__(instance, cls)
    if isinstance(member, C_METHODS) or not is_outside_object(tracer, obj):
        return value
    source = tracer.outside.source(obj).child(
        f"{tracer.guards.constant(member)}.__get__({{}})", f"{{}}.{getattr(member, '__name__', '?')}"
    )
    return tracer.outside.wrap(value, source._replace(stable=False))


def special(tracer: Tracer, obj: Any, name: str) -> Callable[..., Any] | None:
    """The special method `name` of `obj`, ready to call, if its class defines it in Python."""
    cls = type(obj)
    if builtin_base(cls) is cls or isinstance(obj, Number | Array | Text):
        return None
    raw = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)
    if raw is None or isinstance(raw, (*C_METHODS, types.BuiltinFunctionType)):
        return None
    return tracer.converters.call(_bound(tracer, class_member(tracer, cls.__mro__, name), obj, cls))


# Instances


def held_by_layer(layer: Layer, name: str, registered: bool = True) -> Any:
    """What a Layer itself holds under `name`, or `UNBOUND`."""
    state = vars(layer)
    if name in state or not registered or hasattr(type(layer), name):
        return state.get(name, UNBOUND)
    return next((state[kind][name] for kind in REGISTRIES if name in state.get(kind, ())), UNBOUND)


def _store_with(setter: Any, deleter: Any, reader: Any) -> Callable[[Any, str, Any], None]:
    def store(obj: Any, name: str, value: Any) -> None:
        if value is not UNBOUND:
            setter(obj, name, value)
        elif reader(obj, name) is not UNBOUND:
            deleter(obj, name)

    return store


_STORES: dict[type, Any] = {
    type: _store_with(type.__setattr__, type.__delattr__, lambda cls, name: vars(cls).get(name, UNBOUND)),
    Layer: _store_with(Layer.__setattr__, Layer.__delattr__, held_by_layer),
    object: _store_with(object.__setattr__, object.__delattr__, stored),
}


def _instance_variable(tracer: Tracer, obj: Any, name: str, registered: bool = False) -> Variable:
    outside, owner = tracer.outside, tracer.outside.source(obj)
    if isinstance(obj, Layer):
        is_default = type(obj).__getattr__ is Layer.__getattr__
        key = (id(obj), name, "registered") if registered and not is_default else (id(obj), name)
        registered = registered or is_default
        code = f"{tracer.guards.constant(held_by_layer)}({owner.code}, {name!r}, {registered})"
        source = Source(code, f"{owner.label}.{name}", stable=True)
        return outside.variable(
            key, held_by_layer(obj, name, registered), source, owner, name, _STORES[Layer]
        )
    real = outside.inputs[id(obj)].real if isinstance(obj, Tensor) else obj
    is_slot = (
        isinstance(getattr(type(obj), name, None), types.MemberDescriptorType) or not type(obj).__dictoffset__
    )
    is_plain = not is_slot and type(obj).__getattribute__ is object.__getattribute__
    code = f"{{}}.__dict__.get({name!r}, UNBOUND)" if is_plain else f"stored({{}}, {name!r})"
    source = owner.child(code, f"{{}}.{name}")._replace(stable=False)
    return outside.variable((id(obj), name), stored(real, name), source, owner, name, _STORES[object])


def _is_outside(tracer: Tracer, obj: Any) -> bool:
    return is_outside_object(tracer, obj) or id(obj) in tracer.outside.inputs


def _own(tracer: Tracer, obj: Any, name: str) -> Any:
    if not _is_outside(tracer, obj):
        return stored(obj, name)
    has_storage = type(obj).__dictoffset__ or hasattr(type(obj), "__slots__")
    return _current(tracer, _instance_variable(tracer, obj, name)) if has_storage else UNBOUND


def instance_dict(tracer: Tracer, obj: Any) -> dict[str, Any]:
    if not is_outside_object(tracer, obj):
        return vars(obj)
    outside = tracer.outside
    if any(
        v.owner is outside.source(obj) and cell_contents(v.cell) is not v.initial
        for v in outside.variables.values()
    ):
        tracer.refuse(
            "unsupported", f"the `__dict__` of `{outside.source(obj).label}` is read after a write to it."
        )
    names = outside.wrap(vars(obj), outside.source(obj).child("{}.__dict__", "{}.__dict__"))
    outside.shadows[id(names)].read_only = True
    tracer.namespaces["dict", id(obj)] = names
    return names


def default_get(tracer: Tracer, obj: Any, name: str) -> Any:
    """`object.__getattribute__`."""
    cls = type(obj)
    if name in ("__class__", "__dict__"):
        return cls if name == "__class__" else instance_dict(tracer, obj)
    raw = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)
    is_slot = isinstance(raw, types.MemberDescriptorType) and hasattr(raw.__objclass__, "__slots__")
    value = UNBOUND
    if is_slot or not (hasattr(type(raw), "__set__") or hasattr(type(raw), "__delete__")):
        value = _own(tracer, obj, name)

    def inherited() -> Any:
        member = UNBOUND if is_slot else class_member(tracer, cls.__mro__, name, guard_absence=True)
        return member if member is UNBOUND else _bound(tracer, member, obj, cls)

    if (value := or_else(value, inherited)) is UNBOUND:
        raise AttributeError(f"'{cls.__name__}' object has no attribute '{name}'")
    return value


def or_else(value: Any, fallback: Callable[[], Any]) -> Any:
    """`value`, with `fallback()` on each path where it is `UNBOUND`."""
    if isinstance(value, Choice):
        return (
            Choice(value.tag, [or_else(option, fallback) for option in value.options])
            if any(option is UNBOUND for option in value.options)
            else value
        )
    return fallback() if value is UNBOUND else value


def layer_get(tracer: Tracer, layer: Layer, name: str) -> Any:
    """`Layer.__getattr__`."""
    is_outside = layer in tracer.outside
    value = (
        _current(tracer, _instance_variable(tracer, layer, name, True))
        if is_outside
        else held_by_layer(layer, name)
    )
    if value is UNBOUND:
        raise AttributeError(f"'{type(layer).__name__}' object has no attribute '{name}'")
    return value


def _tensor_get(tracer: Tracer, tensor: Tensor, name: str) -> Any:
    tensor = tracer.stand_in(tensor)
    if name == "__class__":
        return exact_type_of(tracer, tensor)
    if name == "is_leaf" and not tensor.is_leaf:
        tracer.expect_none_of(tensor, lambda other: other.is_leaf and not other.stop_gradient, "`is_leaf`")
    if name in ("stop_gradient", "requires_grad", "is_leaf"):
        if isinstance(need := gradient_need(present(tensor)), Value):
            return number(need) if name == "requires_grad" else negation(number(need))
    if name == "name" and (given := tracer.outside.inputs.get(id(tensor))):
        given.real.name  # noqa: B018 (a tensor gets its name when first asked)
    key = _stored_as(tensor, name)
    if key not in TENSOR_FIELDS and not hasattr(type(getattr(type(tensor), key, None)), "__get__"):
        if (value := _own(tracer, tensor, key)) is not UNBOUND:
            return value
        common = getattr(Tensor, key, UNBOUND)

        def has_its_own(x: Tensor) -> bool:
            return _own(tracer, x, key) is not UNBOUND or getattr(type(x), key, UNBOUND) is not common

        tracer.expect_none_of(tensor, has_its_own, f"the attribute `{name}`")
    return getattr(tensor, name)


def _stored_as(obj: Any, name: str) -> str:
    return "_name" if name == "name" and isinstance(obj, Tensor) else name


def _module_get(tracer: Tracer, module: types.ModuleType, name: str) -> Any:
    with setting(recorder=None):
        value = UNBOUND if name in vars(module) else getattr(module, name, UNBOUND)  # it may load on demand
    if name in vars(module) or value is UNBOUND:
        value = Namespace.of(tracer, vars(module)).read(name)
        return getattr(module, name) if value is UNBOUND and name not in vars(module) else value
    return tracer.outside.wrap(
        value, tracer.outside.source(module).child(f"getattr({{}}, {name!r})", f"{{}}.{name}")
    )


def look_up(tracer: Tracer, obj: Any, name: str) -> Any:
    if isinstance(obj, Tensor):
        return _tensor_get(tracer, obj, name)
    if name == "__class__":
        return type_of(obj)
    if isinstance(obj, Array):
        return arrays.attribute(tracer, obj, name)
    if isinstance(obj, types.ModuleType):
        return _module_get(tracer, obj, name)
    if isinstance(obj, super):
        owner, cls = obj.__self__, obj.__self_class__  # type: ignore[attr-defined]
        member = class_member(tracer, cls.__mro__[cls.__mro__.index(obj.__thisclass__) + 1 :], name)  # type: ignore[attr-defined]
        return (
            getattr(obj, name)
            if member is UNBOUND
            else _bound(tracer, member, UNBOUND if owner is cls else owner, cls)
        )
    if isinstance(obj, type):
        is_meta = hasattr(type(getattr(type(obj), name, None)), "__set__")
        member = UNBOUND if is_meta else class_member(tracer, obj.__mro__, name, guard_absence=True)
        return getattr(obj, name) if member is UNBOUND else _bound(tracer, member, UNBOUND, obj)
    if isinstance(obj, enum.Enum) and name in vars(obj) and name[0] != "_":
        return _current(tracer, _instance_variable(tracer, obj, name))
    if isinstance(obj, Number | Text | types.MethodType) or is_constant(obj):
        return getattr(str(obj) if isinstance(obj, Text) else obj, name)
    try:
        custom = special(tracer, obj, "__getattribute__")
        return custom(name) if custom else default_get(tracer, obj, name)
    except AttributeError:
        if not (fallback := special(tracer, obj, "__getattr__")):
            raise
    return fallback(name)


@converter(getattr, chooses=2)
def get_attr(tracer: Tracer, obj: Any, name: Any) -> Any:
    name = str(name) if isinstance(name, Text) else name
    return tracer.settle(look_up(tracer, obj, name), f"the attribute `{name}`", AttributeError)


def unread_attribute(tracer: Tracer, obj: Any, name: str) -> Pending | None:
    """An outside object's own attribute, if the trace has not looked at it yet."""
    is_plain = is_outside_object(tracer, obj) and not is_constant(obj) and type(obj).__dictoffset__
    if not is_plain or hasattr(type(obj), name) or special(tracer, obj, "__getattribute__"):
        return None
    value = cell_contents(_instance_variable(tracer, obj, name).cell)
    return value if isinstance(value, Pending) else None


# Writes


def default_set(tracer: Tracer, obj: Any, name: str, value: Any = UNBOUND, plain: Any = object) -> None:
    """`object.__setattr__`, or `__delattr__` if there is no value; or those of Layer, as `plain`."""
    cls, name, given = type(obj), _stored_as(obj, name), () if value is UNBOUND else (value,)
    raw = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)
    if isinstance(raw, property):
        function = get_attr(class_member(tracer, cls.__mro__, name), "fset" if given else "fdel")
        if function is None:
            raise AttributeError(f"property '{name}' of '{cls.__name__}' object cannot be changed")
        return tracer.invoke(function, obj, *given)
    if raw is not None and (hook := special(tracer, raw, "__set__" if given else "__delete__")):
        return hook(obj, *given)
    if not _is_outside(tracer, obj):
        if isinstance(obj, Tensor | types.FunctionType) and any(
            region.is_older(obj) for region in tracer.regions
        ):
            tracer.refuse("unsupported", f"an attribute of a {cls.__name__} is set on one path only.")
        tracer.will_write(obj)
        return plain.__setattr__(obj, name, value) if given else plain.__delattr__(obj, name)
    has_room = cls.__dictoffset__ or isinstance(raw, types.MemberDescriptorType)
    if not has_room or isinstance(raw, types.GetSetDescriptorType) or ("dict", id(obj)) in tracer.namespaces:
        tracer.refuse("unsupported", f"the attribute `{name}` of a {cls.__name__} cannot be set in a trace.")
    if isinstance(obj, Layer) and isinstance(value, Layer) and value is not _own(tracer, obj, name):
        tracer.refuse(
            "unsupported", f"the sublayer `{name}` is assigned, which alters the model's structure."
        )
    tracer.tell_apart(obj)
    variable = _instance_variable(tracer, obj, name)
    if not given and _current(tracer, variable) is UNBOUND:
        raise AttributeError(name)
    _assign(tracer, variable, value)


def _assign(tracer: Tracer, variable: Variable, value: Any) -> None:
    tracer.will_use(variable.cell)
    variable.cell.cell_contents = value


def _write(tracer: Tracer, obj: Any, name: Any, value: Any) -> None:
    name = str(name) if isinstance(name, Text) else name
    if isinstance(obj, types.ModuleType):
        _assign(tracer, Namespace.of(tracer, vars(obj)).writable(name), value)
    elif isinstance(obj, type) and id(obj) not in tracer.new_classes:
        _assign(tracer, _class_variable(tracer, obj, name), value)
    elif (
        isinstance(obj, type) or is_constant(obj) or (isinstance(obj, types.FunctionType) and is_traced(obj))
    ):
        if tracer.regions:
            tracer.refuse("unsupported", f"the attribute `{name}` is set on one path only.")
        delattr(obj, name) if value is UNBOUND else setattr(obj, name, value)
    elif hook := special(tracer, obj, "__delattr__" if value is UNBOUND else "__setattr__"):
        hook(name) if value is UNBOUND else hook(name, value)
    else:
        default_set(tracer, obj, name, value)


@converter(setattr, chooses=2)
def assign_attr(tracer: Tracer, obj: Any, name: Any, value: Any) -> None:
    _write(tracer, obj, name, value)


def set_attr(value: Any, obj: Any, name: str) -> None:
    assign_attr(obj, name, value)


@converter(delattr, chooses=2)
def del_attr(tracer: Tracer, obj: Any, name: Any) -> None:
    _write(tracer, obj, name, UNBOUND)
