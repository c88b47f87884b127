"""The programs of each function, and what happens when none of them serves a call."""

from __future__ import annotations

import contextlib
import threading
import types
import warnings
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from graphlift_runtime.errors import Location

from .. import converters, passes
from ..converters.calls import treatment
from ..errors import ConversionError, GiveUp
from ..nn.layer.layers import Layer
from ..tensor.core import context
from ..tracing.guards import cell_contents
from ..tracing.messages import failure_text
from ..tracing.symbols import History
from ..tracing.tracer import Settings, Tracer
from .capture import breaking_line, call_traced, trace
from .entry import Entry
from .guard_code import FAILED, Miss
from .options import CURRENT

MAX_ENTRIES = 16
# Functions and closures of one code object share their programs, up to this many.
MAX_SHARED_ENTRIES = 256


class Mode(NamedTuple):
    """How a function is converted. A `piece` is a run of statements or a callee beside a graph break."""

    backend: str
    full_graph: bool = False
    piece: bool = False


def code_of(function: Any) -> types.CodeType | None:
    return getattr(getattr(function, "__func__", function), "__code__", None)


def run_plainly(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A run that fails changes nothing, so this gives the true exception, handlers and partial effects."""
    return function(*args, **kwargs)


_serials: weakref.WeakKeyDictionary[Any, object] = weakref.WeakKeyDictionary()


def _serial(function: Any) -> object:
    """Stands for a function without keeping it alive, and unlike its `id` is never reused."""
    return _serials.setdefault(function, object()) if isinstance(function, types.FunctionType) else None


class Programs:
    """The traces of one function, or of one method of one Layer."""

    def __init__(
        self, cache: Cache, name: str, code: types.CodeType | None, mode: Mode, spec: Sequence[Any]
    ) -> None:
        self.name, self.mode, self._cache, self._spec = name, mode, cache, spec
        self.location = Location(code.co_filename, code.co_firstlineno, name) if code else None
        self.entries: list[Entry] = []
        self.calls: tuple[Callable[..., Any], ...] = ()
        self.retraces: list[str] = []
        self.obstacle: ConversionError | None = None
        # The shapes and constants of the last call that was traced, for an export without a spec.
        self.last_call: Sequence[Any] | None = None
        self._split: types.CodeType | None = None
        self._is_plain = False
        self._histories: dict[int, History] = {}
        self._declined = set[Hashable]()
        self._lock = threading.RLock()

    def __call__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        calls, miss = self.calls, None
        for call in calls:
            result = call(function, args, kwargs)
            if type(result) is not Miss:
                return result
            miss = miss or result
            if result is FAILED:
                return run_plainly(function, args, kwargs)
        if self._split:
            return _with_breaks(function, self._split, self.mode)(*args, **kwargs)
        if self._is_plain:
            return function(*args, **kwargs)
        with self._lock:
            if self.calls is not calls and self.calls:  # another thread has traced meanwhile
                failure, entry = None, None
            else:
                failure, entry = self._trace(function, args, kwargs, miss)
        if failure:
            return self._after_failure(failure, function, args, kwargs)
        if entry is None:
            return self(function, args, kwargs)
        result = entry.call(function, args, kwargs)
        return run_plainly(function, args, kwargs) if type(result) is Miss else result

    def _trace(
        self, function: Any, args: Any, kwargs: Any, miss: Miss | None
    ) -> tuple[Exception | None, Entry | None]:
        options = CURRENT.get()
        history = self._history_for(function, args) if options.dynamic_shapes else None
        settings = Settings(
            history, tuple(options.specialized_dims), False, self.mode.full_graph, self._declined
        )

        def run(tracer: Tracer) -> Entry:
            return Entry(tracer, call_traced(tracer, function, args, kwargs, self._spec), self.mode.backend)

        self.retraces += [miss.guard] if miss else []
        try:
            entry = trace(self.name, settings, run)
        except GiveUp as signal:
            code = code_of(function)
            self._give_up(signal.error, code, code and breaking_line(signal, code))
            return None, None
        except Exception as error:
            return error, None
        # The parts of a split function are new objects on each call, so they count together.
        owner = getattr(function, "__func__", function)
        entry.owner = (None if self.mode.piece else _serial(owner), entry.first_layer)
        is_full = sum(known.owner == entry.owner for known in self.entries) >= MAX_ENTRIES
        if is_full or len(self.entries) >= MAX_SHARED_ENTRIES:
            self._overflow()
            return None, None
        self._cache.translations += 1
        self._is_plain = self.mode.piece and not entry.program.body.nodes  # nothing to gain from a graph
        self._keep(entry)
        return None, entry

    def _history_for(self, function: Any, args: Any) -> History:
        """Code that serves several models has not seen a size vary when it meets the next one."""
        held = map(cell_contents, getattr(function, "__closure__", None) or ())
        model = next((x for x in (*args, *held) if isinstance(x, Layer)), None)
        if id(model) not in self._histories and model is not None:
            weakref.finalize(model, self._histories.pop, id(model)).atexit = False
        return self._histories.setdefault(id(model), History())

    def _keep(self, entry: Entry) -> None:
        programs, key = weakref.ref(self), id(entry)

        def forget(_: Any) -> None:
            if owner := programs():
                owner._update([known for known in owner.entries if id(known) != key])

        entry.referents = [
            weakref.ref(alive, forget) for referent in entry.referents if (alive := referent())
        ]
        self._update([entry, *self.entries])

    def _update(self, entries: list[Entry]) -> None:
        self.entries, self.calls = entries, tuple(entry.call for entry in entries)

    def _give_up(self, error: ConversionError, code: Any, line: Any) -> None:
        error.location = error.location if line else self.location
        if self.mode.full_graph:
            raise error.with_traceback(None) from error.__cause__
        split = passes.split(code, line) if line else None
        if split is None and CURRENT.get().strict and not self.mode.piece:
            raise error from None
        self.obstacle, self._split, self._is_plain = error, split, split is None

    def _overflow(self) -> None:
        guard = max(self.retraces, key=self.retraces.count)
        cause = (
            f"`{self.name}` has {len(self.entries)} programs already. The guard that keeps failing: {guard}."
        )
        self._give_up(ConversionError("too-many-programs", cause), None, None)
        warnings.warn(f"{cause} New cases run as Python.", stacklevel=5)

    def _after_failure(self, error: Exception, function: Any, args: Any, kwargs: Any) -> Any:
        """The trace raised. The plain function raises the true exception, after its true partial effects."""
        result = function(*args, **kwargs)
        cause = f"tracing raised {failure_text(error)}, which the plain function does not."
        obstacle = ConversionError("unsupported", cause)
        obstacle.__cause__ = error
        code = code_of(function)
        self._give_up(obstacle, code, code and breaking_line(error, code))  # type: ignore[arg-type]
        return result


class Cache:
    """Every function's programs. `translations` counts the traces."""

    def __init__(self) -> None:
        self.translations = 0
        self.programs: dict[Hashable, Programs] = {}

    def of(self, function: Any, mode: Mode, spec: Sequence[Any] = ()) -> Programs:
        code, owner = code_of(function), getattr(function, "__self__", None)
        owner = owner if isinstance(owner, Layer) else function if code is None else None
        key = (id(code), id(owner), mode, repr(spec) if spec else "")
        if key not in self.programs:
            name = code.co_name if code else type(function).__name__
            self.programs[key] = Programs(self, name, code, mode, spec)
            for mortal in (code, owner):
                if type(mortal).__weakrefoffset__:
                    weakref.finalize(mortal, self.programs.pop, key, None).atexit = False
        return self.programs[key]


class State:
    cache = Cache()
    enabled = True


@contextlib.contextmanager
def cache_scope() -> Iterator[Cache]:
    """An empty program cache for the length of a `with` block."""
    outer, State.cache = State.cache, Cache()
    try:
        yield State.cache
    finally:
        State.cache = outer


def enable_to_static(enable_to_static_bool: bool) -> None:
    """With `False`, converted functions run as plain Python."""
    State.enabled = bool(enable_to_static_bool)


# Graph breaks


class _Pieces:
    """The `_gl` of a split function: it converts the code on each side of the break."""

    def __init__(self, mode: Mode) -> None:
        self._mode = mode._replace(piece=True)

    def __getattr__(self, name: str) -> Any:
        return getattr(converters, name)

    def run_part(self, part: Callable[[], None]) -> None:
        self.separately(part)()

    def separately(self, function: Any) -> Any:
        target = function.__call__ if isinstance(function, Layer) else function
        plain = getattr(target, "__func__", target)
        if context.recorder or not isinstance(plain, types.FunctionType) or treatment(plain) != "converted":
            return function
        return lambda *args, **kwargs: State.cache.of(target, self._mode)(target, args, kwargs)


def _with_breaks(function: Any, code: types.CodeType, mode: Mode) -> Callable[..., Any]:
    plain = getattr(function, "__func__", function)
    cells = dict(zip(plain.__code__.co_freevars, plain.__closure__ or ()), _gl=types.CellType(_Pieces(mode)))
    closure = tuple(cells[name] for name in code.co_freevars)
    split = types.FunctionType(code, plain.__globals__, plain.__name__, plain.__defaults__, closure)
    split.__kwdefaults__ = plain.__kwdefaults__
    return split if plain is function else types.MethodType(split, function.__self__)
