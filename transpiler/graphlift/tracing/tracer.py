"""The state of one trace."""

from __future__ import annotations

import traceback
import types
import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.builder import Builder
from graphlift_runtime.errors import Location
from graphlift_runtime.ir import BOOL, Dim, Effect, Op, Poly, Relation, Symbol, Value, equal

from ..errors import ConversionError, GiveUp
from ..tensor.core import Number, Recorder, Tensor, changes, present, wrap
from ..tensor.core.number import Term, as_value, negation, number
from ..tensor.core.recorder import gradient_need, is_user_file, user_location
from .aliases import MERGED_OBJECTS, Aliases, owner_of
from .guards import Guards, Source
from .journal import Region
from .merging import Unreachable, branch
from .messages import failure_text
from .outside import Outside
from .structure import CONTAINERS, UNBOUND, builtin_base, is_constant, take_apart
from .symbols import History, Symbols
from .trails import Step, Trails
from .values import Array, Choice, Opaque, Pending, Text, Unusable

MAX_NODES = 500_000


@dataclass
class Settings:
    """`history` is `None` where sizes never become symbols unasked. Gambles in `declined` are not taken."""

    history: History | None = None
    specialized_dims: tuple[int, ...] = (0,)
    exporting: bool = False
    full_graph: bool = True
    declined: set[Hashable] = field(default_factory=set)


