"""Where each buffer lives: in the caller's arrays, on the stack, or in a slot of the workspace.

Slots are assigned here, at compile time, and reused as soon as their buffer dies. A value passes from
one trip of a loop to the next, or out of a branch, by a swap of slots and not by a copy.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import TypeAlias

from graphlift_runtime.ir import Dim
from graphlift_runtime.native.emit.frame import Frame
from graphlift_runtime.native.llvm import BYTES, Value
from graphlift_runtime.native.loops.expr import Buffer, machine_type
from graphlift_runtime.native.loops.layout import estimate
from graphlift_runtime.native.loops.steps import Remember, Stored
from graphlift_runtime.native.support.pool import shared_copy
from graphlift_runtime.native.support.record import Record
from graphlift_runtime.native.support.workspace import FIRST_SLOT, SLOT_MEMORY, SLOT_WORDS

_LARGEST_ON_STACK, _STACK_BYTES = 256, 16 << 10

# Where a value that crosses between blocks is expected: in a slot, or at an address on the stack.
Home: TypeAlias = int | Value


class Storage:
    def __init__(self, frame: Frame) -> None:
        self.frame, self.b = frame, frame.b
        # For each slot, the bit length of the size that it usually holds.
        self.size_classes: list[int] = []
        self.slots: dict[Buffer, int] = {}
        self._free: dict[int, list[int]] = defaultdict(list)
        self._pointers: dict[Buffer, Value] = {}
        self._listed: dict[Buffer, tuple[Value, int]] = {}
        self._on_stack: set[Buffer] = set()
        self._stack_bytes = 0

    def pointer(self, buffer: Buffer) -> Value:
        if buffer not in self._listed:
            return self._pointers[buffer]
        # Fetched at each use: a thousand weights would otherwise all be live at once.
        with self.b.inside(self.frame.main):
            address = self.b.load(self.b.view(self._listed[buffer][0] + self._listed[buffer][1], BYTES))
            return self.b.view(address, machine_type(buffer.dtype))

    def place(self, buffer: Buffer, pointer: Value) -> None:
        self._pointers[buffer] = self.b.view(pointer, machine_type(buffer.dtype))

    def place_listed(self, buffer: Buffer, addresses: Value, position: int) -> None:
        """The buffer belongs to the caller, and its address is in a table."""
        self._listed[buffer] = addresses, position

    def has(self, buffer: Buffer) -> bool:
        return buffer in self._pointers or buffer in self._listed

    def allocate(self, buffer: Buffer) -> None:
        if self.has(buffer):
            return
        with self.b.inside(self.frame.main):
            if not self._try_stack(buffer):
                self._reserve(buffer, self._claim(buffer))

    def release(self, buffers: Iterable[Buffer]) -> None:
        for buffer in buffers:
            if (slot := self.slots.pop(buffer, None)) is not None:
                self._free[self.size_classes[slot]].append(slot)

    def take(self, new: Buffer, old: Buffer, count: Dim, is_dead: bool) -> None:
        """Start `new` with `count` elements of `old`."""
        if new in self._listed and self._listed[new] == self._listed.get(old):
            return
        if is_dead and not self.has(new) and old in self.slots:
            self.slots[new] = self.slots.pop(old)
            if new.size == count:
                self.place(new, self.pointer(old))
            else:
                self._reserve(new, self.slots[new], kept=count)
        elif is_dead and not self.has(new) and old in self._on_stack and new.size == old.size:
            self._on_stack.add(new)
            self.place(new, self.pointer(old))
        else:
            self.allocate(new)
            shared_copy(self.b, self.pointer(new), self.pointer(old), self.frame.dim(count))

    def remember(self, step: Remember) -> None:
        b, size = self.b, self.frame.dim(step.run * step.buffer.dtype.itemsize)
        with b.loop(0, self.frame.dim(step.starts.size)) as position:
            start = self.pointer(step.buffer) + b.load(self.pointer(step.starts) + position)
            self._require_memory(b.call("graphlift_remember", BYTES, self.frame.workspace, start, size))

    # Between blocks

    def stack_homes(self, targets: Sequence[Stored]) -> list[Home | None]:
        """A home for each small target. The others get the slot in which their first value arrives."""
        return [self.pointer(target.buffer) if self._try_stack(target.buffer) else None for target in targets]

    def hand_over(
        self,
        sources: Sequence[Stored],
        targets: Sequence[Stored],
        homes: Sequence[Home | None],
        dead: Collection[Buffer],
    ) -> list[Home]:
        """Put each source in its target's home, all at once, and release the `dead` buffers."""
        b = self.b
        small, holders = [], dict[int, Buffer]()
        for position, (source, target, home) in enumerate(zip(sources, targets, homes)):
            buffer = source.buffer
            if isinstance(home, Value):
                assert isinstance(target.size, int)
                if target.size and self.pointer(buffer) is not home:
                    small.append((home, b.load(self.pointer(buffer), target.size)))
                continue
            if buffer not in dead or buffer not in self.slots or buffer in holders.values():
                buffer = Buffer(buffer.dtype, source.size)
                self._reserve(buffer, self._claim(buffer))
                shared_copy(b, self.pointer(buffer), self.pointer(source.buffer), self.frame.dim(source.size))
            holders[position] = buffer
        for home, value in small:
            b.store(home, value)
        at = {position: self.slots[buffer] for position, buffer in holders.items()}
        for position in at:
            if isinstance(wanted := homes[position], int) and (slot := at[position]) != wanted:
                self._swap(slot, wanted)
                at.update({other: slot for other in at if at[other] == wanted} | {position: wanted})
        self.release([*holders.values(), *dead])
        return [home if isinstance(home, Value) else at[position] for position, home in enumerate(homes)]

    def receive(self, targets: Sequence[Stored], homes: Sequence[Home]) -> None:
        for target, home in zip(targets, homes):
            if isinstance(home, Value):
                self._on_stack.add(target.buffer)
                self.place(target.buffer, home)
            else:
                self._free[self.size_classes[home]].remove(home)
                self.slots[target.buffer] = home
                self.place(target.buffer, self._slot(home).pointer(SLOT_MEMORY))

    def restore(self, slots: dict[Buffer, int]) -> None:
        """Go back to an earlier assignment of slots, for the other side of a branch."""
        self.release(list(self.slots))
        self.slots = dict(slots)
        busy = set(slots.values())
        for free in self._free.values():
            free[:] = [slot for slot in free if slot not in busy]

    # Slots and the stack

    def _try_stack(self, buffer: Buffer) -> bool:
        if not isinstance(buffer.size, int):
            return False
        size = buffer.size * buffer.dtype.itemsize
        if buffer.size > 1 and (size > _LARGEST_ON_STACK or self._stack_bytes > _STACK_BYTES):
            return False
        self._stack_bytes += size
        self._on_stack.add(buffer)
        self._pointers[buffer] = self.b.stack(machine_type(buffer.dtype), max(buffer.size, 1))
        return True

    def _claim(self, buffer: Buffer) -> int:
        """The slot freed last among those of a similar size, since it is likeliest to be in cache."""
        wanted = max(estimate(buffer.size) * buffer.dtype.itemsize, 1 << 10).bit_length()
        for distance in (0, 1, 2, 3, -1, -2):
            if self._free[wanted + distance]:
                slot = self._free[wanted + distance].pop()
                self.size_classes[slot] = max(self.size_classes[slot], wanted)
                break
        else:
            slot = len(self.size_classes)
            self.size_classes.append(wanted)
        self.slots[buffer] = slot
        return slot

    def _slot(self, slot: int) -> Record:
        return Record(self.b, self.frame.workspace + 8 * (FIRST_SLOT + slot * SLOT_WORDS))

    def _reserve(self, buffer: Buffer, slot: int, kept: Dim = 0) -> None:
        size, kept_size = (self.frame.dim(count * buffer.dtype.itemsize) for count in (buffer.size, kept))
        memory = self.b.call("graphlift_reserve", BYTES, self._slot(slot).words, size, kept_size)
        self._require_memory(memory)
        self.place(buffer, memory)

    def _require_memory(self, memory: Value) -> None:
        self.frame.fail_if(memory.eq(0), "there is not enough memory for a result".format)

    def _swap(self, first: int, second: int) -> None:
        one, other = self._slot(first), self._slot(second)
        for field in range(SLOT_WORDS):
            one[field], other[field] = other[field], one[field]
