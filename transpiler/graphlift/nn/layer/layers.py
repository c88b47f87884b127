"""The base class of all models."""

from __future__ import annotations

import re
import textwrap
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np

from ...conversion import eager_only
from ...tensor.core import Tensor, as_tensor, assign, cast, changes, default_dtype, setting, to_dtype
from ...tensor.parameter import Parameter
from ...tensor.place import check_device
from ..parameters import new_parameter, unique_name
from .hooks import Hook, HookRemoveHelper, WithOptions, call_with_hooks
from .registry import Attributes, Registry
from .spellings import also_spelt

L = TypeVar("L", bound="Layer")
REGISTRIES = ("_parameters", "_sub_layers", "_buffers")
_PLAIN_TYPES = (bool, int, str, type(None))
_ABSENT = object()


def in_declarative_mode() -> bool:
    """Always False: a converted function takes the path that the plain one would."""
    return False


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


class LayerHelper:
    """What model files reach for in Paddle's `Layer._helper`."""

    def get_default_dtype(self) -> str:
        return default_dtype().name

    def append_op(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(
            "graphlift cannot append Paddle's C++ ops by name; call nn.functional instead"
        )

    create_variable_for_type_inference = append_op


class Layer:
    """A function with state. Parameters, Layers and tensors assigned to attributes are registered."""

    # The attributes that `extra_repr` prints.
    _shown: tuple[str, ...] = ()
    # Paddle's Layers take a `name` that labels nothing in eager mode.
    _name: str | None = None
    _helper = LayerHelper()

    def __new__(cls: type[L], *args: Any, **kwargs: Any) -> L:
        layer = super().__new__(cls)
        object.__setattr__(layer, "__dict__", Attributes())
        return layer

    def __init__(self, name_scope: str | None = None, dtype: Any = "float32") -> None:
        self._parameters = Registry()
        self._sub_layers = Registry()
        self._buffers = Registry()
        self._forward_pre_hooks = Registry()
        self._forward_post_hooks = Registry()
        self._state_dict_hooks = Registry()
        self._non_persistable_buffer_names_set: set[str] = set()
        self._name_scope = name_scope
        self._dtype = dtype
        self.training = True

    # Calls

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._forward_pre_hooks or self._forward_post_hooks:
            return call_with_hooks(self, args, kwargs)
        return self.forward(*args, **kwargs)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} defines no forward method")

    @eager_only
    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookRemoveHelper:
        """`hook(layer, inputs)` runs before `forward`, and may return other inputs."""
        hook = WithOptions(hook, with_kwargs) if with_kwargs else hook
        return HookRemoveHelper(self._forward_pre_hooks, hook, prepend)

    @eager_only
    def register_forward_post_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False, always_call: bool = False
    ) -> HookRemoveHelper:
        """`hook(layer, inputs, outputs)` runs after `forward`, and may return other outputs."""
        hook = WithOptions(hook, with_kwargs, always_call) if with_kwargs or always_call else hook
        return HookRemoveHelper(self._forward_post_hooks, hook, prepend)

    def train(self: L, mode: bool = True) -> L:
        for layer in self.sublayers(include_self=True):
            layer.training = mode
        return self

    def eval(self: L) -> L:
        for layer in self.sublayers(include_self=True):
            layer.training = False
        return self

    # Attributes

    def __getattr__(self, name: str) -> Any:
        state = self.__dict__
        for registry in REGISTRIES:
            if name in state.get(registry, ()):
                return state[registry][name]
        return object.__getattribute__(self, name)  # raises, or repeats a property's own error

    def __setattr__(self, name: str, value: Any) -> None:
        state = self.__dict__
        if isinstance(getattr(type(self), name, None), property):
            object.__setattr__(self, name, value)
            changes.note()
            return
        present, home = self._registry_of(name), self._registry_for(name, value)
        if home is not None and home not in state:
            raise ValueError(f"call super().__init__() before assigning {type(self).__name__}.{name}")
        store = state if home is None else state[home]
        old = store.get(name, _ABSENT)
        if old is value or (type(old) is type(value) and type(old) in _PLAIN_TYPES and old == value):
            return
        if home != present:
            (state if present is None else state[present]).pop(name, None)
            if home == "_buffers":
                self._non_persistable_buffer_names_set.add(name)
        store[name] = value
        changes.note()

    def __delattr__(self, name: str) -> None:
        if (registry := self._registry_of(name)) is None:
            object.__delattr__(self, name)
        else:
            del self.__dict__[registry][name]
        changes.note()

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._parameters, *self._sub_layers, *self._buffers]

    def _registry_of(self, name: str) -> str | None:
        """The registry that holds the attribute now, if any does."""
        for registry in REGISTRIES:
            if name in self.__dict__.get(registry, ()):
                return registry
        return None

    def _registry_for(self, name: str, value: Any) -> str | None:
        """The registry in which assigning `value` leaves the attribute, or None for a plain one."""
        present = self._registry_of(name)
        if isinstance(value, Parameter):
            return "_parameters"
        if isinstance(value, Layer) and present != "_parameters":
            return "_sub_layers"
        if isinstance(value, Tensor) and present in (None, "_buffers"):
            return "_buffers"
        if present is None or value is None:
            return present
        wanted = {"_parameters": "Parameter", "_sub_layers": "Layer", "_buffers": "Tensor"}[present]
        raise TypeError(
            f"{type(self).__name__}.{name} must be a {wanted} or None, not {type(value).__name__}"
        )

    def _check_new_entry(self, registry: Registry, name: str, value: Any, kind: type) -> None:
        if not isinstance(name, str) or not isinstance(value, kind | None):
            given = f"{type(name).__name__} and {type(value).__name__}"
            raise TypeError(f"expected a name and a {kind.__name__} or None, got {given}")
        if not name or "." in name:
            raise KeyError(f"the name {name!r} is empty or has a dot")
        if name not in registry and hasattr(self, name):
            raise KeyError(f"{type(self).__name__} already has an attribute {name!r}")

    @eager_only
    def create_parameter(
        self,
        shape: Sequence[int],
        attr: Any = None,
        dtype: Any = None,
        is_bias: bool = False,
        default_initializer: Any = None,
        device: Any = None,
    ) -> Any:
        """A new Parameter, or None if `attr` is False. Assign it to an attribute to register it."""
        check_device(device)
        return new_parameter(self.full_name(), shape, dtype, attr, is_bias, default_initializer)

    def add_parameter(self, name: str, parameter: Any) -> Any:
        self._check_new_entry(self._parameters, name, parameter, Parameter)
        self._parameters[name] = parameter
        return parameter

    @also_spelt(persistent="persistable")
    def register_buffer(self, name: str, tensor: Tensor | None, persistable: bool = True) -> None:
        """Keep a tensor that is not trained. A persistable one is part of `state_dict`."""
        self._check_new_entry(self._buffers, name, tensor, Tensor)
        self._buffers[name] = tensor
        if persistable:
            self._non_persistable_buffer_names_set.discard(name)
        else:
            self._non_persistable_buffer_names_set.add(name)

    def add_sublayer(self, name: str, sublayer: Any) -> Any:
        if not isinstance(sublayer, Layer | None):
            raise TypeError(f"the sublayer {name!r} must be a Layer or None, not {type(sublayer).__name__}")
        self._sub_layers[name] = sublayer
        return sublayer

    def get_sublayer(self, target: str) -> Any:
        """The Layer at a dotted path."""
        return self._member(target, Layer) if target else self

    def get_parameter(self, target: str) -> Any:
        return self._member(target, Parameter)

    def get_buffer(self, target: str) -> Any:
        return self._member(target, Tensor)

    def set_sublayer(self, target: str, layer: Layer, strict: bool = False) -> None:
        if strict:
            self._member(target, Layer)
        path, _, name = target.rpartition(".")
        setattr(self.get_sublayer(path), name, layer)

    def _member(self, target: str, kind: type) -> Any:
        path, _, name = target.rpartition(".")
        member = getattr(self.get_sublayer(path), name)
        if not isinstance(member, kind):
            raise AttributeError(f"{target} is not a {kind.__name__}")
        return member

    # Traversal

    def named_children(self) -> Iterator[tuple[str, Any]]:
        return _distinct([(name, layer) for name, layer in self._sub_layers.items() if layer is not None])

    def children(self) -> Iterator[Any]:
        return iter([layer for _, layer in self.named_children()])

    def named_sublayers(
        self,
        prefix: str = "",
        include_self: bool = False,
        layers_set: set[Layer] | None = None,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Any]]:
        """Each Layer below this one with its dotted path, parents first."""
        seen = set() if layers_set is None else layers_set
        found, waiting = [], [(prefix, self)]
        while waiting:
            path, layer = waiting.pop()
            if layer is None or layer in seen:
                continue
            if remove_duplicate:
                seen.add(layer)
            if include_self or layer is not self:
                found.append((path, layer))
            waiting.extend([(_joined(path, name), child) for name, child in layer._sub_layers.items()][::-1])
        return iter(found)

    def sublayers(self, include_self: bool = False) -> list[Any]:
        return [layer for _, layer in self.named_sublayers(include_self=include_self)]

    def named_modules(
        self, memo: set[Layer] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Any]]:
        return self.named_sublayers(prefix, True, memo, remove_duplicate)

    def modules(self) -> Iterator[Any]:
        return iter(self.sublayers(include_self=True))

    @also_spelt(recurse="include_sublayers")
    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Any]]:
        return self._named_tensors("_parameters", prefix, include_sublayers, remove_duplicate)

    @also_spelt(recurse="include_sublayers")
    def parameters(self, include_sublayers: bool = True) -> list[Any]:
        return [parameter for _, parameter in self.named_parameters(include_sublayers=include_sublayers)]

    @also_spelt(recurse="include_sublayers")
    def named_buffers(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Any]]:
        return self._named_tensors("_buffers", prefix, include_sublayers, remove_duplicate)

    @also_spelt(recurse="include_sublayers")
    def buffers(self, include_sublayers: bool = True) -> list[Any]:
        return [buffer for _, buffer in self.named_buffers(include_sublayers=include_sublayers)]

    def _named_tensors(
        self, registry: str, prefix: str, include_sublayers: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Any]]:
        owners = self.named_modules(None, prefix, remove_duplicate) if include_sublayers else [(prefix, self)]
        named = [
            (_joined(path, name), tensor)
            for path, layer in owners
            for name, tensor in getattr(layer, registry).items()
            if tensor is not None
        ]
        return _distinct(named) if remove_duplicate else iter(named)

    def apply(self: L, fn: Callable[[Any], Any]) -> L:
        """Call `fn` on each Layer, children before their parent."""
        for layer in self.children():
            layer.apply(fn)
        fn(self)
        return self

    # State

    def state_dict(
        self,
        destination: Any = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool = True,
    ) -> Any:
        """The parameters and persistable buffers by dotted name. A shared one appears under each name."""
        state = OrderedDict() if destination is None else destination
        transient = self._non_persistable_buffer_names_set
        kept = [(name, buffer) for name, buffer in self._buffers.items() if name not in transient]
        for name, tensor in [*self._parameters.items(), *kept]:
            if tensor is not None:
                state[structured_name_prefix + name] = tensor if keep_vars else tensor.detach()
        for name, layer in self._sub_layers.items():
            if include_sublayers and layer is not None:
                Layer.state_dict(layer, state, True, f"{structured_name_prefix}{name}.", use_hook, keep_vars)
        for hook in self._state_dict_hooks.values() if use_hook else ():
            replaced = hook(state)
            state = state if replaced is None else replaced
        return state

    @eager_only
    def register_state_dict_hook(self, hook: Hook) -> HookRemoveHelper:
        return HookRemoveHelper(self._state_dict_hooks, hook)

    @eager_only
    def set_state_dict(self, state_dict: Mapping[str, Any], use_structured_name: bool = True) -> Any:
        """Load the values that fit, warn of the others, and return the missing and unexpected keys."""
        fitting, faults, keys = self._match_state(state_dict, use_structured_name)
        for fault in faults:
            warnings.warn(f"not loaded: {fault}", stacklevel=2)
        _load(fitting)
        return keys

    @eager_only
    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Like `set_state_dict`, but if `strict`, load nothing unless everything fits."""
        if assign:
            raise NotImplementedError("load_state_dict(assign=True) is not supported: values are copied")
        fitting, faults, keys = self._match_state(state_dict, use_structured_name=True)
        if strict and (faults or keys.unexpected_keys):
            faults += [f"{key} is unexpected" for key in keys.unexpected_keys if key not in keys.missing_keys]
            raise RuntimeError(f"the state does not fit {type(self).__name__}: {'; '.join(faults)}")
        _load(fitting)
        return keys

    def _match_state(
        self, state: Mapping[str, Any], use_structured_name: bool
    ) -> tuple[list[tuple[Tensor, Any]], list[str], IncompatibleKeys]:
        fitting, faults = {}, {}
        for key, tensor in Layer.state_dict(self, use_hook=False).items():
            key = key if use_structured_name else tensor.name
            if (value := state.get(key)) is None:
                faults[key] = f"{key} is missing"
            elif (shape := list(np.shape(value))) != tensor.shape:
                faults[key] = f"{key} has shape {shape}, not {tensor.shape}"
            else:
                fitting[key] = (tensor, value)
        unexpected = [key for key in state if key not in fitting]
        return list(fitting.values()), list(faults.values()), IncompatibleKeys(list(faults), unexpected)

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        for parameter in self.parameters():
            if parameter.trainable:
                parameter.clear_gradient(set_to_zero)

    def zero_grad(self, set_to_none: bool = True) -> None:
        self.clear_gradients(not set_to_none)

    @eager_only
    def requires_grad_(self: L, requires_grad: bool = True) -> L:
        for parameter in self.parameters():
            parameter.stop_gradient = not requires_grad
        return self

    # Devices and dtypes

    @eager_only
    def to(
        self: L, device: Any = None, dtype: Any = None, blocking: Any = None, non_blocking: Any = None
    ) -> L:
        """Cast the floating-point parameters and buffers. The only device is the CPU."""
        check_device(device)
        return self if dtype is None else self._cast(dtype)

    @eager_only
    def _cast(self: L, dtype: Any, excluded_layers: Any = None) -> L:
        excluded = tuple(excluded_layers) if isinstance(excluded_layers, list) else excluded_layers or ()
        dtype = to_dtype(dtype)
        for layer in self.sublayers(include_self=True):
            if not isinstance(layer, excluded):
                tensors = [*layer.parameters(False), *layer.buffers(False)]
                with setting(grad_enabled=False):
                    for tensor in tensors:
                        if tensor.np_dtype.kind == "f":
                            assign(tensor, cast(tensor, dtype))
                layer._dtype = dtype.name
        changes.note()
        return self

    def astype(self: L, dtype: Any = None) -> L:
        return self._cast(dtype)

    def cpu(self: L) -> L:
        return self

    def double(self: L) -> L:
        return self._cast("float64")

    def float(self: L, excluded_layers: Any = None) -> L:
        return self._cast("float32", excluded_layers)

    def half(self: L) -> L:
        return self._cast("float16")

    # Names

    @eager_only
    def full_name(self) -> str:
        """A name such as `conv2d_3`, which the names of the Layer's parameters start with."""
        if "_full_name" not in self.__dict__:
            words = re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", type(self).__name__)
            self._full_name = unique_name(self._name_scope or words.lower())
        return self._full_name

    def extra_repr(self) -> str:
        return ", ".join([f"{name.lstrip('_')}={getattr(self, name)}" for name in self._shown])

    def __repr__(self) -> str:
        children = "".join([f"({name}): {layer!r}\n" for name, layer in self._sub_layers.items()])
        body = "\n" + textwrap.indent(children, "  ") if children else ""
        return f"{type(self).__name__}({self.extra_repr()}{body})"

    set_dict = load_dict = set_state_dict
    register_forward_hook = register_forward_post_hook
    register_parameter = add_parameter
    add_module = register_module = add_sublayer
    get_submodule, set_submodule = get_sublayer, set_sublayer


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _distinct(named: list[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """The first name of each object."""
    first: dict[int, tuple[str, Any]] = {}
    for name, member in named:
        first.setdefault(id(member), (name, member))
    return iter(list(first.values()))


def _load(pairs: list[tuple[Tensor, Any]]) -> None:
    # Every value is converted before any is stored, so a bad one leaves the Layer as it was.
    with setting(grad_enabled=False):
        values = [as_tensor(value, tensor.np_dtype).clone() for tensor, value in pairs]
        for (tensor, _), value in zip(pairs, values):
            assign(tensor, value)
