"""The algebra of symbolic sizes agrees with Python's integers."""

import contextlib
import operator
import random

import pytest

from graphlift_runtime.ir import Relation, Symbol, dims

SYMBOLS = [Symbol("a"), Symbol("b"), Symbol("p", 1), Symbol("z", None)]
A, B, P, Z = (symbol.dim for symbol in SYMBOLS)
# (on dims, on ints).
OPERATIONS = [
    (operator.add, operator.add),
    (operator.add, operator.add),
    (operator.sub, operator.sub),
    (operator.mul, operator.mul),
    (dims.floordiv, operator.floordiv),
    (dims.floordiv, operator.floordiv),
    (dims.mod, operator.mod),
    (dims.minimum, min),
    (dims.maximum, max),
]


def expression(rng, depth):
    """A dim, and a function that computes it from the symbols' values with plain ints."""
    if depth == 0 or rng.random() < 0.1:
        leaf = rng.choice([*SYMBOLS, rng.randint(-4, 8), rng.randint(1, 4)])
        return (
            (leaf, lambda values: leaf) if isinstance(leaf, int) else (leaf.dim, lambda values: values[leaf])
        )
    on_dims, on_ints = rng.choice(OPERATIONS)
    (x, f), (y, g) = expression(rng, depth - 1), expression(rng, rng.randrange(depth))
    return on_dims(x, y), lambda values: on_ints(f(values), g(values))


def samples(rng, compute):
    """Values for the symbols, and the result. Whoever divides dims checks the divisor, so none is zero."""
    for _ in range(8):
        least = {
            symbol: rng.choice([-9, -1, 0]) if symbol.least is None else symbol.least for symbol in SYMBOLS
        }
        values = {symbol: low + rng.choice([0, 0, 1, 2, 3, 7, 40]) for symbol, low in least.items()}
        with contextlib.suppress(ZeroDivisionError):
            yield values, compute(values)


@pytest.mark.parametrize("seed", range(10))
def test_values_bounds_and_verdicts(seed):
    rng = random.Random(seed)
    for _ in range(200):
        dim, compute = expression(rng, rng.randint(1, 4))
        low, high = dims.bounds(dim)
        verdicts = {test: Relation(dim, test).decide() for test in ("==", "!=", ">=")}
        for values, value in samples(rng, compute):
            assert dims.substitute(dim, values) == value, (dim, values)
            assert low <= value <= high, (dim, values)
            for test, truth in (("==", value == 0), ("!=", value != 0), (">=", value >= 0)):
                assert verdicts[test] in (None, truth), (dim, test, values)
                assert Relation(dim, test).negated().holds(values) == (not truth)


@pytest.mark.parametrize("seed", range(3))
def test_text_and_partial_substitution(seed):
    rng = random.Random(seed)
    for _ in range(200):
        dim, compute = expression(rng, 3)
        for values, value in samples(rng, compute):
            first = {symbol: values[symbol] for symbol in rng.sample(SYMBOLS, 2)}
            assert dims.substitute(dims.substitute(dim, first), values) == value
            assert eval(str(dim), {symbol.text: values[symbol] for symbol in SYMBOLS}) == value, dim


def test_identities_that_shapes_need():
    assert (A * B * 12) // (A * 4) == B * 3
    assert (A + B) * (A - B) == A * A - B * B
    assert ((A - 1) // 2 + 1 - 1) // 2 + 1 == (A - 1) // 4 + 1
    assert (A * 6 + 4) % 3 == 1
    assert dims.minimum(A, A + P) == A
    assert dims.broadcast(A, 1, A) == A
    assert Relation(A - A // 2, ">=").decide() is True
    assert Relation(P, "==").decide() is False
    assert Relation(A - B, ">=").decide() is None and Relation(Z, ">=").decide() is None


@pytest.mark.parametrize(
    "rounded", [lambda n: n + (4 - n % 4) % 4, lambda n: n + -n % 4, lambda n: n + 4 - n % 4]
)
def test_a_size_padded_to_a_multiple_divides_exactly(rounded):
    symbol = Symbol("n")
    size = rounded(symbol.dim)
    assert size // 4 * 4 == size
    assert [dims.substitute(size, {symbol: n}) for n in range(9)] == [rounded(n) for n in range(9)]
