"""Checks that a Program is well formed: scopes of values and symbols, and the types of results."""

from __future__ import annotations

from .dims import Poly, Symbol
from .nodes import Block, Node, Value
from .op import Inference
from .program import Program
from .records import symbols_in
from .types import ListType, Type


class InvalidProgram(Exception):
    pass


def verify(program: Program) -> None:
    parameters = [*program.inputs, *program.weights]
    symbols = {symbol for value in parameters for symbol, _ in value.bare_symbols()}
    _verify_block(program.body, set(parameters), symbols)


def _expect(condition: object, problem: str, where: object) -> None:
    if not condition:
        raise InvalidProgram(f"{where}: {problem}")


def _verify_block(block: Block, values: set[Value], symbols: set[Symbol]) -> None:
    """The scopes grow and shrink in place: a copy for each block would take quadratic time."""
    values.update(block.params)
    symbols.update(block.defines)
    for node in block.nodes:
        _expect(values.issuperset(node.inputs), "an operand is not in scope", node)
        _expect(node.symbols_used() <= symbols, "a symbol is not in scope", node)
        _expect(values.isdisjoint(node.outputs), "a result is defined twice", node)
        _expect(symbols.isdisjoint(node.defines), "a symbol is defined twice", node)
        for nested in node.blocks:
            _verify_block(nested, values, symbols)
        (_verify_control if node.blocks else _verify_types)(node)
        values.update(node.outputs)
        symbols.update(node.defines)
    _expect(values.issuperset(block.results), "a result is not in scope", "block")
    _expect(symbols_in(tuple(v.type for v in block.results)) <= symbols, "a size is not in scope", "block")
    values.difference_update(block.params, *[node.outputs for node in block.nodes])
    symbols.difference_update(block.local_symbols())


def _verify_types(node: Node) -> None:
    fresh = iter(node.defines)
    inference = Inference(lambda low: next(fresh))
    inferred = node.op.infer(inference, *[value.type for value in node.inputs])
    types = inferred if isinstance(inferred, tuple) else (inferred,)
    _expect(
        [(t.dtype, t.shape) for t in types] == [(v.dtype, v.shape) for v in node.outputs],
        f"the results should be {types}",
        node,
    )
    _expect(set(inference.requires) <= set(node.requires), "a requirement is not checked", node)
    _expect(not inference.expansions, "an operand lacks its expand", node)


def _verify_control(node: Node) -> None:
    for block in node.blocks:
        if node.op.name == "while":
            flows = [(node.inputs[1:], block.params), (block.results[1:], block.params)]
            symbols = block.defines
        else:
            flows, symbols = [(block.results, list(node.outputs))], list(node.defines)
        fresh = {symbol.dim for symbol in symbols}
        for given, wanted in flows:
            fits = len(given) == len(wanted) and all(
                _fits(a.type, b.type, fresh) for a, b in zip(given, wanted)
            )
            _expect(fits, f"{list(given)} do not fit {wanted}", node)


def _fits(given: Type, wanted: Type, fresh: set[Poly]) -> bool:
    if (type(given), given.dtype, given.rank) != (type(wanted), wanted.dtype, wanted.rank):
        return False
    free = {None} if isinstance(wanted, ListType) else fresh
    return all(a == b or b in free for a, b in zip(given.shape, wanted.shape))
