"""Loads and stores: whole, masked, strided and gathered vectors."""

from __future__ import annotations

from graphlift_runtime.native.llvm.instructions import Instructions
from graphlift_runtime.native.llvm.types import BOOL, BYTES, I32, I64, Type, pointer_to
from graphlift_runtime.native.llvm.values import Index, Value

# Up to this stride, moving the whole span and shuffling it beats moving lane by lane.
MOST_SHUFFLED_STRIDE = 4


class Memory(Instructions):
    def lanes(self, element: Type) -> int:
        """How many elements fill a vector register."""
        return self.target.vector_bytes // element.size

    def first_lanes(self, count: Index, lanes: int) -> Value | None:
        """The mask of a vector that has `count` elements left, or None if it is known to be full."""
        if isinstance(count, int):
            return None if count >= lanes else self.constants([lane < count for lane in range(lanes)], BOOL)
        return self.iota(lanes, I32) < self.cast(self.minimum(self.maximum(count, 0), lanes), I32)

    def stack(self, element: Type, count: int = 1) -> Value:
        """Room for `count` elements that lasts as long as the current function."""
        function = self.current
        pointer = Value(self, pointer_to(element), function.fresh(), function.body)
        alignment = 64 if element.size * count >= 64 else 8
        function.allocas.append(
            f"{pointer.name} = alloca [{count} x {element.stored.text}], align {alignment}"
        )
        return pointer

    def view(self, pointer: Value, element: Type) -> Value:
        """The same address, as a pointer to `element`."""
        return self.bitcast(pointer, pointer_to(element))

    def load(
        self,
        pointer: Value,
        lanes: int = 1,
        mask: Value | None = None,
        stride: Index = 1,
        fixed: bool = False,
    ) -> Value:
        """`lanes` elements, `stride` apart. Lanes outside `mask` touch no memory and read as zero.

        `fixed` promises that the current function does not write this memory, so that the load
        can be shared and hoisted.
        """
        element = _pointee(pointer)
        if lanes == 1 and mask is None:
            return self._from_memory(self._load_whole(pointer, element.stored, fixed), element)
        if isinstance(stride, int) and lanes > 1:
            if stride == 0 and mask is None:
                return self.splat(self.load(pointer, fixed=fixed), lanes)
            if stride == 1:
                return self._from_memory(self._load_span(pointer, lanes, mask, fixed), element)
            if 1 < stride <= MOST_SHUFFLED_STRIDE and self.target.vector_bytes > 16:
                span = self._load_span(pointer, lanes * stride, self._spread(mask, lanes, stride), fixed)
                return self._from_memory(self.shuffle(span, range(0, lanes * stride, stride)), element)
            if stride == -1 and mask is None:
                return self.shuffle(self.load(pointer - (lanes - 1), lanes, fixed=fixed), range(lanes)[::-1])
        if mask is None:
            return self.pack([self.load(pointer + lane * stride, fixed=fixed) for lane in range(lanes)])
        return self.gather(pointer, self.iota(lanes) * stride, mask)

    def store(self, pointer: Value, value: Value, mask: Value | None = None, stride: Index = 1) -> None:
        """Write the lanes of `value` that are in `mask`, `stride` apart."""
        lanes, alignment = value.type.lanes, _pointee(pointer).size
        value = self.cast(value, value.type.stored)
        contiguous = isinstance(stride, int) and stride == 1
        if mask is None and (contiguous or lanes == 1):
            self.statement(f"store {{}}, {{}}, align {min(alignment, 8)}", value, pointer)
        elif contiguous and lanes > 1 and mask is not None:
            if count := self._known_prefix(mask):
                self.store(pointer, self.shuffle(value, range(count)))
            else:
                name = f"llvm.masked.store.{value.type.mangled}.p0"
                self.call_void(name, value, pointer, self.constant(alignment, I32), mask)
        elif (
            isinstance(stride, int)
            and 1 < stride <= MOST_SHUFFLED_STRIDE
            and self.target.has_masks
            and lanes > 1
        ):
            spread = self.shuffle(value, [lane // stride for lane in range(lanes * stride)])
            self.store(pointer, spread, self._spread(mask, lanes, stride))
        elif mask is None:
            for lane in range(lanes):
                self.store(pointer + lane * stride, self.extract(value, lane))
        else:
            self.scatter(pointer, self.iota(lanes) * stride, value, mask)

    def gather(self, pointer: Value, offsets: Value, mask: Value | None = None) -> Value:
        """The element at each of `offsets`. Lanes outside `mask` read as zero."""
        element, lanes = _pointee(pointer), offsets.type.lanes
        if mask is None:
            return self.pack([self.load(pointer + self.extract(offsets, lane)) for lane in range(lanes)])
        # A single lane is doubled, since LLVM masks only vectors.
        addresses, mask = pointer + self.splat(offsets, 2), self.splat(mask, 2)
        type = element.stored.vector(mask.type.lanes)
        name = f"llvm.masked.gather.{type.mangled}.{addresses.type.mangled}"
        loaded = self.call(name, type, addresses, self.constant(1, I32), mask, self.constant(0, type))
        return self._from_memory(loaded if lanes > 1 else self.extract(loaded, 0), element)

    def scatter(self, pointer: Value, offsets: Value, value: Value, mask: Value) -> None:
        """Write each lane that is in `mask` at its offset."""
        addresses, mask = pointer + self.splat(offsets, 2), self.splat(mask, 2)
        value = self.splat(self.cast(value, value.type.stored), 2)
        name = f"llvm.masked.scatter.{value.type.mangled}.{addresses.type.mangled}"
        self.call_void(name, value, addresses, self.constant(1, I32), mask)

    def copy(self, destination: Value, source: Value, count: Index) -> None:
        """Copy `count` elements between ranges that do not overlap."""
        size = count * _pointee(source).size
        self.call_void("llvm.memcpy.p0.p0.i64", destination, source, size, self.constant(False, BOOL))

    def prefetch(self, pointer: Value, locality: int = 3) -> None:
        """Start reading a cache line, into L1 (3) or L2 (2). Any address is safe."""
        self.call_void("llvm.prefetch.p0", pointer, *(self.constant(n, I32) for n in (0, locality, 1)))

    def atomic(self, operation: str, pointer: Value, operand: Index) -> Value:
        """`add`, `sub`, `and`, `or` or `xchg` on an int64 in one step. Gives the old value."""
        return self.effect(I64, f"atomicrmw {operation} {{}}, {{}} seq_cst", pointer, self.value(operand))

    def load_atomic(self, pointer: Value) -> Value:
        return self.effect(I64, "load atomic i64, {} seq_cst, align 8", pointer)

    def store_atomic(self, pointer: Value, value: Index) -> None:
        self.statement("store atomic {}, {} release, align 8", self.value(value), pointer)

    def clock(self) -> Value:
        """Ticks of a steady clock, whose rate is the machine's own."""
        return self.call("llvm.readcyclecounter" if self.target.is_x86 else "llvm.readsteadycounter", I64)

    def address_of(self, function: str) -> Value:
        return Value(self, BYTES, f"@{function}")

    def _load_whole(self, pointer: Value, type: Type, fixed: bool) -> Value:
        template = f"load {type.text}, {{}}, align {min(type.element.size, 8)}"
        return (
            self.pure(type, template, pointer, may_trap=True)
            if fixed
            else self.effect(type, template, pointer)
        )

    def _load_span(self, pointer: Value, lanes: int, mask: Value | None, fixed: bool) -> Value:
        type = _pointee(pointer).stored.vector(lanes)
        if mask is None:
            return self._load_whole(pointer, type, fixed)
        if count := self._known_prefix(mask):
            part = self._load_whole(pointer, type.vector(count), fixed)
            return self.shuffle(
                part, [min(lane, count) for lane in range(lanes)], self.constant(0, part.type)
            )
        name = f"llvm.masked.load.{type.mangled}.p0"
        arguments = pointer, self.constant(type.element.size, I32), mask, self.constant(0, type)
        return (
            self.call_pure(name, type, *arguments, may_trap=True)
            if fixed
            else self.call(name, type, *arguments)
        )

    def _known_prefix(self, mask: Value) -> int:
        """The length of a constant mask's leading run, where narrower whole moves are the faster way."""
        if not isinstance(mask.constant, tuple):
            return 0
        count = int(sum(mask.constant))
        is_faster = not self.target.has_masks or count.bit_count() == 1
        return count if is_faster and all(mask.constant[:count]) else 0

    def _spread(self, mask: Value | None, lanes: int, stride: int) -> Value:
        """The mask of a whole span, for the lanes of `mask` placed `stride` apart."""
        order = [lane // stride if lane % stride == 0 else lanes for lane in range(lanes * stride)]
        if mask is None or isinstance(mask.constant, tuple):
            active = (
                *(mask.constant if mask is not None and isinstance(mask.constant, tuple) else [1] * lanes),
                0,
            )
            return self.constants([active[lane] for lane in order], BOOL)
        return self.shuffle(mask, order, self.constant(False, mask.type))

    def _from_memory(self, value: Value, element: Type) -> Value:
        return value.ne(0) if element.kind == "b" else value


def _pointee(pointer: Value) -> Type:
    assert pointer.type.pointee, f"{pointer} is not a pointer"
    return pointer.type.pointee
