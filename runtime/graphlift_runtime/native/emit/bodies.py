"""The steps of a body in order, with each buffer released after its last use."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

from graphlift_runtime.native.emit.callbacks import emit_callback
from graphlift_runtime.native.emit.kernels import emit_invoke
from graphlift_runtime.native.emit.nests import emit_nest, emit_tiled
from graphlift_runtime.native.emit.point import Point
from graphlift_runtime.native.emit.storage import Home, Storage
from graphlift_runtime.native.emit.timer import Timer
from graphlift_runtime.native.llvm import I64, Value, Variable
from graphlift_runtime.native.loops.expr import Buffer, Expr
from graphlift_runtime.native.loops.nest import Nest
from graphlift_runtime.native.loops.steps import (
    Body,
    Branch,
    Callback,
    Define,
    Guard,
    Invoke,
    Loop,
    Ports,
    Remember,
    Step,
    Stored,
    Take,
    Tiled,
    buffers_of,
    work_of,
)

# Loops let signal handlers run after about this much work: some tens of milliseconds.
_WORK_BETWEEN_POLLS = 1 << 28
_TRIP_WORK = 32


class Bodies:
    def __init__(self, storage: Storage, timer: Timer | None, overwritten: Iterable[Buffer]) -> None:
        self._overwritten = set(overwritten)
        self.storage, self.frame, self.b, self.timer = storage, storage.frame, storage.b, timer
        # The work done so far, and how much it will be when signal handlers next get their turn.
        self.work, self._next_poll = self.b.variable(0), self.b.variable(_WORK_BETWEEN_POLLS)

    def emit(self, body: Body, inherited: Iterable[Buffer] = ()) -> list[Buffer]:
        """`inherited` buffers come from outside, where nothing needs them. Gives the results that it owns."""
        last_use = dict.fromkeys(inherited, -1)
        for position, step in enumerate(body.steps):
            last_use.update({buffer: position for buffer in step.read if buffer in last_use})
            last_use.update(dict.fromkeys(step.written, position))
        results = buffers_of(body.results)
        deaths: list[list[Buffer]] = [[] for _ in range(len(body.steps) + 1)]
        for buffer, position in last_use.items():
            if buffer not in results:
                deaths[position].append(buffer)
        self.storage.release(deaths[-1])
        for step, dying in zip(body.steps, deaths):
            self.frame.location = step.location
            self.frame.has_overwritten |= not self._overwritten.isdisjoint(step.written)
            self._step(step, dying)
            self.storage.release(dying)
            if self.timer and not isinstance(step, Branch | Loop | Define | Guard):
                self.timer.charge(step)
        self.work.set(self.work.value + self.frame.dim(sum(map(work_of, body.steps), _TRIP_WORK)))
        return [buffer for buffer in results if buffer in last_use]

    def _step(self, step: Step, dying: list[Buffer]) -> None:
        b, storage, frame = self.b, self.storage, self.frame
        if isinstance(step, Nest | Tiled | Invoke):
            for buffer in step.written:
                storage.allocate(buffer)
        match step:
            case Nest(shape=(), writes=writes):
                Point(storage).write(writes)
            case Nest() if step.size != 0 or step.reduced:
                with b.outlined():
                    emit_nest(storage, step, {})
            case Tiled():
                emit_tiled(storage, step)
            case Invoke():
                emit_invoke(storage, step)
            case Callback():
                emit_callback(storage, step)
            case Take(new=new, old=old, count=count):
                storage.take(new, old, count, old in dying)
            case Remember():
                storage.remember(step)
            case Define(symbol=symbol, value=value):
                frame.symbols[symbol] = self._scalar(value)
            case Guard(holds=holds, describe=describe, details=details):
                frame.fail_if(~self._scalar(holds), describe, lambda: [*map(self._scalar, details)])
            case Branch():
                self._branch(step, [buffer for buffer in dying if buffer not in step.written])
            case Loop():
                self._loop(step, [buffer for buffer in dying if buffer not in step.written])

    def _scalar(self, expr: Expr) -> Value:
        return Point(self.storage).value(expr)

    def _branch(self, step: Branch, dying: list[Buffer]) -> None:
        storage, targets = self.storage, step.outputs.tensors
        condition, sizes = self._scalar(step.condition), self._size_variables(step.outputs)
        before, homes = dict(storage.slots), storage.stack_homes(targets)
        settled: list[Home] = []

        def side(body: Body) -> None:
            storage.restore(before)
            owned = self.emit(body, dying)
            self._set_sizes(sizes, body.results)
            settled[:] = storage.hand_over(body.results, targets, settled or homes, owned)

        self.b.either(condition, *(partial(side, body) for body in step.bodies))
        self._receive(step.outputs, settled, sizes)

    def _loop(self, step: Loop, dying: list[Buffer]) -> None:
        b, storage, params = self.b, self.storage, step.params.tensors
        outputs = Ports(
            step.outputs.tensors, {s: (t + 1, axis) for s, (t, axis) in step.outputs.symbols.items()}
        )
        sizes = self._size_variables(step.params, outputs)
        self._set_sizes(sizes, step.initial)
        handed = [buffer for buffer in dying if buffer not in step.invariants]
        homes = storage.hand_over(step.initial, params, storage.stack_homes(params), handed)
        with b.repeat() as leave_if:
            self._receive(step.params, homes, sizes)
            leave_if(~b.load(storage.pointer(params[0].buffer)))
            owned = self.emit(step.body, buffers_of(params))
            self._set_sizes(sizes, step.body.results)
            storage.hand_over(step.body.results, params, homes, owned)
            with b.when(self.work.value - self._next_poll.value > 0, rare=True):
                self._next_poll.set(self.work.value + _WORK_BETWEEN_POLLS)
                self.frame.stop_if(b.call("graphlift_poll", I64, self.frame.workspace).ne(0))
        self._receive(outputs, homes[1:], sizes)

    def _size_variables(self, *ports: Ports) -> dict[tuple[int, int], Variable]:
        """A variable for each size that defines a symbol, by tensor and axis."""
        return {at: self.b.unset_variable(I64) for port in ports for at in port.symbols.values()}

    def _set_sizes(self, sizes: dict[tuple[int, int], Variable], sources: Sequence[Stored]) -> None:
        for (tensor, axis), variable in sizes.items():
            variable.set(self.frame.dim(sources[tensor].shape[axis]))

    def _receive(self, ports: Ports, homes: Sequence[Home], sizes: dict[tuple[int, int], Variable]) -> None:
        self.storage.receive(ports.tensors, homes)
        self.frame.symbols.update({symbol: sizes[at].value for symbol, at in ports.symbols.items()})
