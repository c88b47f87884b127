"""Writes random model files, from a grammar.

A variable's name fixes its kind, so any statement fits anywhere. Each program draws on a few features
only, which makes those meet often. Every value is a small whole number, so that nothing is rounded and
results can be compared exactly.
"""

import functools
import random
import re
import textwrap

PRELUDE = """\
import dataclasses

import graphlift as gl

LEVEL = 1
TABLE = gl.to_tensor([2.0, 0.0, -1.0])
HISTORY = []


def pause():
    pass


def rising(v, count):
    for step in range(count):
        yield v + step


@dataclasses.dataclass(init=False, eq=False)
class Box:
    v: gl.Tensor
    k: int

    def __init__(self, v, k=0):
        self.v, self.k = v, k

    def put(self, v):
        self.v, self.k = v, self.k + 1


SHARED = Box(gl.to_tensor([1.0, 1.0, -2.0]))


class Base(gl.nn.Layer):
    def __init__(self):
        super().__init__()
        self.weight = self.create_parameter([3])
        self.weight.set_value(gl.to_tensor([1.0, -2.0, 3.0]))
        self.register_buffer("buffer", gl.to_tensor([0.0, 1.0, 2.0]))
        self.state, self.count, self.memo = gl.to_tensor([-1.0, 0.0, 1.0]), 0, None


"""
HEADER = "class Net(Base):\n    def forward(self, x, v, t, n, items):\n"
# x is [rows, 3], v is [3], t is an int tensor of rank 0, n is an int, and items is a list of [3].
FIRST_VALUES = {
    "a": "v + 1",
    "b": "x.sum(0)",
    "m": "x * 2",
    "g": "v * 2",
    "i": "0",
    "j": "n",
    "s": "0.0",
    "p": "False",
    "o": "None",
    "xs": "[v - 1]",
    "ys": "[]",
    "ns": "[1, 2]",
    "d": "{'p': v + 2, 'q': v * 0}",
    "box": "Box(v * 3)",
    "tag": "'first'",
    "z": "v * 1",
    "pair": "(v + 4, 1)",
    "later": "lambda: v",
}
FEATURES = (
    "loops exits aliases views writes lists dicts objects optional unbound closures reads effects prints"
    " exceptions sizes scalars text generators mixed arrays"
).split()

