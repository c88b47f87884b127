"""Results as JSON, and their comparison with those that PaddlePaddle 3.3.1 gave in eager mode."""

import dataclasses

import numpy as np

import graphlift as paddle

RTOL, ATOL = 1e-5, 1e-6


def encode(value):
    """Turn a result into JSON: scalars and lists as they are, the rest tagged."""
    if isinstance(value, paddle.Tensor):
        return encode_array("tensor", np.asarray(value.numpy()))
    if isinstance(value, (np.ndarray, np.generic)):
        return encode_array("array", np.asarray(value))
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, list):
        return [encode(item) for item in value]
    if isinstance(value, tuple):
        kind = type(value).__name__ if hasattr(value, "_fields") else "tuple"
        return {"kind": kind, "items": [encode(item) for item in value]}
    if isinstance(value, dict):
        return {"kind": "dict", "items": [[encode(k), encode(v)] for k, v in value.items()]}
    if isinstance(value, (set, frozenset)):
        return {"kind": "set", "items": sorted((encode(item) for item in value), key=repr)}
    if dataclasses.is_dataclass(value):
        fields = [encode(getattr(value, field.name)) for field in dataclasses.fields(value)]
        return {"kind": type(value).__name__, "items": fields}
    return {"kind": "unsupported", "items": [type(value).__name__]}


def encode_array(kind, array):
    data = array.ravel().tolist()
    if array.dtype == np.float32:
        data = [float(f"{item:.9g}") for item in data]
    return {"kind": kind, "dtype": str(array.dtype), "shape": list(array.shape), "data": data}


def is_array(node):
    return isinstance(node, dict) and "data" in node


def as_scalar(node):
    if isinstance(node, (bool, int, float)):
        return node
    if is_array(node) and node["shape"] == []:
        return node["data"][0]
    return None


def as_container(node, export):
    if isinstance(node, list):
        return "list", node
    if isinstance(node, dict) and "items" in node:
        return "list" if export and node["kind"] == "tuple" else node["kind"], node["items"]
    return None, None


def same_numbers(want, got):
    if all(isinstance(item, int) for item in want):
        return want == got
    return bool(np.allclose(got, want, rtol=RTOL, atol=ATOL, equal_nan=True))


def same_leaf(want, got):
    if is_array(want) and is_array(got) and want["kind"] == got["kind"]:
        same_type = want["dtype"] == got["dtype"] and want["shape"] == got["shape"]
        return same_type and same_numbers(want["data"], got["data"])
    a, b = as_scalar(want), as_scalar(got)
    if a is None or b is None:
        return want == got
    return (is_array(want) or is_array(got) or type(a) is type(b)) and same_numbers([a], [b])


def first_difference(want, got, export, path="result"):
    """Return (path, want, got) for the first place the two differ, or None."""
    want_kind, want_items = as_container(want, export)
    got_kind, got_items = as_container(got, export)
    if want_kind is None and got_kind is None:
        return None if same_leaf(want, got) else (path, want, got)
    if want_kind != got_kind or len(want_items) != len(got_items):
        return path, want, got
    for index, (a, b) in enumerate(zip(want_items, got_items)):
        if found := first_difference(a, b, export, f"{path}[{index}]"):
            return found
    return None


def show(node):
    if is_array(node):
        return f"{node['kind']}<{node['dtype']}{node['shape']}>{node['data']}"
    kind, items = as_container(node, export=False)
    if kind is None:
        return repr(node)
    return f"{'' if kind == 'list' else kind}[{', '.join(map(show, items))}]"
