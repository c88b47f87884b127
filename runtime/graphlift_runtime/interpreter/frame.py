"""The state of one run, and the reuse of its buffers."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import ops

# A slot and the argument of `getrefcount`. Views, lists and other slots each hold one more reference.
SOLE_OWNER = 2

# glibc hands freed memory back to the system unless it has seen a larger block freed, up to 32 MB. Without
# this, a run that frees its arrays promptly spends half its time faulting the same pages in again.
np.empty(30 << 20, np.uint8)


def _is_only_view(view: np.ndarray) -> bool:
    """Whether `view` covers an array that nothing else holds, as the reshape of a dead value does."""
    is_whole = type(view.base) is np.ndarray and view.base.flags.owndata and view.base.nbytes == view.nbytes
    return is_whole and sys.getrefcount(view.base) == SOLE_OWNER


class Frame(list[Any]):
    """Slots for values and symbols. A slot is emptied when its value dies, so reference counts tell
    exactly which buffers nothing else can see."""

    # For each input that may be written in place, by `id`: the references to it that do not count.
    donated: dict[int, int] = {}
    undo: list[tuple[np.ndarray, Any, np.ndarray]] = []

    def donate(self, slots: Iterable[int]) -> None:
        """Let the run write these inputs in place. `roll_back` undoes that."""
        self.donated = {id(self[slot]): sys.getrefcount(self[slot]) for slot in slots}
        self.undo = []

    def owns(self, slot: int) -> bool:
        if sys.getrefcount(self[slot]) > self.donated.get(id(self[slot]), SOLE_OWNER):
            return False
        item = self[slot]
        if type(item) is not np.ndarray or not item.flags.writeable:
            return type(item) is list
        return item.flags.owndata or item.flags.c_contiguous and _is_only_view(item)

    def spare(self, slot: int) -> np.ndarray | None:
        """The array of a value that dies here, if a result may be written over it."""
        return self[slot] if self.owns(slot) and id(self[slot]) not in self.donated else None

    def overwrite(self, op: Any, slot: int, *operands: Any) -> Any:
        """Run an op on a value that dies here: in place, if nothing else sees its buffer."""
        if not self.owns(slot):
            return op.kernel(self[slot], *operands)
        target = self[slot]
        if id(target) in self.donated and isinstance(op, ops.Write):
            selection = op.selection(*operands)
            self.undo.append((target, selection, np.array(target[selection])))
            self.donated[id(target)] += 1
        return op.update(target, *operands)

    def roll_back(self) -> None:
        for target, selection, before in reversed(self.undo):
            target[selection] = before

    def result(self, slot: int, may_be_input: bool) -> Any:
        """The value in a slot, in memory that the caller alone holds."""
        if type(self[slot]) is list:
            return [np.array(item, order="C") for item in self[slot]]
        is_free = self.owns(slot) and (may_be_input or id(self[slot]) not in self.donated)
        return self[slot] if is_free and self[slot].flags.c_contiguous else np.array(self[slot], order="C")
