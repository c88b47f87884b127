"""Reparameterises a Layer's weight, and moves parameters to and from one vector."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from graphlift_runtime import ops

from ..conversion import converted, eager_only
from ..tensor.axes import to_axis
from ..tensor.core import Tensor, apply, assign, setting
from ..tensor.joining import concat, split
from ..tensor.random import randn
from .clip import clip_grad_norm_ as clip_grad_norm_
from .clip import clip_grad_value_ as clip_grad_value_
from .functional import normalize
from .functional.axes import along
from .functional.norm import spectral_normalize
from .initializer import Assign
from .layer import Conv1DTranspose, Conv2DTranspose, Conv3DTranspose, Layer, Linear


def _norms(weight: Tensor, axis: int | None) -> Tensor:
    """Of each slice along `axis`, or of the whole."""
    others = tuple(other for other in range(weight.ndim) if other != axis)
    return (apply(ops.Sum(others), weight.square()) + 1e-24).sqrt()


class WeightNorm:
    """A hook that makes `name` of a direction, `name_v`, and a length, `name_g`."""

    def __init__(self, name: str, dim: int | None) -> None:
        self.name, self.dim = name, dim

    @converted
    def __call__(self, layer: Layer, inputs: Any) -> None:
        direction = getattr(layer, self.name + "_v")
        scale = getattr(layer, self.name + "_g") / _norms(direction, self.dim)
        setattr(
            layer,
            self.name,
            direction * (scale if self.dim is None else along(scale, self.dim, direction.ndim)),
        )


class SpectralNorm:
    """A hook that makes `name` by dividing `name_orig` by its largest singular value."""

    def __init__(self, name: str, n_power_iterations: int, dim: int, eps: float) -> None:
        self.name, self.n_power_iterations, self.dim, self.eps = name, n_power_iterations, dim, eps

    @converted
    def __call__(self, layer: Layer, inputs: Any) -> None:
        original, u, v = [getattr(layer, self.name + suffix) for suffix in ("_orig", "_u", "_v")]
        iterations = self.n_power_iterations if layer.training else 0
        weight, new_u, new_v = spectral_normalize(original, u, v, self.dim, iterations, self.eps)
        if layer.training:
            assign(u, new_u)
            assign(v, new_v)
        setattr(layer, self.name, weight)


def _parameter_named(layer: Layer, name: str) -> Tensor:
    if layer._parameters.get(name) is None:
        raise ValueError(f"{type(layer).__name__} has no parameter {name!r}, or it is already normalised")
    return layer._parameters[name]


def _add_parameter(layer: Layer, name: str, values: Tensor) -> None:
    setattr(layer, name, layer.create_parameter(values.shape, Assign(values), values.dtype))


@eager_only
def weight_norm(layer: Layer, name: str = "weight", dim: int | None = 0) -> Any:
    """Learn the length of each slice along `dim` apart from its direction. None or -1: of the whole."""
    weight = _parameter_named(layer, name)
    hook = WeightNorm(name, None if dim in (None, -1) else to_axis(dim, weight.ndim))
    delattr(layer, name)
    _add_parameter(layer, name + "_v", weight)
    _add_parameter(layer, name + "_g", _norms(weight, hook.dim))
    hook(layer, ())
    layer.register_forward_pre_hook(hook)
    return layer


@eager_only
def remove_weight_norm(layer: Layer, name: str = "weight") -> Any:
    for key, hook in layer._forward_pre_hooks.items():
        if isinstance(hook, WeightNorm) and hook.name == name:
            hook(layer, ())
            _add_parameter(layer, name, getattr(layer, name))
            del layer._parameters[name + "_v"], layer._parameters[name + "_g"], layer._forward_pre_hooks[key]
            return layer
    raise ValueError(f"{type(layer).__name__} has no weight norm on {name!r}")


@eager_only
def spectral_norm(
    layer: Layer,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Any:
    if n_power_iterations < 1:
        raise ValueError(f"n_power_iterations must be positive, not {n_power_iterations}")
    if dim is None:  # the axis of the outputs
        dim = int(isinstance(layer, Linear | Conv1DTranspose | Conv2DTranspose | Conv3DTranspose))
    weight = _parameter_named(layer, name)
    rows = weight.shape[dim]
    delattr(layer, name)
    layer.add_parameter(name + "_orig", weight)
    setattr(layer, name, weight.clone())
    for suffix, size in (("_u", rows), ("_v", weight.size // rows)):
        layer.register_buffer(name + suffix, normalize(randn([size], weight.dtype), axis=0, epsilon=eps))
    layer.register_forward_pre_hook(SpectralNorm(name, n_power_iterations, dim, eps))
    return layer


def parameters_to_vector(parameters: Iterable[Tensor], name: str | None = None) -> Tensor:
    return concat([parameter.flatten() for parameter in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor], name: str | None = None) -> None:
    parameters = list(parameters)
    with setting(grad_enabled=False):
        for parameter, values in zip(parameters, split(vec, [parameter.size for parameter in parameters])):
            assign(parameter, values.reshape(parameter.shape).astype(parameter.dtype))
