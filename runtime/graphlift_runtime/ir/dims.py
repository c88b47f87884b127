"""Symbolic sizes: canonical integer polynomials over symbols, floordiv, mod, min, max and broadcast.

A `Dim` is an `int` or a `Poly`. `==` compares canonical forms, so it means "proven equal";
`relations.py` answers questions with yes, no or unknown. Division is total here (`a // 0` is 0
and `a % 0` is `a`), so a dim may be evaluated early; whoever divides checks the divisor.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias, TypeVar, Union

T = TypeVar("T")
Dim: TypeAlias = Union[int, "Poly"]
Monomial: TypeAlias = tuple["Atom", ...]
PROOF_DEPTH = 4
# A model repeats a few sizes in every layer and every pass.
_cached = functools.lru_cache(maxsize=8192)
MAX_TEXT = 400
_allowance: contextvars.ContextVar[list[int] | None] = contextvars.ContextVar("allowance", default=None)


@contextlib.contextmanager
def limit_work(steps: int) -> Iterator[None]:
    """Fail once the arithmetic in this block takes more steps: a few products can make a huge dim."""
    token = _allowance.set([steps])
    try:
        yield
    finally:
        _allowance.reset(token)


def _spend(steps: int) -> None:
    if allowance := _allowance.get():
        allowance[0] -= steps
        if allowance[0] < 0:
            raise ValueError("its symbolic sizes are too complex")


class Atom:
    """A factor of a monomial. Its text is canonical, so it serves for order and equality."""

    __slots__ = ("text", "symbols", "low", "high")
    text: str
    symbols: frozenset[Symbol]
    low: float
    high: float

    def __hash__(self) -> int:
        return hash(self.text)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Atom)
            and self.text == other.text
            and {(s.text, s.low) for s in self.symbols} == {(s.text, s.low) for s in other.symbols}
        )

    def __lt__(self, other: Atom) -> bool:
        return self.text < other.text

    def __repr__(self) -> str:
        return self.text

    @property
    def dim(self) -> Poly:
        return Poly((((self,), 1),))


class Symbol(Atom):
    """An integer known only at run time. `low` is its least value; `None` admits negatives."""

    __slots__ = ()

    def __init__(self, name: str, low: int | None = 0) -> None:
        self.text = name
        self.low, self.high = -math.inf if low is None else low, math.inf
        self.symbols = frozenset([self])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Symbol) and self.text == other.text and self.low == other.low

    __hash__ = Atom.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return Symbol, (self.text, self.least)

    @property
    def least(self) -> int | None:
        return None if self.low == -math.inf else int(self.low)


class Apply(Atom):
    """One of `FUNCTIONS` on dims, where it does not simplify."""

    __slots__ = ("function", "args")

    def __init__(self, function: str, args: tuple[Dim, ...]) -> None:
        self.function, self.args = function, args
        self.symbols = frozenset().union(*map(symbols_of, args))
        if sign := {"floordiv": "//", "mod": "%"}.get(function):
            self.text = f" {sign} ".join(_operand_text(arg) for arg in args)
        else:
            self.text = f"{function}({', '.join(map(str, args))})"
        _spend(len(self.text))
        self.low, self.high = _apply_bounds(function, [bounds(arg) for arg in args])


class Poly:
    """A sum of monomials with integer coefficients, never constant."""

    __slots__ = ("terms", "symbols", "_hash")

    def __init__(self, terms: tuple[tuple[Monomial, int], ...]) -> None:
        self.terms = terms
        self.symbols: frozenset[Symbol] = frozenset().union(*[a.symbols for m, _ in terms for a in m])
        self._hash = hash(terms)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Poly) and self._hash == other._hash and self.terms == other.terms
        )

    def __bool__(self) -> bool:
        raise TypeError(f"the truth of the symbolic size {self} is unknown")

    def __add__(self, other: Dim) -> Dim:
        return _sum(self, other)

    def __mul__(self, other: Dim) -> Dim:
        return _product(self, other)

    def __neg__(self) -> Dim:
        return Poly(tuple((m, -c) for m, c in self.terms))

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return floordiv(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return floordiv(other, self)

    def __mod__(self, other: Dim) -> Dim:
        return mod(self, other)

    def __rmod__(self, other: Dim) -> Dim:
        return mod(other, self)

    __radd__, __rmul__ = __add__, __mul__

    def __repr__(self) -> str:
        text = ""
        for monomial, coefficient in sorted(self.terms, key=lambda term: term[1] < 0):
            alone = len(monomial) == 1 and abs(coefficient) == 1 and (text or coefficient > 0)
            factors = [atom.text if alone else _operand_text(atom.dim) for atom in monomial]
            if abs(coefficient) != 1 or not monomial:
                factors.insert(0, str(abs(coefficient)))
            sign = (" - " if text else "-") if coefficient < 0 else (" + " if text else "")
            text += sign + " * ".join(factors)
        return text


def _terms(dim: Dim) -> tuple[tuple[Monomial, int], ...]:
    return dim.terms if isinstance(dim, Poly) else (((), int(dim)),)


def _collect(terms: Iterable[tuple[Monomial, int]]) -> Dim:
    total: dict[Monomial, int] = {}
    for monomial, coefficient in terms:
        _spend(1 + len(monomial))
        total[monomial] = total.get(monomial, 0) + coefficient
    kept = sorted(((m, c) for m, c in total.items() if c), key=lambda term: (-len(term[0]), term[0]))
    if not kept:
        return 0
    return Poly(tuple(kept)) if kept[0][0] else kept[0][1]


def _remainder_in(monomial: Monomial) -> tuple[Dim, int] | None:
    """The dividend and divisor, if the monomial is a remainder by a constant."""
    atom = monomial[0] if len(monomial) == 1 else None
    if isinstance(atom, Apply) and atom.function == "mod" and isinstance(atom.args[1], int):
        return atom.args[0], atom.args[1]
    return None


def _as_multiple(dim: Dim) -> Dim:
    """Write a size that is rounded to a multiple, such as `n - n % 4`, as one: `4 * (n // 4)`."""
    for monomial, weight in _terms(dim):
        if (remainder := _remainder_in(monomial)) and weight % remainder[1]:
            dividend, divisor = remainder
            whole, rest = _split(
                _collect([*_terms(dim), (monomial, -weight), *_terms(dividend * weight)]), divisor
            )
            if rest == 0:
                return (whole - floordiv(dividend, divisor) * weight) * divisor
    return dim


def is_unwieldy(dim: Dim) -> bool:
    """Whether a dim should give way to a symbol. Sizes made of such dims can double with each layer."""
    return isinstance(dim, Poly) and sum(len(atom.text) for m, _ in dim.terms for atom in m) > MAX_TEXT


@_cached
def _sum(a: Poly, b: Dim) -> Dim:
    return _as_multiple(_collect([*a.terms, *_terms(b)]))


@_cached
def _product(a: Poly, b: Dim) -> Dim:
    return _collect((tuple(sorted(m + n)), c * d) for m, c in a.terms for n, d in _terms(b))


def _operand_text(dim: Dim) -> str:
    atom = as_atom(dim)
    is_infix = isinstance(atom, Apply) and atom.function in ("floordiv", "mod")
    is_simple = dim >= 0 if isinstance(dim, int) else atom is not None and not is_infix
    return f"{atom.text if atom else dim}" if is_simple else f"({atom.text if atom else dim})"


def as_atom(dim: Dim | None) -> Atom | None:
    if isinstance(dim, Poly) and len(dim.terms) == 1:
        ((monomial, coefficient),) = dim.terms
        if coefficient == 1 and len(monomial) == 1:
            return monomial[0]
    return None


def as_symbol(dim: Dim | None) -> Symbol | None:
    """The symbol that `dim` is, if it is nothing more."""
    atom = as_atom(dim)
    return atom if isinstance(atom, Symbol) else None


def symbols_of(dim: Dim | None) -> frozenset[Symbol]:
    return dim.symbols if isinstance(dim, Poly) else frozenset()


def product(dims: Iterable[Dim]) -> Dim:
    return functools.reduce(operator.mul, dims, 1)


# Bounds


def _times(a: tuple[float, float], b: tuple[float, float]) -> tuple[float, float]:
    corners = [0 if x == 0 or y == 0 else x * y for x in a for y in b]
    return min(corners), max(corners)


def bounds(dim: Dim) -> tuple[float, float]:
    """The least and greatest value that `dim` can take, by interval arithmetic."""
    low: float = 0
    high: float = 0
    for monomial, coefficient in _terms(dim):
        interval: tuple[float, float] = (coefficient, coefficient)
        for atom in monomial:
            interval = _times(interval, (atom.low, atom.high))
        low, high = low + interval[0], high + interval[1]
    return low, high


def _apply_bounds(function: str, args: list[tuple[float, float]]) -> tuple[float, float]:
    lows, highs = zip(*args)
    if function == "min":
        return min(lows), min(highs)
    if function == "max":
        return max(lows), max(highs)
    if function == "broadcast":
        return min(lows), max(highs)
    if function == "mod" and lows[1] > 0:
        return 0, min(highs[1] - 1, highs[0] if lows[0] >= 0 else math.inf)
    if function == "floordiv" and lows[1] == highs[1] and lows[1] > 0:
        low, high = (edge if math.isinf(edge) else edge // lows[1] for edge in args[0])
        return low, high
    return (0, highs[0]) if min(lows) >= 0 else (-math.inf, math.inf)


@_cached
def is_nonnegative(dim: Dim, depth: int = PROOF_DEPTH) -> bool:
    """True if `dim >= 0` is proven: by intervals, or by putting a bound in place of one atom."""
    low, high = bounds(dim)
    if low >= 0 or high < 0 or depth == 0:
        return low >= 0
    for monomial, weight in _terms(dim):
        if len(monomial) != 1 or not isinstance(atom := monomial[0], Apply):
            continue
        rest = dim - weight * atom.dim
        if atom.function in ("min", "max"):
            combine = any if (atom.function == "max") == (weight > 0) else all
            if combine(is_nonnegative(rest + weight * arg, depth - 1) for arg in atom.args):
                return True
        elif atom.function == "floordiv" and isinstance(divisor := atom.args[1], int):
            edge = atom.args[0] - (divisor - 1 if weight > 0 else 0)
            if is_nonnegative(rest * divisor + weight * edge + divisor - 1, depth - 1):
                return True
    return False


# Functions


def _exact_quotient(a: Dim, b: Poly) -> Dim | None:
    leading, weight = b.terms[0]
    quotient: Dim = 0
    for _ in range(4 * len(_terms(a)) + 4):
        if a == 0:
            return quotient
        monomial, coefficient = _terms(a)[0]
        factors = list(monomial)
        for atom in leading:
            if atom not in factors:
                return None
            factors.remove(atom)
        if coefficient % weight:
            return None
        term = _collect([(tuple(factors), coefficient // weight)])
        quotient, a = quotient + term, a - term * b
    return None


def _split(a: Dim, divisor: int) -> tuple[Dim, Dim]:
    """Write `a` as `divisor * whole + rest`, with the coefficients of `rest` in `range(divisor)`."""
    terms = _terms(a)
    return _collect((m, c // divisor) for m, c in terms), _collect((m, c % divisor) for m, c in terms)


@_cached
def floordiv(a: Dim, b: Dim) -> Dim:
    if isinstance(b, Poly):
        quotient = _exact_quotient(a, b)
        return Apply("floordiv", (a, b)).dim if quotient is None else quotient
    if b <= 0:
        return floordiv(-a, -b) if b else 0
    if isinstance(a, int):
        return a // b
    whole, rest = _split(a, b)
    if isinstance(rest, int):
        return whole
    if (common := math.gcd(b, *(c for m, c in rest.terms if m))) > 1:
        return whole + floordiv(_split(rest, common)[0], b // common)
    for monomial, coefficient in rest.terms:
        inner = monomial[0] if len(monomial) == 1 and coefficient == 1 else None
        if isinstance(inner, Apply) and inner.function == "floordiv" and isinstance(inner.args[1], int):
            numerator, divisor = inner.args
            return whole + floordiv(numerator + (rest - inner.dim) * divisor, divisor * b)
    atom = Apply("floordiv", (rest, b))
    return whole + (int(atom.low) if atom.low == atom.high else atom.dim)


def mod(a: Dim, b: Dim) -> Dim:
    if isinstance(b, Poly):
        return 0 if _exact_quotient(a, b) is not None else Apply("mod", (a, b)).dim
    if b <= 0:
        return -mod(-a, -b) if b else a
    if isinstance(a, int):
        return a % b
    for monomial, weight in a.terms:
        if (inner := _remainder_in(monomial)) and inner[1] % b == 0:
            return mod(_collect([*a.terms, (monomial, -weight), *_terms(inner[0] * weight)]), b)
    rest = _split(a, b)[1]
    low, high = bounds(rest)
    return rest if 0 <= low and high < b else Apply("mod", (rest, b)).dim


def _flatten(function: str, args: Iterable[Dim]) -> list[Dim]:
    flat: set[Dim] = set()
    for arg in args:
        atom = as_atom(arg)
        flat.update(atom.args if isinstance(atom, Apply) and atom.function == function else [arg])
    return sorted(flat, key=str)


def _extreme(function: str, sign: int, args: tuple[Dim, ...]) -> Dim:
    kept = _flatten(function, args)
    for arg in list(kept):
        if any(other is not arg and is_nonnegative((other - arg) * sign) for other in kept):
            kept.remove(arg)
    return kept[0] if len(kept) == 1 else Apply(function, tuple(kept)).dim


def minimum(*args: Any) -> Dim:
    return _extreme("min", -1, args) if Poly in map(type, args) else min(args)


def maximum(*args: Any) -> Dim:
    return _extreme("max", 1, args) if Poly in map(type, args) else max(args)


def broadcast(*args: Dim) -> Dim:
    """The size that all of `args` stretch to, given that each is that size or 1."""
    if len(sizes := set(args) - {1}) <= 1:
        return sizes.pop() if sizes else 1
    kept = _flatten("broadcast", sizes)
    for arg in kept:
        if isinstance(arg, int):
            return arg
    if len(kept) > 1:  # `x[:1]` always stretches to `x`
        kept = [arg for arg in kept if not any(arg != other and arg == minimum(other, 1) for other in kept)]
    return Apply("broadcast", tuple(kept)).dim


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "mul": operator.mul,
    "floordiv": floordiv,
    "mod": mod,
    "min": minimum,
    "max": maximum,
    "broadcast": broadcast,
}


# Evaluation


def fold(
    dim: Dim,
    constant: Callable[[int], T],
    symbol: Callable[[Symbol], T],
    functions: Mapping[str, Callable[[T, T], T]],
) -> T:
    """Evaluate `dim` in any algebra: `functions` has a two-operand form of each of `FUNCTIONS`."""

    def of_atom(atom: Atom) -> T:
        if isinstance(atom, Apply):
            args = [fold(arg, constant, symbol, functions) for arg in atom.args]
            return functools.reduce(functions[atom.function], args)
        assert isinstance(atom, Symbol)
        return symbol(atom)

    def of_term(monomial: Monomial, coefficient: int) -> T:
        factors = [of_atom(atom) for atom in monomial]
        if coefficient != 1 or not factors:
            factors.append(constant(coefficient))
        return functools.reduce(functions["mul"], factors)

    return functools.reduce(functions["add"], [of_term(*term) for term in _terms(dim)])


def substitute(dim: Dim, values: Mapping[Symbol, Dim]) -> Dim:
    """Put `values` in place of their symbols. With every symbol given an int, the result is an int."""
    if isinstance(dim, int) or not any(symbol in values for symbol in dim.symbols):
        return dim
    return fold(dim, lambda n: n, lambda s: values[s] if s in values else s.dim, FUNCTIONS)
