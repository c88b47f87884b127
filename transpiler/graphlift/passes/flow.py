"""Questions about where control can go from a block of statements."""

import gast

from graphlift.passes.build import located
from graphlift.passes.tree import LOOPS, Block, Node, inner_statements

JUMPS = (gast.Break, gast.Continue, gast.Return)


def loop_exit(test: Node) -> Node:
    """`if test: break`, as the last statement of a `for` whose jumps have become flags."""
    statement = gast.If(test, [gast.Break()], [])
    statement.is_loop_exit = True
    return statement


def is_loop_exit(statement: Node) -> bool:
    return hasattr(statement, "is_loop_exit")


def jumps_from(block: Block) -> set[type]:
    """The kinds of jump that leave `block`."""
    kinds: set[type] = set()
    for statement in block:
        if isinstance(statement, JUMPS):
            kinds.add(type(statement))
        elif isinstance(statement, LOOPS):
            kinds |= jumps_from(statement.body) & {gast.Return} | jumps_from(statement.orelse)
        elif not is_loop_exit(statement):
            kinds |= jumps_from(inner_statements(statement))
    return kinds


def jumps_out_of_finally(block: Block) -> bool:
    """Whether a jump leaves some `finally`, which drops the exception or jump that was under way."""
    return any(
        jumps_from(getattr(statement, "finalbody", [])) or jumps_out_of_finally(inner_statements(statement))
        for statement in block
    )


def is_endless(loop: Node) -> bool:
    return isinstance(loop, gast.While) and isinstance(loop.test, gast.Constant) and bool(loop.test.value)


def falls_through(block: Block) -> bool:
    """Whether control may reach the end of `block`."""
    return all(map(_completes, block))


def _completes(statement: Node) -> bool:
    match statement:
        case gast.Break() | gast.Continue() | gast.Return() | gast.Raise():
            return False
        case gast.If(body=body, orelse=orelse):
            return falls_through(body) or falls_through(orelse)
        case gast.For(body=body, orelse=orelse) | gast.While(body=body, orelse=orelse):
            return gast.Break in jumps_from(body) or (not is_endless(statement) and falls_through(orelse))
        case gast.Try(body=body, handlers=handlers, orelse=orelse):
            return falls_through(body + orelse) or any(falls_through(handler.body) for handler in handlers)
    return True  # Even a `with` that ends in a jump: its manager may swallow an exception.


def nest_managers(statement: Node) -> Node:
    """Rewrite `with a, b:` in place as `with a:` round `with b:`."""
    first, *others = statement.items
    if others:
        inner = type(statement)(others, statement.body, None)
        statement.items, statement.body = [first], [located(inner, statement)]
    return statement
