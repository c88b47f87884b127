"""The order of the passes."""

from collections.abc import Iterator

import gast

from graphlift.passes.build import RUNTIME
from graphlift.passes.calls import Calls
from graphlift.passes.comprehensions import Comprehensions
from graphlift.passes.control_flow import ControlFlow
from graphlift.passes.declarations import StripDeclarations, declare_variables
from graphlift.passes.frames import HideGenerated, spell_out_super
from graphlift.passes.jumps import lower_jumps
from graphlift.passes.ladders import Ladders
from graphlift.passes.logic import Logic
from graphlift.passes.matches import Matches
from graphlift.passes.observe import Observe
from graphlift.passes.scope import Names, Scope
from graphlift.passes.slice_writes import SliceWrites
from graphlift.passes.targets import Targets
from graphlift.passes.tree import Block, Node, Rewriter, inner_statements, opens_scope
from graphlift.passes.unbound import EarlyReads, mark_early_reads


def apply(rewriter: Rewriter, definition: Node) -> None:
    definition.body = rewriter.visit_all(definition.body)


def nested_definitions(block: Block) -> Iterator[Node]:
    """The outermost defs and classes in `block`."""
    for statement in block:
        if opens_scope(statement):
            yield statement
        else:
            yield from nested_definitions(inner_statements(statement))


def prepare(scope: Scope, *, in_class: bool) -> None:
    """Make a function's statements fit to be moved into nested functions."""
    function = scope.node
    apply(StripDeclarations(), function)
    function.body = function.body or [gast.copy_location(gast.Pass(), function)]
    if in_class:
        spell_out_super(scope)
    scope.has_early_reads = mark_early_reads(scope)
    apply(Matches(scope), function)
    apply(Ladders(scope), function)


def finish(scope: Scope) -> None:
    """Restore the meaning of variables once statements have moved."""
    if scope.has_early_reads:
        apply(EarlyReads(scope), scope.node)
    declare_variables(scope)


def convert_function(
    function: Node, names: Names, class_name: str | None, *, observed: bool, for_module: bool = False
) -> None:
    """Rewrite the body of `function` in place: the structural passes, then observation if asked for."""
    outermost = Scope(function, names, for_module)
    scopes = list(_restructure(outermost, in_class=class_name is not None, observed=observed))
    apply(Calls(names), function)
    if observed:
        apply(Observe(names, class_name), function)
    for scope in scopes:
        hidden = scope.locals & names.variables | ({RUNTIME} if observed else set())
        if hidden and scope.usage.sees_frame and not scope.is_class:
            apply(HideGenerated(hidden), scope.node)


def _restructure(scope: Scope, *, in_class: bool, observed: bool) -> Iterator[Scope]:
    definition = scope.node
    if scope.is_class:  # Nothing that needs a temporary, which would become an attribute of the class.
        spell_out_super(scope)
    else:
        prepare(scope, in_class=in_class)
        apply(Targets(scope, everything=observed), definition)
    if scope.can_outline:
        lower_jumps(scope)
        apply(ControlFlow(scope), definition)
        apply(Comprehensions(scope), definition)
    apply(Logic(scope), definition)
    apply(SliceWrites(), definition)
    if not scope.is_class:
        finish(scope)
    yield scope
    for nested in nested_definitions(definition.body):
        inner = Scope(nested, scope.names, scope.for_module)
        yield from _restructure(inner, in_class=in_class or scope.is_class, observed=observed)
