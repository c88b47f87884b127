"""Lower `match` to `if` statements.

    Before:                         After:
        match op:                       subject = op
            case 0 | 1:                 if subject == 0 or subject == 1:
                y = x                       y = x
            case [k, _]:                elif _gl.call(_gl.match_sequence)(subject, 2, False):
                y = x * k                   item, item_2 = subject
                                            k = item
                                            y = x * k

A pattern becomes a list of steps, each a test or a statement, which nest from left to right. As in
Python, names are bound once the whole pattern has matched, and before the guard runs.
"""

import gast

from graphlift.passes.build import (
    all_of,
    any_of,
    assign,
    attribute,
    call,
    constant,
    converter,
    load,
    located,
    negation,
    runtime,
    store,
    subscript,
    tuple_of,
)
from graphlift.passes.scope import Scope
from graphlift.passes.tree import Block, Node, StatementRewriter

Steps = list[Node]
Captures = dict[str, str]  # Each name that a pattern binds, and the variable that holds its value.


def _is_test(step: Node) -> bool:
    return isinstance(step, gast.expr)


def _leading_tests(steps: Steps) -> tuple[Steps, Steps]:
    count = next((position for position, step in enumerate(steps) if not _is_test(step)), len(steps))
    return steps[:count], steps[count:]


def _nest(steps: Steps) -> Block:
    """Statements that run `steps` up to the first test that fails."""
    for position, step in enumerate(steps):
        if _is_test(step):
            tests, rest = _leading_tests(steps[position:])
            return [*steps[:position], gast.If(all_of(tests), _nest(rest), [])]
    return steps


def _helper(name: str, *args: Node) -> Node:
    return call(converter("call", runtime(name)), *args)


def _is_wildcard(pattern: Node) -> bool:
    match pattern:
        case gast.MatchAs(name=None) | gast.MatchStar(name=None):
            return True
    return False


class Matches(StatementRewriter):
    def __init__(self, scope: Scope) -> None:
        self.temporary = scope.temporary

    def visit_Match(self, node: Node) -> Block:
        self.descend(node)
        subject = self.temporary("subject")
        cases = [(case, self._case_steps(case, subject)) for case in node.cases]
        otherwise: Block = []
        for case, steps in reversed(cases):
            otherwise = located(self._branch(steps, case.body, otherwise), case.pattern)
        return [located(assign(subject, node.subject), node.subject), *otherwise]

    def _case_steps(self, case: Node, subject: str) -> Steps:
        captures: Captures = {}
        steps = self._steps(case.pattern, subject, captures)
        steps += [assign(name, load(value)) for name, value in captures.items()]
        return [*steps, case.guard] if case.guard else steps

    def _branch(self, steps: Steps, body: Block, otherwise: Block) -> Block:
        if not otherwise:
            return _nest(steps + body)
        tests, rest = _leading_tests(steps)
        if tests and not any(map(_is_test, rest)):
            return [gast.If(all_of(tests), rest + body, otherwise)]
        matched = self.temporary("matched")
        attempt = _nest([*steps, assign(matched, constant(True))])
        return [assign(matched, constant(False)), *attempt, gast.If(load(matched), body, otherwise)]

    def _steps(self, pattern: Node, subject: str, captures: Captures) -> Steps:
        match pattern:
            case gast.MatchValue(value=value):
                return [gast.Compare(load(subject), [gast.Eq()], [value])]
            case gast.MatchSingleton(value=value):
                return [gast.Compare(load(subject), [gast.Is()], [constant(value)])]
            case gast.MatchOr():
                return self._alternatives(pattern.patterns, subject, captures)
            case gast.MatchSequence():
                return self._sequence(pattern.patterns, subject, captures)
            case gast.MatchMapping():
                rest = [gast.MatchAs(None, pattern.rest)] if pattern.rest else []
                found = _helper("match_mapping", load(subject), tuple_of(pattern.keys), constant(bool(rest)))
                return self._parts(found, pattern.patterns + rest, captures)
            case gast.MatchClass():
                count, keywords = constant(len(pattern.patterns)), tuple_of(map(constant, pattern.kwd_attrs))
                found = _helper("match_class", load(subject), pattern.cls, count, keywords)
                return self._parts(found, pattern.patterns + pattern.kwd_patterns, captures)
        if pattern.name:
            captures[pattern.name] = subject
        inner = getattr(pattern, "pattern", None)
        return self._steps(inner, subject, captures) if inner else []

    def _alternatives(self, patterns: list[Node], subject: str, captures: Captures) -> Steps:
        options = []
        for pattern in patterns:
            bound: Captures = {}
            steps = self._steps(pattern, subject, bound)
            for name, value in bound.items():
                if name not in captures:
                    captures[name] = self.temporary("item")
                steps.append(assign(captures[name], load(value)))
            options.append(steps)
        if all(steps and all(map(_is_test, steps)) for steps in options):
            return [any_of([all_of(steps) for steps in options])]
        matched = self.temporary("matched")
        attempts = [assign(matched, constant(False))]
        for steps in options:
            attempts += _nest([negation(load(matched)), *steps, assign(matched, constant(True))])
        return [*attempts, load(matched)]

    def _sequence(self, patterns: list[Node], subject: str, captures: Captures) -> Steps:
        star = next((pattern for pattern in patterns if isinstance(pattern, gast.MatchStar)), None)
        count = len(patterns) - bool(star)
        steps = [_helper("match_sequence", load(subject), constant(count), constant(bool(star)))]
        wanted = [pattern for pattern in patterns if not _is_wildcard(pattern)]
        if not (star and _is_wildcard(star)):
            return steps + (self._unpack(load(subject), patterns, captures) if wanted else [])
        # Python never walks over the items that `*_` skips.
        for pattern in wanted:
            position = patterns.index(pattern)
            index = constant(position)
            if position > patterns.index(star):
                length = call(attribute(load(subject), "__len__"))
                index = gast.BinOp(length, gast.Sub(), constant(len(patterns) - position))
            item = self.temporary("item")
            steps += [assign(item, subscript(load(subject), index)), *self._steps(pattern, item, captures)]
        return steps

    def _parts(self, found: Node, patterns: list[Node], captures: Captures) -> Steps:
        """Match `patterns` against the list that a helper returns, unless it returns None."""
        if not patterns:
            return [gast.Compare(found, [gast.IsNot()], [constant(None)])]
        parts = self.temporary("parts")
        is_found = gast.Compare(load(parts), [gast.IsNot()], [constant(None)])
        return [assign(parts, found), is_found, *self._unpack(load(parts), patterns, captures)]

    def _unpack(self, values: Node, patterns: list[Node], captures: Captures) -> Steps:
        targets, steps = [], []
        for pattern in patterns:
            item = self.temporary("item")
            is_star = isinstance(pattern, gast.MatchStar)
            targets.append(gast.Starred(store(item), gast.Store()) if is_star else store(item))
            steps += self._steps(pattern, item, captures)
        return [assign(gast.Tuple(targets, gast.Store()), values), *steps]