class _DatingBuilder(Builder):
    """Numbers the symbols as they are made, so that a region can tell its own."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.births: dict[Symbol, int] = {}

    def symbol(self, low: int | None = 0, name: str | None = None) -> Symbol:
        symbol = super().symbol(low, name)
        self.births[symbol] = len(self.births)
        return symbol


class Tracer(Recorder):
    """`converters` is the module that rewritten code calls."""

    def __init__(self, name: str, converters: Any, settings: Settings) -> None:
        super().__init__()
        self.builder = _DatingBuilder(name)
        self.births = self.builder.births
        self.converters, self.settings, self.exporting = converters, settings, settings.exporting
        self.guards, self.started = Guards(), changes.count
        self.symbols = Symbols(self.builder, self.guards, settings.history, settings.specialized_dims)
        self.outside = Outside(self)
        self.aliases, self.trails = Aliases(), Trails(self)
        self.regions: list[Region] = []
        # Globals, closure cells and outside containers that may hold something that the trace made.
        self.touched: dict[int, Any] = {}
        self.facts: dict[Term, bool] = {}
        self.loop_forms: dict[Hashable, dict[Any, Any]] = {}
        self.loop_depth = self.node_count = 0
        # What was made general by choice, such as a long loop; and those gambles being traced now.
        self.gambles: list[Hashable] = []
        self.open_gambles: list[Hashable] = []
        self.handlers: list[Callable[[], Any]] = []
        self.reports: list[Any] = []
        self.sources: list[str] = []  # what the plans of results and reports read from outside
        self.gradients: dict[int, Tensor | None] = {}
        self.freed: set[Value] = set()  # no second backward pass may go through these
        self.blanks: set[Value] = set()  # placeholders for what a path does not have
        self.new_leaves: list[tuple[Tensor, Value]] = []
        # Each generator that traced code has started, with its function and arguments.
        self.generators: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
        self.new_classes: dict[int, type] = {}
        self.namespaces: dict[Hashable, Any] = {}
        self.proxies: dict[int, Any] = {}
        self.refusal: GiveUp | None = None

    def refuse(self, code: str, cause: str, location: Location | None = None) -> NoReturn:
        self.gambles += [MERGED_OBJECTS] if code == "maybe-aliased" else []
        # Kept, in case the user's bare `except` or `finally` swallows it.
        self.refusal = self.refusal or GiveUp(ConversionError(code, cause, location or user_location()))
        raise self.refusal

    def start_again_without(self, gamble: Hashable) -> NoReturn:
        """Give up this trace for one that does not take the gamble."""
        self.open_gambles.append(gamble)
        self.refuse("unsupported", f"it is not so that {gamble}.")

    def invoke(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return self.converters.call(function)(*arguments, **keywords)

    # Nodes and failures

    def emit(self, op: Op, *operands: Value) -> Any:
        self.node_count += 1
        if self.node_count > MAX_NODES:
            self.refuse("too-deep", f"the program has more than {MAX_NODES} ops.")
        result = super().emit(op, *operands)
        node = self.builder.block.nodes[-1]
        if self.handlers and node.effect == Effect.RAISES and not isinstance(op, ops.Check | ops.Require):
            is_index = isinstance(
                op, ops.Slice | ops.Write | ops.Gather | ops.ListGet | ops.ListSet | ops.ListDelete
            )
            self._expect_unhandled(*([IndexError] if is_index else [ValueError, ZeroDivisionError]))
        return result

    def _expect_unhandled(self, *errors: type[BaseException]) -> None:
        """A failed run is repeated as plain Python, handlers and all; but an export has no Python."""
        if self.exporting:
            handlers, self.handlers = self.handlers, []
            handled = tuple(handler() for handler in handlers)
            self.handlers = handlers
            if caught := next((error for error in errors if issubclass(error, handled)), None):
                self.refuse(
                    "handled-failure", f"this may raise {caught.__name__}, which an enclosing `try` handles."
                )

    def check(self, holds: Any, message: str, *errors: type[Exception]) -> None:
        if isinstance(holds, Number):
            if (found := self.symbols.backing(holds.term)) and (not found[1] or self.handlers):
                holds = self.pin(holds)
            else:
                self._expect_unhandled(*errors)
        super().check(holds, message, *errors)
        self.assume(holds)

    def fail(self, error: BaseException) -> None:
        """The path being traced ends in `error`."""
        self.check_failure(False, error)

    def check_failure(self, holds: Any, error: BaseException) -> None:
        """Unless `holds`, the run ends in `error`."""
        if self.refusal:
            raise self.refusal
        error = error.error if isinstance(error, Unreachable) else error
        frames = [(f.f_code, line) for f, line in traceback.walk_tb(error.__traceback__)]
        places = [
            Location(c.co_filename, line, c.co_name) for c, line in frames if is_user_file(c.co_filename)
        ]
        location = places[-1] if places else user_location()
        if isinstance(error, RecursionError):
            self.refuse("too-deep", "the recursion does not end while tracing.", location)
        if isinstance(error, NotImplementedError) and frames and not is_user_file(frames[-1][0].co_filename):
            self.refuse("unsupported", f"{error}.", location)
        self._expect_unhandled(type(error))
        condition = as_value(holds, BOOL)
        self.builder.location = location
        self.builder.emit(ops.Check(failure_text(error)), condition)

    # What is known on the path being traced

    def assume(self, test: Any) -> None:
        if isinstance(test, Number):
            self.facts[test.term] = True
            if isinstance(test.term, Relation):
                self.facts[test.term.negated()] = False
            elif (node := getattr(test.term, "node", None)) and isinstance(node.op, ops.Not):
                self.facts[node.inputs[0]] = False

    def verdict(self, relation: Relation) -> bool | None:
        known = self.facts.get(relation)
        return relation.decide() if known is None else known

    def decide(self, test: Any) -> Any:
        """A plain bool for a Number of kind bool, where the path or the guards can settle it."""
        if not isinstance(test, Number):
            return test
        known = self.facts.get(test.term)
        known = self.symbols.pin(test) if known is None else known
        return test if known is None else bool(known)

    # Numbers, arrays and text

    def pin(self, x: Any) -> Any:
        if not isinstance(x, Number):
            return x
        # Specialising on a declared size is better than a graph break.
        value = self.symbols.pin(x, declared=not self.settings.full_graph)
        if value is None and isinstance(x.term, Value) and (array := self.known_array(x.term)) is not None:
            value = array.item()
        return super().pin(x) if value is None else value

    def derive(self, function: Callable[..., Any], *operands: Any) -> Any:
        return self.symbols.derive(function, *operands)

    def abbreviate(self, dim: Poly) -> Any:
        derived = self.derive(int, Number(dim))
        return super().abbreviate(dim) if derived is None else derived

    def shows_unknown_as(self, dim: Dim, other: Dim) -> bool:
        return False

    def array(self, tensor: Tensor) -> Any:
        return Array(tensor.detach().clone())

    def needs_text(self, tensor: Tensor) -> None:
        self.refuse("needs-value", "a tensor is turned into a string.")

    def number_text(self, x: Number) -> str:
        return repr(self.pin(x))

    def concrete(self, x: Any) -> Any:
        """`x` for code that the trace cannot see into: plain through and through, or refused."""
        x = self.settle(x)
        if is_constant(x) or isinstance(x, np.ndarray | types.CodeType):
            return x
        if isinstance(x, Number | Text):
            return self.pin(x) if isinstance(x, Number) else str(x)
        if isinstance(x, Array | Tensor):
            array = self._concrete_array(x.tensor if isinstance(x, Array) else x)
            return array[()] if isinstance(x, Array) and x.is_scalar else array
        if isinstance(x, Opaque):
            x.refuse()
        if not (isinstance(x, slice) or builtin_base(type(x)) in CONTAINERS):
            self.refuse(
                "unknown-call", f"a {type(x).__name__} is handed to code that the trace cannot see into."
            )
        layout, parts = take_apart(x)  # type: ignore[misc]
        plain = [self.concrete(part) for part in parts]
        return x if all(a is b for a, b in zip(parts, plain)) else layout.assemble(plain)

    def _concrete_array(self, tensor: Tensor) -> np.ndarray:
        given = self.outside.inputs.get(id(tensor))
        array: np.ndarray | None
        if given and isinstance(given.real, np.ndarray):
            array = given.real.copy()
            same = self.guards.constant(array)
            test = f"{{}}.shape == {same}.shape and {{}}.tobytes() == {self.guards.constant(array.tobytes())}"
            self.guards.check(given.source, test, "{} has the same values")
        elif (array := self.known_array(present(tensor)._data)) is None:
            self.refuse("needs-value", "the values of a tensor are handed to code that cannot be traced.")
        array = array.view()
        array.flags.writeable = False
        return array

    # Reading values

    def possible(self, choice: Choice) -> list[int]:
        verdicts = [self.verdict(equal(choice.tag, position)) for position in range(len(choice.options))]
        if True in verdicts:
            return [verdicts.index(True)]
        return [position for position, verdict in enumerate(verdicts) if verdict is None] or [0]

    def spoiled(self, x: Any) -> Unusable | None:
        return self.aliases.spoiled.get(id(owner_of(x))) if self.aliases.spoiled else None

    def settle(self, x: Any, name: str = "a value", missing: type[Exception] = UnboundLocalError) -> Any:
        """`x` as code may use it, now that it is read."""
        if type(x) is Pending:
            x = x.get()
        if x is UNBOUND:
            raise missing(f"{name} has no value here")
        if type(x) is Choice:
            for position in self.possible(x):
                if x.options[position] is UNBOUND:
                    is_bound = negation(number(equal(x.tag, position)))
                    self.check(is_bound, f"{missing.__name__}: {name} has no value on this path", missing)
            possible = self.possible(x)
            return self.settle(x.options[possible[0]], name, missing) if len(possible) == 1 else x
        if reason := x if type(x) is Unusable else self.spoiled(x):
            self.refuse(reason.code, f"{name} cannot be read: {reason.cause}")
        return x

    def distribute(
        self, choice: Choice, action: Callable[[Any], Any], positions: list[int] | None = None
    ) -> Any:
        """`action` of whichever alternative holds at run time."""
        positions = self.possible(choice) if positions is None else positions
        if len(positions) == 1:
            self.assume(number(equal(choice.tag, positions[0])))
            return action(self.settle(choice.options[positions[0]]))
        low, high = positions[: len(positions) // 2], positions[len(positions) // 2 :]
        tag = number(choice.tag)
        test = tag == low[0] if len(low) == 1 else tag < high[0]
        if not isinstance(test, Number):
            return self.distribute(choice, action, low if test else high)
        return branch(
            self,
            test,
            lambda: self.distribute(choice, action, low),
            lambda: self.distribute(choice, action, high),
        )

    def is_copy(self, x: Any) -> bool:
        """Whether `x`, which stands for something outside, has its contents in the trace."""
        return isinstance(x, Tensor | Array | tuple) or id(x) in self.outside.shadows

    # Writing

    def notice(self, obj: Any, is_outside: bool = False) -> None:
        """Let the open regions save `obj`, which is about to change."""
        is_outside = is_outside or obj in self.outside
        for region in self.regions:
            if is_outside or region.is_older(obj):
                region.notice(obj)
        if is_outside and not isinstance(obj, Tensor):
            self.touched[id(obj)] = obj

    def will_use(self, cell: Any) -> None:
        """Called before the variable of an outside attribute is read or written."""
        for region in self.regions:
            region.take_in(cell)

    def will_write(self, obj: Any) -> None:
        """Called before a tensor, container or instance changes."""
        shadow = self.outside.shadows.get(id(obj))
        if shadow and shadow.read_only:
            self.refuse(
                "unsupported", f"`{shadow.source.label}` is changed, which alters the model's structure."
            )
        if shadow or isinstance(obj, Tensor):
            self.notice(obj)
        for other in self.aliases.reached_by_write(obj):
            where = user_location()
            cause = f"on some paths it is the object that line {where.line if where else '?'} writes to."
            self.spoil(other, Unusable("maybe-aliased", cause))

    def spoil(self, obj: Any, reason: Unusable) -> None:
        if obj in self.outside:
            self.refuse(
                reason.code, f"`{self.outside.source(obj).label}` would have to change: {reason.cause}"
            )
        self.aliases.spoil(obj, reason)

    # Tensors

    def stand_in(self, tensor: Tensor) -> Tensor:
        if type(tensor._data) is np.ndarray:
            return self.outside.stand_in(tensor)
        if reason := self.spoiled(tensor):
            self.refuse(reason.code, f"a tensor cannot be read: {reason.cause}")
        return tensor

    def expect_none_of(self, tensor: Tensor, differs: Callable[[Tensor], bool], what: str) -> None:
        """A merged tensor has the values of the one that it is on each path, and nothing else of it."""
        if tensor not in self.outside and any(map(differs, self.aliases.others(tensor))):
            self.refuse("maybe-aliased", f"{what} of this tensor depends on the path taken.")

    def store(self, root: Tensor, value: Tensor, tracks_gradient: bool) -> None:
        self.will_write(root)
        if given := self.outside.inputs.get(id(root)):
            given.written = True
        super().store(root, value, tracks_gradient)

    def may_share(self, copy: Tensor, source: Tensor, op: Op) -> None:
        root = owner_of(source)
        self.aliases.link(copy, self.aliases.closure([root]).values())
        self.trails.lose([root])
        self.trails.retaken[id(copy)] = (copy, source, Step.of(op, isinstance(op, ops.Reshape)))

    def assume_contiguous(self, root: Tensor) -> None:
        if given := self.outside.inputs.get(id(self.stand_in(root))):
            given.assumed_contiguous = True

    def tell_apart(self, x: Any) -> None:
        if given := self.outside.inputs.get(id(x)):
            given.told_apart = True

    def set_stop_gradient(self, tensor: Tensor, stop: bool) -> None:
        tensor = self.stand_in(tensor)
        if not stop and isinstance(gradient_need(present(tensor)), Value):
            self.refuse("cannot-merge", "this tensor would become a leaf on some paths only.")
        if present(tensor)._stop_gradient != stop:
            if self.regions and tensor in self.outside and not self.exporting:
                label = self.outside.source(tensor).label
                self.refuse("unsupported", f"`{label}.stop_gradient` is changed on some paths only.")
            self.tell_apart(tensor)
            if tensor._root is None:
                self.will_write(tensor)
            else:
                self.notice(tensor)
            super().set_stop_gradient(tensor, stop)
            self.new_leaves += [] if stop else [(tensor, tensor._data)]

    # Gradients taken inside the trace

    def leaves(self) -> list[tuple[Tensor, Value]]:
        found = list(self.new_leaves)
        for given in self.outside.inputs.values():
            if isinstance(given.real, Tensor) and not given.real._stop_gradient:
                if given.real._origin or getattr(given.real, "_hooks", None):
                    cause = (
                        f"the gradient would have to flow on through `{given.source.label}`, or its hooks."
                    )
                    self.refuse("unsupported", cause)
                self.guards.check(given.source, "not getattr({}, '_hooks', None)", "{} has no hooks")
                found.append((given.stand_in, given.value))
        return found

    def grad_of(self, tensor: Tensor) -> Tensor | None:
        tensor = self.stand_in(tensor)
        given = self.outside.inputs.get(id(tensor))
        if given and id(tensor) not in self.gradients:
            source = Source(f"{given.source.code}._grad", f"{given.source.label}.grad")
            return self.outside.wrap(given.real._grad, source)
        self.expect_none_of(tensor, lambda x: x in self.outside or id(x) in self.gradients, "the gradient")
        return tensor._grad

    def set_grad(self, tensor: Tensor, grad: Tensor | None) -> None:
        tensor = self.stand_in(tensor)
        if any(region.is_older(tensor) for region in self.regions):
            self.refuse("unsupported", "a gradient is stored under a condition or in a loop on a tensor.")
        self.grad_of(tensor)  # guards the old one, so that putting it back needs no effect
        tensor._grad = self.gradients[id(tensor)] = grad


def snapshot(tensor: Tensor) -> Tensor:
    """A tensor with the present value of this one, which later writes leave alone."""
    now = present(tensor)
    copy = wrap(now._data)
    copy._stop_gradient, copy._origin = now._stop_gradient, now._origin
    return copy
