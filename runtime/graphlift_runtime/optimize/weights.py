"""Separates the work that depends on weights alone, so that it is done once."""

from __future__ import annotations

from collections.abc import Sequence

from .. import ops
from ..builder import Builder
from ..ir import Effect, Node, Program, TensorType, Value, symbols_in
from .dead_code import remove_dead
from .rewriter import Rewriter
from .simplify import constant_of

# Work that makes its operands this many times larger is cheaper to redo than to keep.
MAX_GROWTH = 8
ALWAYS_KEPT_SIZE = 1 << 14


def split_weights(program: Program) -> tuple[Program, Program]:
    """Gives `(prepare, main)`. `prepare` takes the weights as inputs and gives the weights of `main`."""
    splitter = _Splitter(program)
    main = remove_dead(splitter.rewrite(program))
    used = {value for node in main.body.walk() for value in node.inputs}
    used.update(value for node in main.body.walk() for block in node.blocks for value in block.results)
    used.update(main.outputs)
    kept = [weight for weight in main.weights if weight in used]
    prepare = splitter.prepare.finish([splitter.prepared(weight) for weight in kept])
    main.weights = kept
    return remove_dead(prepare), main


class _Splitter(Rewriter):
    def __init__(self, program: Program) -> None:
        super().__init__()
        self.prepare = Builder("prepare")
        self._given = [self.prepare.input(weight.type, weight.name) for weight in program.weights]
        self._prepared: dict[Value, Value] = {}

    def inline(self, program: Program, arguments: Sequence[Value]) -> list[Value]:
        self._prepared.update(zip(self.builder.program.weights, self._given))
        return super().inline(program, arguments)

    def prepared(self, value: Value) -> Value:
        """The value of `prepare` that stands for this weight or constant of `main`."""
        if value not in self._prepared:
            self._prepared[value] = self.prepare.constant(constant_of(value))
        return self._prepared[value]

    def node(self, node: Node, operands: list[Value]) -> Sequence[Value]:
        if not self._is_fixed(node, operands):
            return super().node(node, operands)
        self.prepare.location = node.location
        result = self.prepare.emit(node.op, *map(self.prepared, operands))
        weight = self.builder.weight(TensorType(result.dtype, result.shape))
        self._prepared[weight] = result
        return [weight]

    def _is_fixed(self, node: Node, operands: list[Value]) -> bool:
        if node.blocks or node.defines or len(node.outputs) != 1 or node.effect != Effect.NONE:
            return False
        (result,) = node.outputs
        if isinstance(node.op, ops.Expand | ops.Windows) or not isinstance(result.type, TensorType):
            return False
        is_weight = [v in self._prepared for v in operands]
        if not all(known or constant_of(v) is not None for known, v in zip(is_weight, operands)):
            return False
        if not any(known or v.ndim for known, v in zip(is_weight, operands)) or symbols_in(
            (node.op, result.shape)
        ):
            return False
        return result.type.size <= max(ALWAYS_KEPT_SIZE, MAX_GROWTH * sum(v.type.size for v in operands))  # type: ignore[operator]
