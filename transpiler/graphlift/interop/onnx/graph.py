"""Builds ONNX graphs from ordinary expressions: `g.op("Exp", x) - 1`."""

from __future__ import annotations

import collections
import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from graphlift_runtime.errors import Location
from graphlift_runtime.ir import BOOL, INT32, INT64, ListType, TensorType, Type
from graphlift_runtime.ops.constant import SMALL_CONSTANT_BYTES

FLAG = TensorType(BOOL, ())
PREDICATES = {"Equal", "Less", "LessOrEqual", "IsNaN", "IsInf"}


def _operator(name: str, reflected: bool = False) -> Callable[..., Wire]:
    return lambda *operands: operands[0].graph.op(name, *(operands[::-1] if reflected else operands))


@dataclass(frozen=True, eq=False)
class Wire:
    """A tensor or sequence of the graph. `/` is ONNX's: it rounds integers towards zero."""

    graph: Graph
    name: str
    dtype: np.dtype
    known: np.ndarray | None = None

    __add__, __radd__ = _operator("Add"), _operator("Add", reflected=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", reflected=True)
    __lt__, __gt__ = _operator("Less"), _operator("Less", reflected=True)
    __le__, __ge__ = _operator("LessOrEqual"), _operator("LessOrEqual", reflected=True)
    __and__, __or__, __xor__ = _operator("And"), _operator("Or"), _operator("Xor")
    __neg__, __abs__, __invert__ = _operator("Neg"), _operator("Abs"), _operator("Not")
    equals, is_nan = _operator("Equal"), _operator("IsNaN")

    @property
    def number(self) -> Any:
        """The element of a constant that has one, else `None`."""
        return self.known.item() if self.known is not None and self.known.size == 1 else None

    def to(self, dtype: np.dtype) -> Wire:
        if dtype == self.dtype:
            return self
        # ONNX Runtime removes a round trip itself, but then loses the result if a nested graph reads it.
        if narrower := self.graph.widened_from.get(self):
            return narrower.to(dtype)
        if self.number is not None and self.known is not None and np.can_cast(self.dtype, dtype):
            return self.graph.constant(self.known.astype(dtype))
        result = self.graph.op("Cast", self, dtype=dtype, to=element_type(dtype))
        if self.dtype == BOOL or (np.can_cast(self.dtype, dtype) and self.dtype.itemsize < dtype.itemsize):
            self.graph.widened_from[result] = self
        return result

    def ordered(self) -> Wire:
        """ONNX cannot order bools, so they become integers."""
        return self.to(INT32) if self.dtype == BOOL else self


@dataclass
class Scope:
    """The nodes of one graph. `checks` and `kept` are results of nodes that stay because they may fail."""

    nodes: list[onnx.NodeProto] = field(default_factory=list)
    constants: dict[Any, Wire] = field(default_factory=dict)
    checks: list[Wire] = field(default_factory=list)
    kept: list[Wire] = field(default_factory=list)


def element_type(dtype: np.dtype) -> int:
    return helper.np_dtype_to_tensor_dtype(dtype)


def describe(name: str, type: Type, label: Callable[[Any], str | None] = lambda dim: None) -> Any:
    """A graph's declaration of an input or output. `label` names the sizes that are not constant."""
    shape = [dim if isinstance(dim, int) else dim if dim is None else label(dim) for dim in type.shape]
    if isinstance(type, ListType):
        return helper.make_tensor_sequence_value_info(name, element_type(type.dtype), shape)
    return helper.make_tensor_value_info(name, element_type(type.dtype), shape)


class Graph:
    """Adds nodes to the innermost open scope. A node that is already in reach is not added again."""

    def __init__(self) -> None:
        self.scope = Scope()
        self.location: Location | None = None
        self.initializers: dict[str, np.ndarray] = {}
        self.widened_from: dict[Wire, Wire] = {}
        self._made: collections.ChainMap[Any, Any] = collections.ChainMap()
        self._names: set[str] = set()
        self._numbers = itertools.count()

    def name(self, wanted: str) -> str:
        """`wanted`, or something like it if that is taken."""
        name = wanted
        while not name or name in self._names:
            name = f"{wanted}_{next(self._numbers)}"
        self._names.add(name)
        return name

    def wire(self, name: str, dtype: np.dtype) -> Wire:
        return Wire(self, self.name(name), dtype)

    def initializer(self, name: str, array: np.ndarray) -> Wire:
        wire = self.wire(name, array.dtype)
        self.initializers[wire.name] = array
        return wire

    def constant(self, value: Any, dtype: np.dtype | None = None) -> Wire:
        array = np.asarray(value, dtype)
        if array.nbytes > SMALL_CONSTANT_BYTES:
            return self.initializer("constant", array)
        # Each scope has its own, since ONNX's shape inference does not read those of enclosing graphs.
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self.scope.constants:
            self.scope.constants[key] = Wire(self, self.name("constant"), array.dtype, array)
        return self.scope.constants[key]

    def ints(self, numbers: Any) -> Wire:
        return self.constant(list(numbers), INT64)

    # Nodes

    def add(
        self, kind: str, inputs: Sequence[Wire | None], outputs: Sequence[Wire], **attributes: Any
    ) -> None:
        names = [wire.name if wire else "" for wire in inputs]
        node = helper.make_node(kind, names, [wire.name for wire in outputs], outputs[0].name, **attributes)
        if self.location:
            node.doc_string = self.location.short
        self.scope.nodes.append(node)

    def op(self, kind: str, *operands: Any, dtype: np.dtype | None = None, **attributes: Any) -> Wire:
        """A node with one result. Python numbers take the dtype of the first wire, as does the result."""
        given = next((operand.dtype for operand in operands if isinstance(operand, Wire)), dtype)
        inputs = [x if x is None or isinstance(x, Wire) else self.constant(x, given) for x in operands]
        key = (kind, *inputs, repr(attributes))
        if key not in self._made:
            result = BOOL if kind in PREDICATES else given if dtype is None else dtype
            assert result is not None
            self._made[key] = self.wire(kind.lower(), result)
            self.add(kind, inputs, [self._made[key]], **attributes)
        return self._made[key]

    def where(self, mask: Wire, a: Any, b: Any) -> Wire:
        dtype = (a if isinstance(a, Wire) else b).dtype
        a, b = (x if isinstance(x, Wire) else self.constant(x, dtype) for x in (a, b))
        if dtype == BOOL:  # ONNX Runtime has no such kernel
            return (mask & a) | (~mask & b)
        return self.op("Where", mask, a, b, dtype=dtype)

    # Checks

    def check(self, holds: Wire, message: str) -> None:
        """Fail unless `holds`, a bool of one element.

        ONNX has no assertion, so this reads past the end of a tensor, in a node named by the message.
        """
        if ("check", holds) not in self._made:
            text = f"{self.location.short}: {message}" if self.location else message
            passed = self._made["check", holds] = self.wire(text, BOOL)
            position = self.op("Reshape", (~holds).to(INT64), self.ints([]))
            self.add("Gather", [self.constant([True]), position], [passed])
            self.scope.checks.append(passed)

    def after_checks(self, flag: Wire | None = None) -> Wire:
        """`flag` (or true), in a way that cannot be computed unless the checks so far have passed."""
        checks = self.scope.checks
        while len(checks) > 1:
            checks.append(checks.pop(0) & checks.pop(0))
        if not checks:
            return flag or self.constant(True)
        return flag & checks[0] if flag else checks[0]

    # Nested graphs

    @contextlib.contextmanager
    def nested(self) -> Iterator[None]:
        outer = self.scope, self._made, self.location
        self.scope, self._made = Scope(), self._made.new_child()
        yield
        self.scope, self._made, self.location = outer

    def close(self, name: str, inputs: Sequence[Any], outputs: Sequence[Any]) -> onnx.GraphProto:
        """The present scope as a graph, less the nodes that nothing needs."""
        needed, nodes = {wire.name for wire in (*outputs, *self.scope.checks, *self.scope.kept)}, []
        for node in reversed(self.scope.nodes):
            if not needed.isdisjoint(node.output):
                needed |= names_read([node])
                nodes.append(node)
        constants = [
            numpy_helper.from_array(wire.known, wire.name)
            for wire in self.scope.constants.values()
            if wire.name in needed and wire.known is not None
        ]
        return helper.make_graph(nodes[::-1], name, inputs, outputs, constants)

    def subgraph(self, inputs: Sequence[tuple[Wire, Type]], results: Sequence[tuple[Wire, Type]]) -> Any:
        outputs = []
        for result, type in results:
            # A graph's outputs must be its own, and distinct.
            self.add("Identity", [result], [copy := self.wire("result", result.dtype)])
            outputs.append(describe(copy.name, type))
        return self.close(self.name("block"), [describe(wire.name, type) for wire, type in inputs], outputs)

    def loop(
        self, test: Wire, first: Sequence[Wire], types: Sequence[Type], trip: Callable[..., Sequence[Wire]]
    ) -> list[Wire]:
        """While `test` holds, `trip(*values)` gives the next test and the next values."""
        with self.nested():
            counter, running = self.wire("trip", INT64), self.wire("running", BOOL)
            params = [self.wire("carried", type.dtype) for type in types]
            inputs = [(counter, TensorType(INT64, ())), (running, FLAG), *zip(params, types)]
            body = self.subgraph(inputs, list(zip(trip(*params), (FLAG, *types))))
        outputs = [self.wire("loop", type.dtype) for type in types]
        self.add("Loop", [None, test, *first], outputs, body=body)
        return outputs


def names_read(nodes: Sequence[onnx.NodeProto]) -> set[str]:
    names: set[str] = set()
    for node in nodes:
        names.update(node.input, *[names_read(attribute.g.node) for attribute in node.attribute])
    return names
