"""Random nests of branches, loops, lists and writes: converted gradients must be those of eager mode."""

import os
import random
import runpy

import pytest

import graphlift as gl
from graphlift import jit
from tests.training.test_programs import assert_same, gradients, leaves, loss_of

SEEDS = int(os.environ.get("GRAPHLIFT_TEST_SEEDS", 6))
STATEMENTS = (
    "{t} = ({p} * {q}).sin()",
    "{t} = {p} + {q}[n % 3]",
    "{t} = {p} * 1",
    "{t} = {p}.detach() * {q}.tanh()",
    "{t} = gl.concat([{p}[1:], {q}[:1]])",
    "{t} = {p} + (w * w).sqrt()",
    "{t} = items[-1] * {p}",
    "{t} = gl.stack(items).mean(0)",
    "{t} = table[n % 2] * 1 + tail.mean()",
    "items.append({p}.cos())",
    "items[0] = {p} * 0.5",
    "table[(n + 1) % 2] = {p}",
    "table[:, 1] = table[:, 0] * {p}[2]",
    "tail = gl.concat([tail * 0.5, {p}[:2]])",
)
HEADS = ("if {p}.sum() > 1.1:", "if n > 1:", "for _ in range(n):", "for _ in range(n - 1):")


def lines(rng, depth, in_loop=False):
    for _ in range(rng.randint(2, 3)):
        names = {"t": rng.choice("abc"), "p": rng.choice("abcxw"), "q": rng.choice("abcxw")}
        if depth and rng.random() < 0.55:
            yield (head := rng.choice(HEADS).format(**names))
            yield from (f"    {line}" for line in lines(rng, depth - 1, in_loop or head.startswith("for")))
            if head.startswith("if") and rng.random() < 0.5:
                yield "else:"
                yield from (f"    {line}" for line in lines(rng, depth - 1, in_loop))
        elif in_loop and rng.random() < 0.1:
            yield f"if {names['p']}[0] > 0.6: {rng.choice(['break', 'continue'])}"
        else:
            yield rng.choice(STATEMENTS).format(**names)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_gradients_match_eager_mode(seed, tmp_path):
    rng = random.Random(seed)
    body = [
        "a, b, c = x * 1, x.cos(), gl.ones([3], 'float64')",
        "items, table, tail = [x * 2], gl.zeros([2, 3], 'float64'), x[:1] * 1",
        "for _ in range(n): items.append(b * 1)",
        *lines(rng, 3),
        f"return x, {', '.join(rng.sample(['a', 'b', 'c', 'table', 'tail', 'gl.concat(items)'], 3))}",
    ]
    path = tmp_path / "program.py"
    path.write_text("\n    ".join(["import graphlift as gl\ndef function(x, w, n):", *body]))
    function = runpy.run_path(str(path))["function"]
    outside = jit.to_static(function, backend="numpy", full_graph=True)
    inside = jit.to_static(
        lambda *args: loss_of(function(*args)).backward(), backend="numpy", full_graph=True
    )
    for trips in (0, 1, 3):
        wanted = gradients(function, trips)
        assert_same(gradients(outside, trips), wanted)
        x, w = leaves()
        w.grad = gl.zeros_like(w)  # so that the program, and not plain Python, takes every call
        w.clear_grad()
        inside(x, w, gl.to_tensor(trips))
        assert_same((x.grad, w.grad), (wanted[0], gl.zeros_like(w) if wanted[1] is None else wanted[1]))
