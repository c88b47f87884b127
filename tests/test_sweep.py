"""The timing sweep has a case for every public op and layer, and each case runs."""

import ast
import functools

import numpy as np

import graphlift as gl
from benchmarks.sweeps.cases import CASES
from benchmarks.sweeps.ops import agrees
from benchmarks.sweeps.timing import Run, Subject
from scripts.list_api import names_of

OWNERS = {"m": "", "m.linalg": ".linalg", "m.fft": ".fft", "m.signal": ".signal"}
OWNERS |= {"nn": ".nn", "F": ".nn.functional", "V": ".vision.ops"}
# What these hold manages devices, files, modes, parameters or other layers, and computes nothing itself.
MANAGING = """framework static interop autograd tensor.core tensor.place tensor.parameter nn.parameters
    nn.clip nn.decode nn.layer.layers nn.layer.container""".split()
# These describe or wrap a tensor, work on one number, or are base classes.
NOT_COMPUTING = """BoolTensor ByteTensor DoubleTensor FloatTensor IntTensor LongTensor as_tensor to_tensor
    from_numpy tolist finfo iinfo get_default_dtype is_complex is_empty is_floating_point is_integer is_tensor
    numel rank shape broadcast_shape broadcast_shapes seed get_rng_state set_rng_state increment
    Identity RNNBase RNNCellBase""".split()


def member(owner, name):
    return functools.reduce(getattr, f"{OWNERS[owner]}.{name}".split(".")[1:], gl)


def test_every_op_and_layer_has_a_case():
    """An alias counts as the function that it names, and an in-place twin as the plain form."""
    nodes = [node for case in CASES for node in ast.walk(ast.parse(case.ours))]
    used = [(ast.unparse(node.value), node.attr) for node in nodes if isinstance(node, ast.Attribute)]
    covered = [member(owner, name) for owner, name in used if owner in OWNERS]
    covered += [getattr(gl, name, None) for owner, name in used if owner not in OWNERS]
    covered += [getattr(gl, name, None) or getattr(gl.nn, name) for name in NOT_COMPUTING]
    missing = [
        f"{owner}.{name}"
        for owner, path in OWNERS.items()
        for names in [names_of(f"paddle{path}")]
        for name in names
        if callable(value := member(owner, name))
        and not (name.endswith("_") and name[:-1] in names)
        and not value.__module__.removeprefix("graphlift.").startswith(tuple(MANAGING))
        and not any(value is each for each in covered)
    ]
    assert missing == []


def test_every_case_runs():
    subject = Subject("graphlift", 16)
    for case in CASES:
        function, given = subject.prepared(case)
        assert function(*given) is not None, case.ours


def test_results_that_differ_are_noticed():
    floats, integers = np.array([1.0, np.nan, np.inf]), np.array([100000])
    assert agrees(Run(0, [floats * 1.00001, integers]), Run(0, [floats, integers]))
    for wrong in ([floats * 1.001, integers], [floats[:1], integers], [floats, integers + 1]):
        assert not agrees(Run(0, wrong), Run(0, [floats, integers]))
