"""A model in memory: Programs, the Python structure of their inputs and outputs, and weights."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from ..ir import Program

# Nested lists, tuples and dicts. A leaf is a `Slot` or a constant: None, bool, int, float or str.
Tree: TypeAlias = Any
MAIN_METHOD = "forward"


@dataclass(frozen=True)
class Slot:
    """The place in a `Tree` of the Program's input or output at `index`."""

    index: int


@dataclass
class Method:
    """`inputs` maps each parameter's name to its Tree. Each input and output has exactly one Slot."""

    program: Program
    inputs: dict[str, Tree]
    outputs: Tree

    @classmethod
    def flat(cls, program: Program) -> Method:
        """A method with one parameter for each named input, that gives its one output or a list."""
        inputs = {str(value.name): Slot(index) for index, value in enumerate(program.inputs)}
        outputs = [Slot(index) for index in range(len(program.outputs))]
        return cls(program, inputs, outputs[0] if len(outputs) == 1 else outputs)

    @property
    def input_names(self) -> list[str]:
        return [str(value.name) for value in self.program.inputs]

    @property
    def output_names(self) -> list[str]:
        """Outputs in a dict take its keys, joined by dots where nested; others are out0, out1..."""
        names: dict[int, str] = {}
        for path, leaf in leaves(self.outputs):
            if isinstance(leaf, Slot):
                is_keyed = any(isinstance(key, str) for key in path)
                names[leaf.index] = ".".join(map(str, path)) if is_keyed else f"out{leaf.index}"
        return distinct_names(names[index] for index in range(len(names)))


@dataclass
class Model:
    """The name of each weight of a method's Program is a key of `weights`."""

    methods: dict[str, Method]
    weights: dict[str, np.ndarray]
    # The weights that training leaves alone, such as running statistics.
    frozen: frozenset[str] = frozenset()
    # The text of the lines that made ops, by file name and line number.
    source: dict[tuple[str, int], str] = field(default_factory=dict)
    # Of the `.glift` file that the model was read from.
    checksum: int | None = None

    @property
    def main_name(self) -> str:
        """`forward`, or the first method of a model without one."""
        return MAIN_METHOD if MAIN_METHOD in self.methods else next(iter(self.methods))

    @property
    def main(self) -> Method:
        return self.methods[self.main_name]

    def with_main(self, method: Method) -> Model:
        """A copy with `method` as its main one, less the weights that nothing reads any more."""
        read = method.program.used_values()
        program = replace(
            method.program, weights=[value for value in method.program.weights if value in read]
        )
        methods = {**self.methods, self.main_name: replace(method, program=program)}
        names = {weight.name for each in methods.values() for weight in each.program.weights}
        weights = {name: array for name, array in self.weights.items() if name in names}
        return Model(methods, weights, self.frozen.intersection(weights), self.source)

    def weights_of(self, method: Method) -> list[np.ndarray]:
        return [self.weights[str(weight.name)] for weight in method.program.weights]


def distinct_names(names: Iterable[str]) -> list[str]:
    """A name that is taken gets `#1`, `#2` and so on."""
    found: dict[str, None] = {}
    repeats: collections.Counter[str] = collections.Counter()
    for name in names:
        free = name
        while free in found:
            repeats[name] += 1
            free = f"{name}#{repeats[name]}"
        found[free] = None
    return list(found)


def leaves(tree: Tree, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each leaf, after the keys and positions that lead to it."""
    if isinstance(tree, dict | list | tuple):
        for key, item in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from leaves(item, (*path, key))
    else:
        yield path, tree


def map_leaves(tree: Tree, change: Callable[[Any], Any]) -> Tree:
    """A copy in plain dicts, lists and tuples, with `change` applied to each leaf in order."""
    if isinstance(tree, dict):
        return {key: map_leaves(item, change) for key, item in tree.items()}
    if isinstance(tree, list | tuple):
        items = [map_leaves(item, change) for item in tree]
        return items if isinstance(tree, list) else tuple(items)
    return change(tree)