# A rule is "features | text". `$kind` recurses. Rules under `kind` are its leaves, and those under
# `kind+` apply while depth remains. A rule that is listed twice is twice as likely.
GRAMMAR = {
    "digit": ["0", "1", "2", "3"],
    "place": ["0", "1", "2", "-1", "$int % 3", "exceptions | $int", "t % 3"],
    "name": ["a", "a", "b"],
    "counter": ["i", "j"],
    "list": ["xs", "xs", "ys", "effects | items", "effects | HISTORY"],
    "filled": ["xs", "reads | items"],
    "key": ["'p'", "'q'"],
    "owner": ["box", "box", "effects | SHARED"],
    "less": ["<", ">", "<=", ">=", "!="],
    "vector": [
        *(
            "a",
            "a",
            "b",
            "v",
            "lists | $filled[-1]",
            "lists | $filled[0]",
            "dicts | d[$key]",
            "objects | box.v",
        ),
        *("reads | TABLE", "reads | self.state", "reads | self.buffer", "reads | SHARED.v"),
        *("views | m[0]", "views | m[-1]", "views | x[0]", "views | $name[::-1]", "views | g[:3]"),
    ],
    "vector+": [
        *("$fresh", "$fresh", "$fresh", "$fresh", "($vector if $test else $vector)"),
        *("views | $matrix[$int % len(x)]", "views | $vector.reshape([1, 3])[0]", "views | $vector.detach()"),
        *("lists | $filled[$int % 2 - 1]", "optional | ($vector if o is None else o)"),
        *("dicts | d.get('r', $vector)", "closures callable | helper($vector)"),
        *("closures | (lambda q: q + $int)($vector)", "objects | getattr(box, 'extra', $vector)"),
    ],
    "fresh": [
        *("($vector + $digit)", "($vector - $int)", "(-$vector)", "($vector + $vector).clip(-20, 20)"),
        *("($vector * $vector).clip(-9, 9)", "($vector * self.weight).clip(-9, 9)", "$vector.clone()"),
        *("gl.where($vector > 0, $vector, $vector)", "$matrix.sum(0).clip(-20, 20)", "gl.ones([3])"),
        *("scalars | ($vector + $scalar).clip(-20, 20)", "lists | gl.stack($filled).sum(0).clip(-20, 20)"),
        "generators | sum((q for q in $filled if $test), $vector * 1).clip(-20, 20)",
        "sizes | g[-3:].clone()",
    ],
    "matrix": ["m", "m", "x"],
    "matrix+": ["($matrix + $vector).clip(-20, 20)", "(-$matrix)", "views | $matrix[::-1]", "$matrix"],
    "int": [
        *("i", "j", "n", "$digit", "int(t)", "sizes | x.shape[0]", "sizes | len(g)", "lists | len($list)"),
        *("reads | LEVEL", "reads | self.count", "objects | $owner.k", "lists | ns[-1]", "dicts | len(d)"),
    ],
    "int+": [
        *("($int + 1)", "($int - $digit)", "(($int + $int) % 5)", "($int * $int % 7)", "($int // 2)"),
        *("int($vector[$place])", "min($int, $int)", "($int if $test else $int)", "scalars | abs($int)"),
        *("scalars | ($int or $int)", "scalars | int($test)", "exceptions | (6 // $int)"),
        *("lists | (sum(ns) % 5)", "lists | max(ns)", "text | len(tag)", "sizes | len($matrix[$int:])"),
        "generators | sum(1 for q in $vector if q > $digit)",
    ],
    "scalar": ["s", "$vector.sum()", "$vector[$place]", "$vector.max().item()", "1.0"],
    "scalar+": ["($scalar + $int)", "(-$scalar)", "max($scalar, $scalar)", "float($scalar)"],
    "test": [
        *(
            "mixed | isinstance(z, gl.Tensor) and z.ndim == 2",
            "aliases | $name is v",
            "scalars | (j := $int) > 1",
        ),
        *("$vector.sum() $less $digit", "$vector[$place] $less $digit", "t $less $digit", "t > 1"),
        *("$int $less $int", "n > 1", "scalars | p", "scalars | $scalar $less $digit", "lists | bool($list)"),
        *("optional | o is None", "sizes | x.shape[0] $less 2", "reads | self.training", "dicts | 'r' in d"),
        *("text | tag == 'first'", "lists | $int in ns", "optional reads | self.memo is None"),
    ],
    "test+": [
        *("($test and $test)", "($test or $test)", "(not $test)", "0 < $int <= $int", "$test", "$test"),
        *("generators | any(q.sum() > $int for q in $list)", "generators | all(q < $int for q in $vector)"),
    ],
    "target": [
        *("a", "a", "b", "m[0]", "aliases | v", "lists | xs[-1]", "dicts | d[$key]", "objects | box.v"),
        *("effects | self.buffer", "effects | TABLE", "effects | self.state", "effects | x[0]"),
    ],
    "value": ["$fresh", "$fresh", "aliases | $vector", "aliases | $vector"],
    "statement": [
        *("lists growth | a = $fresh\n$list.append(a)", "lists growth | ys = ys + [$value]"),
        *(
            "prints optional | print(o, [o])",
            "prints dicts | print(d)",
            "prints aliases | print(ns if $test else [$int])",
            "writes effects | with gl.no_grad():\n    self.weight[$place] = $digit",
            "mixed | z = $vector",
            "mixed | z = $matrix",
            "mixed | z = $int % 3 * 1.0",
            "mixed | z = $vector.astype('int64')",
            "mixed | z = z + 1",
            "mixed | $name = (z * gl.ones([1, 3])).sum(0).clip(-20, 20)",
            "mixed | pair = ($value, $int)",
            "mixed | $name, $counter = pair",
            "lists dicts growth | ys = list(d.values())",
            "lists | ns = [$int] * ($int % 2 + 2)",
            "lists aliases effects | xs = $filled",
            "aliases effects | self.state = self.memo = $name",
            "arrays | $name = gl.to_tensor($vector.numpy() + $digit)",
            "arrays | $counter = int($vector.numpy().max())",
            "closures | later = lambda: a + $int",
            "closures | $name = later()",
        ),
        *("$name = $value", "$name = $value", "$name += $digit", "$counter = $int", "$counter += 1"),
        *("m = ($matrix + $vector).clip(-20, 20)", "aliases | a, b = b, a", "aliases | v = $value"),
        *("aliases | m = $matrix", "aliases lists | ys = xs", "aliases objects | box = $owner"),
        *("views | $name = m[$int % len(m)]", "views | $name = $matrix.T[:, 0]"),
        *("writes | $target[$place] = $int", "writes | $target[$place] += 1", "writes | $target[:] = $fresh"),
        *(
            "writes | $target[1:] = $vector[:2]",
            "writes | m[:, $place] = $digit",
            "writes | m[$int:] = $fresh",
        ),
        *("writes | $target[$vector > 1] = 0", "writes | $target.add_(gl.ones([3]))"),
        *("writes | $target.clip_(-1, 2)", "writes | $target.fill_($digit)"),
        *("lists growth | $list.append($value)", "lists growth | $list.append($value)"),
        *(
            "lists growth | ys += [$value]",
            "lists growth | xs.insert(0, $value)",
            "lists | xs[$int % 2 - 1] = $value",
        ),
        *(
            "lists growth | if len(xs) > 1:\n    $name = xs.pop()",
            "lists | ys = xs[1:]",
            "lists growth | ys.clear()",
        ),
        *("lists growth | ns.append($int)", "lists | ns[$int % 2] = $int", "lists | xs = [$value, $value]"),
        *("lists | xs.reverse()", "lists generators | ys = [q + 1 for q in $list if $test]"),
        *("dicts | d[$key] = $value", "dicts | d['r'] = $value", "dicts | d.pop('r', None)"),
        *("dicts | d = {'p': $value, 'q': $value}", "dicts | d.update(p=$value)"),
        *("objects | $owner.v = $value", "objects | $owner.k += 1", "objects | $owner.put($value)"),
        *("objects | box = Box($value, $int)", "objects | box.extra = $value"),
        *("optional | o = $value", "optional | o = None", "optional | if o is not None:\n    $name = o + 1"),
        *("optional | o = $fresh if o is None else o + 1", "optional exceptions | $name = o * 1"),
        *(
            "unbound top | u = $value",
            "unbound top | u = $value",
            "unbound top | if $test:\n    $name = u + 1",
        ),
        "unbound top exceptions | del u",
        *("effects | LEVEL = $int", "effects | TABLE = $value", "effects | self.count += 1"),
        *("effects | self.state = $value", "effects optional | self.memo = $value"),
        *(
            "prints | print($int, $digit)",
            "prints | print($vector)",
            "prints | print(f'''{$int} and {$int:3d}''')",
        ),
        *("prints lists | print(ns)", "prints text | print(tag)"),
        *("sizes | g = gl.concat([g, $vector])", "sizes | g = gl.concat([g[:3], g[g > 0]])"),
        *("sizes | g = gl.ones([$int % 3 + 3])", "sizes | g = gl.concat([$vector, $matrix[:, 0]])"),
        *(
            "scalars | s = $scalar",
            "scalars | s += $vector[0]",
            "scalars | p = bool($test)",
            "scalars | p = not p",
        ),
        *("text | tag = 'second'", "text | tag = 'third' if $test else tag"),
        *("closures callable | helper($vector)", "closures callable | $name = helper($value)"),
        *(
            "exceptions | assert $test or $test, 'checked'",
            "exceptions | if $test:\n    raise ValueError('stop')",
        ),
        *("exits | if $test:\n    $block\n    return $result", "exits | if $test:\n    return $result"),
        *("looping exits | if $test:\n    break", "looping exits | if $test:\n    continue"),
        *(
            "looping exits | if $test:\n    $block\n    break",
            "looping exits | if $test:\n    $block\n    continue",
        ),
        "pause()",
    ],
    "statement+": [
        *("if $test:\n    $block", "if $test:\n    $block", "if $test:\n    $block\nelse:\n    $block"),
        "if $test:\n    $block\nelif $test:\n    $block\nelse:\n    $block",
        *("loops | $loop", "loops | $loop", "loops | $loop", "loops exits | $loop\nelse:\n    $block"),
        "exceptions | try:\n    $block\nexcept (ValueError, IndexError, ZeroDivisionError):\n    $handler",
        "exceptions | try:\n    $block\nfinally:\n    $counter += 1",
        "text | match $int:\n    case 0:\n        $block\n    case 1 | 2:\n        $block",
        "writes | with gl.no_grad():\n    $block",
    ],
    "handler": ["print('handled')\n$block"],
    "loop": [
        *(
            "generators | for $name in rising($vector, n):\n    $body",
            "dicts | for key in ('p', 'q'):\n    d[key] = d[key] + 1\n    $body",
            "loops lists | for $name in reversed(xs[:2]):\n    $body",
        ),
        *("for $index in range($int % 4):\n    $body", "for $index in range(t):\n    $body"),
        *("for $index in range(3):\n    $body", "for $index in range(n, 0, -1):\n    $body"),
        "outermost | for $index in range(20):\n    $body",
        *("$trips = 0\nwhile $trips < 3 and $test:\n    $trips += 1\n    $body",) * 2,
        "exits | $trips = 0\nwhile True:\n    $trips += 1\n    if $trips > t:\n        break\n    $body",
        *("sizes | for row in $matrix:\n    b = (b + row).clip(-20, 20)\n    $body",),
        *("sizes | for $index in range(x.shape[0]):\n    $body", "views | for $name in $matrix:\n    $body"),
        "lists | for $index, row in enumerate($list):\n    a = row + 1\n    $steady",
        "lists generators | for row, $index in zip($list, ns):\n    b = row - 1\n    $steady",
    ],
    "index": ["i", "j", "_"],
}
# What a result may hold. A function returns the same kinds on each path, as an export needs.
RESULTS = [
    *("$vector", "$int", "$matrix", "sizes | g", "scalars | s", "scalars | p", "lists | xs", "lists | ys"),
    *("lists | ns", "dicts | d", "objects | box", "optional | o", "text | tag", "objects | box.v"),
    *("mixed | z", "mixed | pair"),
]
HOLE = re.compile(r"(^ *)?\$(\w+)", re.MULTILINE)


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        share = self.random.uniform(0.15, 0.45)
        self.features = {feature for feature in FEATURES if self.random.random() < share}
        self.features |= {feature for feature in ("loops", "exits") if self.random.random() < 0.5}
        self.statements_left = self.random.randint(4, 12)

    def module(self):
        flags = frozenset(self.features | {"growth", "outermost"})
        results = self._applicable(RESULTS, flags)
        self.result = ", ".join(["a", "b", *self.random.sample(results, 3)])
        body = []
        while self.statements_left > 0:
            body.append(self.expand("$statement", flags | {"top", "callable"}, 3))
        body.append(self.expand("return $result", flags, 0))
        if "helper" in "".join(body):
            self.result, self.statements_left = "$vector", 3
            inner = self.expand("$block\nreturn $vector", flags - {"growth"}, 2)
            body.insert(0, "def helper(b):\n" + textwrap.indent(_declared(inner, is_closure=True), "    "))
        text = "\n".join(body)
        first = [f"{name} = {value}" for name, value in FIRST_VALUES.items() if _mentions(text, name)]
        first += ["if t > 0:\n    u = v + 3"] * _mentions(text, "u")
        return HEADER + textwrap.indent(_declared("\n".join([*first, text])), " " * 8) + "\n"

    def expand(self, text, flags, depth):
        def fill(match):
            indent = match[1] or ""
            return textwrap.indent(self._filling(match[2], flags, depth), indent)

        return HOLE.sub(fill, text)

    def _filling(self, kind, flags, depth):
        if kind == "trips":
            return f"trips{depth}"
        if kind == "result":
            return self.expand(self.result, flags, 0)
        if kind in ("body", "steady"):  # a loop over a list must not make it longer
            flags = (flags | {"looping"}) - {"outermost", "growth" if kind == "steady" else ""}
        if kind in ("block", "body", "steady"):
            count = self.random.randint(1, 3) if self.statements_left > 0 else 1
            return "\n".join(self.expand("$statement", flags, depth - 1) for _ in range(count))
        is_statement = kind in ("statement", "loop", "handler")
        self.statements_left -= kind == "statement"
        may_nest = depth > 0 and (self.statements_left > 0 or not is_statement)
        chance = 0.15 + 0.15 * depth if is_statement else 0.3
        is_compound = may_nest and f"{kind}+" in GRAMMAR and self.random.random() < chance
        rule = self.random.choice(self._applicable(GRAMMAR[kind + "+" * is_compound], flags))
        return self.expand(rule, flags, depth if is_statement else min(depth, 2) - is_compound)

    @staticmethod
    def _applicable(rules, flags):
        return [text for needs, text in map(_parsed, rules) if needs <= flags]


@functools.cache
def _parsed(rule):
    needs, text = re.fullmatch(r"(?:([a-z ]+) \| )?(.*)", rule, re.DOTALL).groups("")
    return frozenset(needs.split()), text


def _mentions(text, name):
    return bool(re.search(rf"(?<![\w.']){name}\b", text))


def _declared(text, is_closure=False):
    """A function's body, led by the `global` and `nonlocal` statements that it needs."""
    lines = [f"global {name}" for name in ("LEVEL", "TABLE") if f"{name} = " in text]
    shared = [name for name in (*FIRST_VALUES, "v") if is_closure and name != "b" and _mentions(text, name)]
    return "\n".join([*lines, *(f"nonlocal {name}" for name in shared), text])


def program(seed):
    """The source of a class `Net`, to follow `PRELUDE`."""
    return Writer(seed).module()
