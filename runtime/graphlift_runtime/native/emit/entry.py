"""The function that Python calls: it takes arrays, runs the body, and gives a tuple of new arrays.

It has the signature of a built-in function. Its `self` is a tuple that starts with a table of words:
the fields below, the dtype of each input and output, whether each input is written in place, the
address of each weight and constant, and the value of each symbol that the weights define.
"""

from __future__ import annotations

from dataclasses import dataclass

from graphlift_runtime.ir import dims
from graphlift_runtime.native.emit.bodies import Bodies
from graphlift_runtime.native.emit.frame import Frame, Handler
from graphlift_runtime.native.emit.storage import Storage
from graphlift_runtime.native.emit.timer import Timer
from graphlift_runtime.native.launch.binding import ENTRY
from graphlift_runtime.native.llvm import BOOL, BYTES, I32, I64, Builder, Value
from graphlift_runtime.native.loops.expr import Buffer
from graphlift_runtime.native.loops.steps import Branch, Invoke, Loop, Stored, Tiled, work_of
from graphlift_runtime.native.lower import Lowered
from graphlift_runtime.native.support.bridge import ARRAY_DATA, ARRAY_SHAPE
from graphlift_runtime.native.support.pool import shared_copy
from graphlift_runtime.native.support.record import Record
from graphlift_runtime.native.support.workspace import CALLBACK

IDLE_WORKSPACES, PACING, DISPATCH, COUNTERS, FIRST_DTYPE = range(5)
# Below this much work, other threads gain less than handing the GIL over would cost.
_UNLOCKED_WORK = 1 << 19


@dataclass
class Entry:
    handlers: list[Handler]
    word_count: int
    timer: Timer | None


def emit_entry(b: Builder, lowered: Lowered, is_timed: bool) -> Entry:
    with b.function("run", I64, [BYTES] * 5) as (workspace, words, table, arguments, results):
        frame = Frame(b, workspace, words)
        storage = Storage(frame)
        timer = Timer(b, Record(b, table).pointer(COUNTERS)) if is_timed else None
        _Run(storage, lowered, Record(b, table), results).emit(Record(b, arguments), timer)
        b.ret(b.constant(0))
    inputs = len(lowered.inputs.tensors)
    frame.handlers.append(_wrong_count(inputs))
    with b.function(ENTRY, BYTES, [BYTES, BYTES, I64]) as (bound, arguments, count):
        table = Record(b, b.call("PyTuple_GetItem", BYTES, bound, 0)).pointer(ARRAY_DATA)
        idle, null = Record(b, table).pointer(IDLE_WORKSPACES), b.constant(0, BYTES)
        results = b.call("PyTuple_New", BYTES, len(lowered.body.results))
        workspace = b.call("graphlift_open", BYTES, idle, len(storage.size_classes))
        with b.when(results.eq(0) | workspace.eq(0), rare=True):
            b.call_void("Py_DecRef", results)
            b.ret(b.call("PyErr_NoMemory", BYTES))
        Record(b, workspace)[CALLBACK] = Record(b, table)[DISPATCH]
        words, status = b.stack(I64, frame.word_count), b.variable(len(frame.handlers))
        with b.when(count.eq(inputs)):
            status.set(b.call("run", I64, workspace, words, table, arguments, results))
        with b.when(status.value.ne(0), rare=True):
            b.call_void("graphlift_roll_back", workspace)
        b.call_void("graphlift_lock", workspace)
        with b.when(status.value > 0, rare=True):
            b.store(words, status.value)
            b.call("graphlift_call", I64, workspace, words)
        b.call_void("graphlift_close", idle, workspace)
        with b.when(status.value.ne(0), rare=True):
            b.call_void("Py_DecRef", results)
            b.ret(null)
        b.ret(results)
    return Entry(frame.handlers, frame.word_count, timer)


def _wrong_count(inputs: int) -> Handler:
    def fail(words: object) -> None:
        raise TypeError(f"the program takes {inputs} arrays")

    return fail


