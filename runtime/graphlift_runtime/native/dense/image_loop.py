"""Takes the images of a batch through the early layers of a network one at a time.

There the activations of a whole batch outgrow the caches, while one image's fit, and the filters are too
small for it to matter that they are read again for each image.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from graphlift_runtime import ops
from graphlift_runtime.ir import INT64, Block, Dim, Node, Program, TensorType, Value, dims
from graphlift_runtime.native.dense.channels_last import moved_last, to_first, to_last
from graphlift_runtime.native.llvm import Target
from graphlift_runtime.native.loops.layout import estimate
from graphlift_runtime.optimize import Rewriter, placeholder


class Stretch(NamedTuple):
    """Nodes that treat each of `batch` images alone, and those of their results that others need."""

    batch: Dim
    nodes: list[Node]
    results: list[Value]


def loop_over_images(program: Program, target: Target) -> Program:
    stretch = _worthwhile_part(program.body, _first_stretch(program.body), target)
    return _Looper(stretch).rewrite(program) if stretch else program


def _image_bytes(value: Value) -> int:
    return estimate(dims.product(value.shape[1:])) * value.dtype.itemsize


def _is_per_image(node: Node) -> bool:
    if len(node.outputs) != 1 or node.blocks or node.op.effect(*(value.type for value in node.inputs)):
        return False
    match node.op:
        case ops.Conv():
            x, filters = node.inputs
            filter_bytes = estimate(filters.shape[0]) * _image_bytes(filters)
            return x is not filters and filter_bytes <= _image_bytes(x) + _image_bytes(node.outputs[0])
        case ops.Pool(size=size):
            return len(size) < node.outputs[0].ndim
        case ops.Concat(axis):
            return axis > 0
    return isinstance(node.op, ops.Elementwise | ops.Where | ops.Cast)


def _first_stretch(block: Block) -> list[Node]:
    """The first convolution and what follows from it, up to a node that needs the whole batch."""
    nodes: list[Node] = []
    made: set[Value] = set()
    for node in block.nodes:
        used = [*node.inputs, *(value for nested in node.blocks for value in nested.free_values())]
        if not made.isdisjoint(used) or not nodes and isinstance(node.op, ops.Conv):
            if not _is_per_image(node) or not made.isdisjoint(_shared(node)):
                break
            nodes.append(node)
            made.update(node.outputs)
    return nodes


def _shared(node: Node) -> list[Value]:
    """The operands that are the same for every image."""
    if isinstance(node.op, ops.Conv):
        return [node.inputs[1]]
    return [x for x in node.inputs if x.ndim < node.outputs[0].ndim or x.shape[0] == 1]


def _worthwhile_part(block: Block, nodes: list[Node], target: Target) -> Stretch | None:
    """The leading nodes that hold all the large activations, and leave the least to be kept."""
    if not nodes or (batch := nodes[0].outputs[0].shape[0]) == 1:
        return None
    sizes = [_image_bytes(node.outputs[0]) for node in nodes]
    large = [
        position
        for position, size in enumerate(sizes)
        if size * min(estimate(batch), 8) > target.l2_bytes * 4
    ]
    if not large:
        return None
    positions = {node: position for position, node in enumerate(nodes)}
    last_use = dict.fromkeys(block.results, len(nodes))
    for node in block.walk():
        for value in (*node.inputs, *(value for nested in node.blocks for value in nested.results)):
            last_use[value] = max(last_use.get(value, 0), positions.get(node, len(nodes)))

    def kept(end: int) -> list[Value]:
        return [node.outputs[0] for node in nodes[: end + 1] if last_use.get(node.outputs[0], 0) > end]

    end = min(range(large[-1], len(nodes)), key=lambda end: sum(map(_image_bytes, kept(end))))
    is_worthwhile = 2 * sum(map(_image_bytes, kept(end))) <= max(sizes)
    return Stretch(batch, nodes[: end + 1], kept(end)) if is_worthwhile else None


class _Looper(Rewriter):
    """The nodes are first emitted as they were, so that their checks stay in the Program."""

    def __init__(self, stretch: Stretch) -> None:
        super().__init__()
        self._stretch = stretch

    def node(self, node: Node, operands: list[Value]) -> Sequence[Value]:
        results = super().node(node, operands)
        if node is not self._stretch.nodes[-1]:
            return results
        self.values[node.outputs[0]] = results[0]
        self.values.update(zip(self._stretch.results, self._loop()))
        return [self.values[node.outputs[0]]]

    def _loop(self) -> list[Value]:
        builder, emit = self.builder, self.emit
        batch = self.substitute(self._stretch.batch)
        types = [TensorType(x.dtype, moved_last(self.values[x].shape)) for x in self._stretch.results]
        count, zero = emit(ops.DimValue(batch)), builder.constant(0, INT64)
        body = builder.loop_body([TensorType(INT64, ()), *types])
        counter, *gathered = body.params
        with builder.inside(body):
            image = ops.Span(emit(ops.Bind(0), counter).type.data[0], 1)
            following = emit(ops.Add(), counter, builder.constant(1, INT64))
            body.results = [emit(ops.Less(), following, count), following]
            for whole, part in zip(gathered, self._one_image(image)):
                part = emit(ops.Transpose(to_last(part.ndim)), part)
                body.results.append(emit(ops.SetValue(_index(image, whole)), whole, part))
        first = [zero, *(placeholder(builder, type) for type in types)]
        _, *results = builder.loop(emit(ops.Less(), zero, count), first, body)
        return [emit(ops.Transpose(to_first(x.ndim)), x) for x in results]

    def _one_image(self, image: ops.Span) -> list[Value]:
        own: dict[Value, Value] = {}
        for node in self._stretch.nodes:
            self.builder.location = node.location
            shared = _shared(node)
            for x in (x for x in node.inputs if x not in own and x not in shared):
                own[x] = self.emit(ops.Slice(_index(image, self.values[x])), self.values[x])
            operands = [self.values[x] if x in shared else own[x] for x in node.inputs]
            own[node.outputs[0]] = self.emit(self.substitute(node.op), *operands)
        return [own[x] for x in self._stretch.results]


def _index(image: ops.Span, whole: Value) -> ops.Index:
    return (image, *(ops.Span(0, size) for size in whole.shape[1:]))
