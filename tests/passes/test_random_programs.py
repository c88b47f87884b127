"""Random nests of control flow end the same way, with the same effects, in every form."""

import random

import pytest

from tests.passes.harness import broken_at, converted, load, outcome, printed

PRELUDE = """
class Manager:
    def __init__(self, log, swallows, fails):
        self.log, self.swallows, self.fails = log, swallows, fails
    def __enter__(self):
        return self.log(7)
    def __exit__(self, kind, *_):
        self.log(kind)
        if self.fails:
            raise KeyError("exit")
        return self.swallows
"""


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def name(self):
        return self.random.choice("aabbcde")

    def value(self, depth=2, walrus=True):
        if depth == 0 or self.random.random() < 0.3:
            return self.random.choice([self.name(), "n", "n", str(self.random.randrange(3))])
        x, y, z = (self.value(depth - 1, walrus) for _ in range(3))
        forms = [
            f"log({x})",
            f"({x} + {y}) % 3",
            f"({x} and {y})",
            f"({x} or {y})",
            f"(not {x})",
            f"({x} if {y} else {z})",
            f"({x} <= log({y}) < {z})",
            f"sum([i + n for i in range({self.value(0)}) if log(i)])",
            f"sum(log(i) for i in range({self.value(0)}) if i != n)",
            f"box[{x} % 2]",
        ]
        return self.random.choice(forms + [f"({self.name()} := {x})"] * walrus)

    def simple(self, in_loop):
        name, value = self.name(), self.value()
        forms = [f"{name} = {value}"] * 5 + [f"log({value})"] * 3 + [f"return {value}"] * 2
        forms += [
            f"{name} += {value}",
            f"box[{self.value(1)} % 2] += {value}",
            f"box[0], {name} = {value}, n",
        ]
        forms += [self.random.choice([f"del {name}", "raise KeyError(n)", f"assert {value}, log(n)"])]
        return self.random.choice(forms + ["break", "continue"] * 2 * in_loop)

    def block(self, header, depth, in_loop):
        lines = [line for _ in range(self.random.randint(1, 3)) for line in self.statement(depth, in_loop)]
        return [header, *("    " + line for line in lines)]

    def statement(self, depth, in_loop):
        if depth == 0 or self.random.random() < 0.35:
            return [self.simple(in_loop)]

        def clause(header, chance=1.0, in_loop=in_loop):
            return self.block(header, depth - 1, in_loop) if self.random.random() < chance else []

        match self.random.choice(["if", "if", "if", "for", "while", "try", "finally", "with", "match"]):
            case "if":
                return (
                    clause(f"if {self.value()}:")
                    + clause(f"elif {self.value()}:", 0.2)
                    + clause("else:", 0.4)
                )
            case "for":
                return clause(f"for {self.name()} in range({self.value(1)}):", 1, True) + clause("else:", 0.3)
            case "while":
                test = self.random.choice(["True", self.value()])
                header, *body = clause(f"while {test}:", 1, True)
                return [header, "    fuel.pop()", *body, *clause("else:", 0.3)]
            case "try":
                handler = self.random.choice(["except KeyError:", "except UnboundLocalError as error:"])
                return clause("try:") + clause(handler) + clause("else:", 0.3)
            case "finally":
                cleanup = self.random.choice([f"log({self.value()})", "assert n != 1", self.simple(in_loop)])
                return [*clause("try:"), "finally:", f"    {cleanup}"]
            case "with":
                return clause(f"with Manager(log, n > 0, n == {self.random.randrange(4)}) as {self.name()}:")
        cases = clause(f"case [0 | 1, {self.name()}] if {self.value(1)}:") + clause("case [_, 2]:", 0.5)
        return [f"match n, {self.value(1)}:", *("    " + line for line in cases + clause("case _:", 0.5))]

    def program(self):
        header, *body = self.block("def f(log, n):", 3, False)
        start = ["    a, b, c, box, fuel = n, 1, 2, [0, 1], [0] * 9", "    if n: d = e = 0"]
        return [header, *start, *body, "    return a, b, box"]


@pytest.mark.parametrize("seed", range(80))
def test_every_form_behaves_like_the_original(seed):
    writer = Writer(seed)
    lines = writer.program()
    function = load("\n".join(lines) + PRELUDE)["f"]
    breaks = [writer.random.randint(2, len(lines)) for _ in range(3)]
    forms = [converted(function), printed(function), broken_at(function, *breaks)]
    for n in range(4):
        expected = outcome(function, n)
        for form in filter(None, forms):
            assert outcome(form, n) == expected, "\n".join(lines)
