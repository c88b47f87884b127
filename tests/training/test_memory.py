"""What training keeps alive, as counted by `tracemalloc`, which sees Python objects and NumPy's arrays."""

import functools
import gc
import tracemalloc

import pytest

import graphlift as gl
from graphlift import jit, nn


def bytes_kept(action):
    gc.collect()
    tracemalloc.start()
    try:
        result = action()
        gc.collect()  # this also empties the lists of free objects
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    del result
    return kept


@pytest.mark.parametrize("mode", ["eager", "model", "step"])
def test_steps_keep_nothing(mode):
    model, x = nn.Sequential(nn.Linear(4, 4), nn.Tanh()), gl.ones([2, 4])
    optimizer = gl.optimizer.Adam(parameters=model.parameters())
    forward = jit.to_static(model, full_graph=True) if mode == "model" else model

    def step():
        forward(x).sum().backward()
        optimizer.step()
        optimizer.clear_grad()

    step = jit.to_static(step, full_graph=True) if mode == "step" else step

    def train(steps):
        for _ in range(steps):
            step()

    train(5)
    # A leak shows in every try. Python 3.10 gives a function a cache once, on its 1,024th call.
    few, many = (min(bytes_kept(functools.partial(train, steps)) for _ in range(3)) for steps in (20, 220))
    assert many - few < 200 * 16  # less than the smallest object on each further step


def filled_row_by_row(x, n):
    table = gl.zeros([n + 1, 256]) + x
    for i in range(n):
        table[i + 1] = (table[i] * x).sin()
    return table[-1]


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_a_loop_keeps_a_fixed_amount_for_each_trip(backend):
    if backend == "native":
        pytest.importorskip("llvmlite")  # or both cases would share one program
    converted, x = jit.to_static(filled_row_by_row, backend=backend, full_graph=True), gl.ones([256])
    x.stop_gradient = False

    def kept(trips):
        return bytes_kept(lambda: converted(x, gl.to_tensor(trips)))

    row = 256 * 4
    converted(x, gl.to_tensor(1))
    assert kept(100) < 8 * row  # nobody has asked for a gradient yet
    converted(x, gl.to_tensor(1)).backward()
    assert 100 * row < kept(100) < 100 * 4 * row and kept(200) < 200 * 4 * row
    with gl.no_grad():
        converted(x, gl.to_tensor(1))
        assert kept(100) < 8 * row
