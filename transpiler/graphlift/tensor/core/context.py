"""The modes that tensor code runs in."""

from __future__ import annotations

import contextlib
import contextvars
import itertools
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np


class Context(threading.local):
    """Per thread: whether ops are recorded into a Program, and whether gradients are."""

    def __init__(self) -> None:
        self.recorder: Any = None
        self.grad_enabled = True
        # Tensors give NaN and infinity without a warning. Entering `errstate` for each op would
        # cost more than a small kernel, so kernels run inside a context that has it set for good.
        quiet = contextvars.Context()
        quiet.run(np.seterr, all="ignore")
        self.quietly = quiet.run


class Changes:
    """Counts changes to Layers, to global settings, and to tensors that a compiled program holds.

    While `count` stands still, a converted function need not look at any of them again.
    """

    def __init__(self) -> None:
        self._ticks = itertools.count(1)
        self.count = 0

    def note(self) -> None:
        self.count = next(self._ticks)


context = Context()
changes = Changes()


@contextlib.contextmanager
def setting(**values: Any) -> Iterator[None]:
    """Set `recorder` or `grad_enabled` for the length of a `with` block."""
    before = {name: getattr(context, name) for name in values}
    vars(context).update(values)
    try:
        yield
    finally:
        vars(context).update(before)
