"""The steps of a lowered Program. `read` and `written` name the buffers that each one touches."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias

from graphlift_runtime.errors import Location
from graphlift_runtime.ir import Dim, Node, Shape, Symbol, dims
from graphlift_runtime.native.kernel import Call
from graphlift_runtime.native.loops.expr import Buffer, Expr, Load, loads
from graphlift_runtime.native.loops.nest import Nest

Buffers: TypeAlias = dict[Buffer, None]
# Symbols that the backend makes up begin with this, and those of a Program may not.
PRIVATE = "#"
_KERNEL_COST = 16


class Stored(NamedTuple):
    """A tensor that lies row-major at the start of a buffer."""

    buffer: Buffer
    shape: Shape

    @property
    def size(self) -> Dim:
        return dims.product(self.shape)


class Ports(NamedTuple):
    """Tensors that arrive from elsewhere, and the symbols that they define: which tensor, which axis."""

    tensors: list[Stored]
    symbols: dict[Symbol, tuple[int, int]]


def buffers_of(tensors: Iterable[Stored]) -> Buffers:
    return dict.fromkeys(tensor.buffer for tensor in tensors)


def _read_by(*exprs: Expr) -> Buffers:
    return dict.fromkeys(load.buffer for load in loads(exprs))


@dataclass(eq=False)
class Action:
    """Any step but a bare nest."""

    location: Location | None = field(default=None, kw_only=True)

    @cached_property
    def read(self) -> Buffers:
        return {}

    @cached_property
    def written(self) -> Buffers:
        return {}


Step: TypeAlias = Action | Nest


@dataclass
class Body:
    steps: list[Step]
    results: list[Stored]

    def walk(self) -> Iterator[Step]:
        for step in self.steps:
            yield step
            for nested in bodies_of(step):
                yield from nested.walk()

    def free(self) -> Buffers:
        """The buffers that it reads and does not make."""
        made = {buffer for step in self.steps for buffer in step.written}
        used = [*(buffer for step in self.steps for buffer in step.read), *buffers_of(self.results)]
        return dict.fromkeys(buffer for buffer in used if buffer not in made)


@dataclass(eq=False)
class Take(Action):
    """`new` starts with the first `count` elements of `old`: in the same memory, if `old` is dead."""

    new: Buffer
    old: Buffer
    count: Dim

    @cached_property
    def read(self) -> Buffers:
        return {self.old: None}

    @cached_property
    def written(self) -> Buffers:
        return {self.new: None}


@dataclass(eq=False)
class Remember(Action):
    """On failure, the `run` elements of `buffer` from each of `starts` get their present values back."""

    buffer: Buffer
    starts: Buffer
    run: Dim

    @cached_property
    def read(self) -> Buffers:
        return {self.buffer: None, self.starts: None}


@dataclass(eq=False)
class Define(Action):
    symbol: Symbol
    value: Expr

    @cached_property
    def read(self) -> Buffers:
        return _read_by(self.value)


@dataclass(eq=False)
class Guard(Action):
    """Fails unless `holds`. The message is `describe` of the values of the int64 `details`."""

    holds: Expr
    describe: Callable[..., str]
    details: tuple[Expr, ...] = ()

    @cached_property
    def read(self) -> Buffers:
        return _read_by(self.holds, *self.details)


@dataclass(eq=False)
class Invoke(Action):
    """A kernel with loops of its own. An `epilogue` consumes its one output, which is then not stored."""

    emit: Callable[[Call], None]
    node: Node
    inputs: list[tuple[Load, Shape]]
    outputs: list[Stored]
    takes_epilogue: bool = False
    epilogue: Nest | None = None

    @cached_property
    def read(self) -> Buffers:
        fused = [b for b in self.epilogue.read if b is not self.outputs[0].buffer] if self.epilogue else []
        return dict.fromkeys([*(load.buffer for load, _ in self.inputs), *fused])

    @cached_property
    def written(self) -> Buffers:
        return self.epilogue.written if self.epilogue else buffers_of(self.outputs)


@dataclass(eq=False)
class Callback(Action):
    """Runs the node's NumPy kernel. One that `is_rare` stands by for what native code gives up on."""

    node: Node
    inputs: list[Stored]
    outputs: Ports
    is_rare: bool = False

    @cached_property
    def read(self) -> Buffers:
        return buffers_of(self.inputs)

    @cached_property
    def written(self) -> Buffers:
        return buffers_of(self.outputs.tensors)


@dataclass(eq=False)
class Branch(Action):
    condition: Expr
    bodies: list[Body]
    outputs: Ports

    @cached_property
    def read(self) -> Buffers:
        return _read_by(self.condition) | self.bodies[0].free() | self.bodies[1].free()

    @cached_property
    def written(self) -> Buffers:
        return buffers_of(self.outputs.tensors)


@dataclass(eq=False)
class Loop(Action):
    """Runs `body` while the first of `params`, a bool, is true. The others end up as `outputs`."""

    initial: list[Stored]
    params: Ports
    body: Body
    outputs: Ports

    @cached_property
    def invariants(self) -> Buffers:
        carried = buffers_of(self.params.tensors)
        return dict.fromkeys(buffer for buffer in self.body.free() if buffer not in carried)

    @cached_property
    def read(self) -> Buffers:
        return buffers_of(self.initial) | self.invariants

    @cached_property
    def written(self) -> Buffers:
        return buffers_of(self.outputs.tensors)


@dataclass(eq=False)
class Tiled(Action):
    """Nests that run one after another on each tile of their leading axes. Tiles are independent.

    A tile is one index of `outer`, and up to `rows` of the `extent` of the next axis. The nests name
    these as `outer_index(axis)`, `TILE` and `TILE_ROWS`. A `local` buffer holds just one tile.
    """

    nests: list[Nest]
    outer: Shape
    extent: Dim
    rows: Dim
    local: list[Buffer]
    work: Dim

    @cached_property
    def read(self) -> Buffers:
        return dict.fromkeys(b for nest in self.nests for b in nest.read if b not in self.local)

    @cached_property
    def written(self) -> Buffers:
        return dict.fromkeys(b for nest in self.nests for b in nest.written if b not in self.local)


TILE, TILE_ROWS = Symbol(f"{PRIVATE}tile"), Symbol(f"{PRIVATE}rows", 1)


def outer_index(axis: int) -> Symbol:
    return Symbol(f"{PRIVATE}outer{axis}")


def bodies_of(step: Step) -> list[Body]:
    return step.bodies if isinstance(step, Branch) else [step.body] if isinstance(step, Loop) else []


def work_of(step: Step) -> Dim:
    """Roughly instructions times elements, without the bodies nested in the step."""
    if isinstance(step, Nest):
        return step.size * (step.cost + len(step.writes))
    if isinstance(step, Invoke):
        sizes = [
            *(dims.product(shape) for _, shape in step.inputs),
            *(output.size for output in step.outputs),
        ]
        return _KERNEL_COST * sum(sizes)
    return step.work if isinstance(step, Tiled) else 0


def conflict(a: Step, b: Step) -> bool:
    """Whether the order of two steps matters, `a` being the earlier."""
    # A `Take` that went ahead of a reader would have to copy.
    changed = b.written | b.read if isinstance(b, Take) else b.written
    return any(buffer in b.read or buffer in changed for buffer in a.written) or any(
        buffer in a.read for buffer in changed
    )