class _Run:
    def __init__(self, storage: Storage, lowered: Lowered, table: Record, results: Value) -> None:
        self.storage, self.frame, self.b = storage, storage.frame, storage.b
        self.lowered, self.table, self.results = lowered, table, results
        # The input array that each buffer written in place is.
        self.overwritten: dict[Buffer, Value] = {}
        self.first_output_dtype = FIRST_DTYPE + len(lowered.inputs.tensors)
        self.first_is_written = self.first_output_dtype + len(lowered.body.results)

    def emit(self, arguments: Record, timer: Timer | None) -> None:
        b, storage, body = self.b, self.storage, self.lowered.body
        self._read_inputs(arguments)
        self._read_weights()
        direct = self._place_outputs()
        work = sum(map(work_of, body.steps))
        if (
            not isinstance(work, int)
            or work >= _UNLOCKED_WORK
            or any(isinstance(s, Loop | Branch) for s in body.steps)
        ):
            b.call_void("graphlift_unlock", self.frame.workspace)
        self._run_body(Bodies(storage, timer, self.lowered.in_place.whole))
        for position, result in enumerate(body.results):
            if position not in direct:
                b.call_void("graphlift_lock", self.frame.workspace)
                memory = self._new_output(position, result)
                shared_copy(b, memory, storage.pointer(result.buffer), self.frame.dim(result.size))

    def _run_body(self, bodies: Bodies) -> None:
        b, body = self.b, self.lowered.body
        if b.target.threads == 1 or not any(isinstance(step, Invoke | Tiled) for step in body.walk()):
            bodies.emit(body)
            return
        pacing, start = self.table.pointer(PACING), b.clock()
        b.threads = b.select(b.call("graphlift_is_alone", BOOL, pacing), 1, b.target.threads)
        bodies.emit(body)
        b.call_void("graphlift_lock", self.frame.workspace)  # the GIL guards the record
        b.call_void("graphlift_note_call", pacing, start, bodies.work.value)

    def _read_inputs(self, arguments: Record) -> None:
        b, (tensors, symbols) = self.b, self.lowered.inputs
        arrays, addresses = (Record(b, b.stack(I64, len(tensors))) for _ in range(2))
        with b.loop(0, len(tensors)) as position:
            wanted = self.table.pointer(FIRST_DTYPE + position), self.table[self.first_is_written + position]
            array = b.call(
                "graphlift_input", BYTES, self.frame.workspace, arguments.pointer(position), *wanted
            )
            self.frame.stop_if(array.eq(0))
            arrays[position], addresses[position] = array, Record(b, array)[ARRAY_DATA]
        for position, tensor in enumerate(tensors):
            self.storage.place_listed(tensor.buffer, addresses.words, position)
        for buffer, position in (self.lowered.in_place.sliced | self.lowered.in_place.whole).items():
            self.storage.place_listed(buffer, addresses.words, position)
            self.overwritten[buffer] = arrays.pointer(position)
        for symbol, (position, axis) in symbols.items():
            self.frame.symbols[symbol] = Record(b, Record(b, arrays.pointer(position)).pointer(ARRAY_SHAPE))[
                axis
            ]

    def _read_weights(self) -> None:
        first = self.first_is_written + len(self.lowered.inputs.tensors)
        buffers = self.lowered.bound
        for position, buffer in enumerate(buffers, first):
            self.storage.place_listed(buffer, self.table.words, position)
        for position, symbol in enumerate(self.lowered.weights.symbols, first + len(buffers)):
            self.frame.symbols[symbol] = self.table[position]

    def _place_outputs(self) -> set[int]:
        """Make the result arrays whose shapes are known already, for the steps to write directly."""
        b, body = self.b, self.lowered.body
        made = {
            buffer for step in body.steps if not isinstance(step, Branch | Loop) for buffer in step.written
        }
        addresses, direct = Record(b, b.stack(I64, len(body.results))), set()
        for position, result in enumerate(body.results):
            is_known = all(
                symbol in self.frame.symbols for size in result.shape for symbol in dims.symbols_of(size)
            )
            if position in self.lowered.in_place.results:
                b.call_void("Py_IncRef", self.overwritten[result.buffer])
                b.call("PyTuple_SetItem", I32, self.results, position, self.overwritten[result.buffer])
                direct.add(position)
            elif (
                is_known
                and result.buffer in made
                and not self.storage.has(result.buffer)
                and result.buffer.size == result.size
            ):
                # A negative size means that a check will fail before anything is written.
                shape = tuple(dims.maximum(size, 0) for size in result.shape)
                addresses[position] = self._new_output(position, Stored(result.buffer, shape))
                self.storage.place_listed(result.buffer, addresses.words, position)
                direct.add(position)
        return direct

    def _new_output(self, position: int, result: Stored) -> Value:
        b, shape = self.b, Record(self.b, self.b.stack(I64, len(result.shape)))
        for axis, size in enumerate(result.shape):
            shape[axis] = self.frame.dim(size)
        dtype = self.table.pointer(self.first_output_dtype + position)
        count = self.frame.dim(result.size * result.buffer.dtype.itemsize)
        described = dtype, len(result.shape), shape.words, count
        memory = b.call("graphlift_output", BYTES, self.results, position, *described)
        self.frame.stop_if(memory.eq(0))
        return memory
