"""Random tensors. Each draw hashes one counter, so a seed gives the same values in every backend."""

from __future__ import annotations

import hashlib
import math
import operator
import os
from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import FLOAT16, FLOAT32, FLOAT64, INT64, Shape, at_most
from graphlift_runtime.ops.sources import DRAW_BITS

from .. import conversion
from .api import public, public_as
from .core import Tensor, apply, as_tensor, assign, cast, require, setting, to_dim, to_dims, wrap
from .creation import dtype_or, sizes_and_dtype
from .manipulation import common_shape
from .math import cos, exp, log, log1p, minimum, sqrt

STATE = wrap(np.zeros((), INT64))


def _key_of(entropy: bytes) -> np.ndarray:
    """Draws count up from here, so nearby seeds must land far apart, and far from overflow."""
    return np.array(int.from_bytes(hashlib.blake2b(entropy, digest_size=8).digest(), "little") >> 2, INT64)


def _seed_from_system() -> None:
    with setting(recorder=None):
        assign(STATE, wrap(_key_of(os.urandom(16))))


_seed_from_system()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_seed_from_system)


@public_as("manual_seed")
@conversion.eager_only
def seed(seed: int) -> None:
    assign(STATE, wrap(_key_of(str(operator.index(seed)).encode())))


@public
@conversion.eager_only
def get_rng_state(device: Any = None) -> list[int]:
    return [STATE.item()]


@public
@conversion.eager_only
def set_rng_state(state_list: list[int], device: Any = None) -> None:
    (state,) = state_list
    assign(STATE, as_tensor(state, INT64))


def draw(shape: Shape) -> Tensor:
    """float32 values from [0, 1)."""
    values = apply(ops.Uniform(shape), STATE)
    assign(STATE, STATE + 1)
    return values


def _floats(dtype: Any) -> np.dtype:
    dtype = dtype_or(dtype)
    if dtype.kind != "f":
        raise TypeError(f"these random values need a float dtype, not {dtype}")
    return dtype


def _unit(shape: Shape, dtype: np.dtype) -> Tensor:
    if dtype == FLOAT64:
        return cast(draw(shape), dtype) + cast(draw(shape), dtype) * 2.0**-DRAW_BITS
    return cast(minimum(draw(shape), 1 - 2.0**-11), dtype) if dtype == FLOAT16 else draw(shape)


@public
def rand(*sizes: Any, shape: Any = None, dtype: Any = None) -> Tensor:
    shape, dtype = sizes_and_dtype(sizes, shape, dtype)
    return _unit(to_dims(shape), _floats(dtype))


@public
def uniform(shape: Any, dtype: Any = None, min: Any = 0, max: Any = 1.0, seed: int = 0) -> Tensor:
    """With a `seed` other than 0, the values are the same on every call."""
    shape, dtype = to_dims(shape), _floats(dtype)
    if seed:
        unit = cast(apply(ops.Uniform(shape), as_tensor(_key_of(str(seed).encode()))), dtype)
    else:
        unit = _unit(shape, dtype)
    return cast(unit * (max - min) + min, dtype)


@public_as("standard_normal")
def randn(*sizes: Any, shape: Any = None, dtype: Any = None) -> Tensor:
    shape, dtype = sizes_and_dtype(sizes, shape, dtype)
    shape, wide = to_dims(shape), np.promote_types(_floats(dtype), FLOAT32)
    radius = sqrt(log(1 - _unit(shape, wide)) * -2)  # Box and Muller's transform
    return cast(radius * cos(_unit(shape, wide) * math.tau), _floats(dtype))


@public
def normal(mean: Any = 0.0, std: Any = 1.0, shape: Any = None) -> Tensor:
    if tensors := [x for x in (mean, std) if isinstance(x, Tensor)]:
        return randn(common_shape(*[x.dims for x in tensors]), tensors[0].np_dtype) * std + mean
    if shape is None:
        raise ValueError("normal needs a shape, unless mean or std is a tensor")
    return randn(shape) * std + mean


@public
def gaussian(shape: Any, mean: float = 0.0, std: float = 1.0, seed: int = 0, dtype: Any = None) -> Tensor:
    if seed:
        raise NotImplementedError("gaussian takes no seed of its own here; call paddle.seed first")
    return randn(shape, dtype=dtype) * std + mean


@public
def log_normal(mean: Any = 1.0, std: Any = 2.0, shape: Any = None) -> Tensor:
    return exp(normal(mean, std, shape))


@public
def rand_like(x: Tensor, *, dtype: Any = None) -> Tensor:
    return rand(x.dims, dtype_or(dtype, x.np_dtype))


@public
def randn_like(x: Tensor, dtype: Any = None) -> Tensor:
    return randn(x.dims, dtype_or(dtype, x.np_dtype))


@public
def randint(low: Any = 0, high: Any = None, shape: Any = (1,), dtype: Any = None) -> Tensor:
    if isinstance(high, list | tuple):  # PyTorch's order: randint(high, size)
        high, shape = None, high
    low, high = (0, to_dim(low)) if high is None else (to_dim(low), to_dim(high))
    require(at_most(low + 1, high), f"randint needs low below high, not {low} and {high}")
    bits = as_tensor(0)
    for _ in range(3):  # 63 bits, so that no remainder is noticeably more likely than another
        bits = bits * 2**21 + cast(draw(to_dims(shape)) * 2.0**21, INT64)
    return cast(bits % (high - low) + low, dtype_or(dtype, INT64))


@public
def randint_like(x: Tensor, low: Any = 0, high: Any = None, dtype: Any = None) -> Tensor:
    return randint(low, high, x.dims, dtype_or(dtype, x.np_dtype))


@public
def randperm(n: Any, dtype: Any = "int64") -> Tensor:
    count = to_dim(n)
    keys = cast(_unit((count,), FLOAT64) * 4.0**DRAW_BITS, INT64)  # integers have fewer digits to sort
    return cast(apply(ops.Argsort(0, count), keys), dtype_or(dtype, INT64))


@public
def bernoulli(x: Tensor, p: Any = None) -> Tensor:
    return cast(draw(x.dims) < (x if p is None else p), x.np_dtype)


def standard_exponential(shape: Shape, dtype: np.dtype) -> Tensor:
    return -log1p(-_unit(shape, _floats(dtype)))


@public
def multinomial(x: Tensor, num_samples: Any = 1, replacement: bool = False) -> Tensor:
    """Positions along the last axis, drawn in proportion to the weights there."""
    count, weights = to_dim(num_samples), cast(x, FLOAT64)
    require(at_most(to_dim((~(weights >= 0)).sum()), 0), "multinomial: a weight is negative or NaN")
    short = (weights > 0).sum(-1) < (1 if replacement else count)
    require(at_most(to_dim(short.sum()), 0), "multinomial: there are too few weights above zero")
    if replacement:
        totals = weights.cumsum(-1)
        targets = _unit((*x.dims[:-1], count), FLOAT64) * totals[..., -1:]
        return totals.searchsorted(targets, right=True)
    # The winners of a race between exponential clocks are a sample without replacement.
    speeds = weights / (standard_exponential(x.dims, FLOAT64) + 1e-300)
    return apply(ops.Argsort(x.ndim - 1, count, True), speeds)
