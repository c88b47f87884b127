"""Why a function could not become a graph: a stable code, the user's line, the cause and a fix."""

from __future__ import annotations

import linecache
import textwrap

from graphlift_runtime.errors import Location

# code -> (summary, fix). `docs/errors.md` has an entry for each.
CODES = {
    "needs-value": (
        "Python needs a value that is known only at run time",
        "keep the value in a tensor and use tensor functions on it, or compute it outside the converted "
        "function and pass it in.",
    ),
    "unknown-call": (
        "this call may give a different result each time",
        "make the call outside the converted function and pass its result in, or use the tensor function "
        "that does the same.",
    ),
    "graph-break": (
        "a graph break was asked for",
        "make the call outside the converted function, or convert with `full_graph=False`.",
    ),
    "cannot-merge": (
        "a value differs between paths in a way that one graph cannot hold",
        "give it the same structure on every path, with tensors or numbers where the paths differ.",
    ),
    "maybe-aliased": (
        "two names are one object on some paths only",
        "use a copy (`y = y.clone()`, `items = list(items)`), or do this step on each path itself.",
    ),
    "iterator-state": (
        "an iterator is advanced where the graph cannot follow it",
        "turn it into a list or a tensor first, and index or loop over that.",
    ),
    "handled-failure": (
        "a handler would have to catch a failure of the exported program",
        "test for the condition with `if` instead of catching the exception.",
    ),
    "carried-state": (
        "an exported program cannot keep state between calls",
        "take the state as an argument and return its new value, or call `eval()` if it is training state.",
    ),
    "bad-output": (
        "a value cannot leave the graph",
        "return or store tensors, numbers and containers of them; an export needs the same structure, "
        "dtypes and ranks on every path.",
    ),
    "no-source": (
        "the source of a function is not available",
        "define the function in a file or a notebook cell, so that its tensor control flow can be converted.",
    ),
    "too-deep": (
        "tracing did not come to an end",
        "write recursion that depends on tensors as a `while` loop, and bound Python loops.",
    ),
    "too-many-programs": (
        "the function keeps being traced again",
        "pass the value that keeps changing as a tensor, or give an `input_spec`.",
    ),
    "no-onnx-op": (
        "ONNX cannot express these ops",
        "take them out of the exported function, or save a `.glift` file instead.",
    ),
    "unsupported": (
        "this cannot be traced",
        "move it out of the converted function, or convert with `full_graph=False`.",
    ),
}


class ConversionError(Exception):
    """Code that cannot go into the graph, where a graph break is not allowed."""

    def __init__(self, code: str, cause: str, location: Location | None = None) -> None:
        super().__init__(code, cause, location)
        self.code, self.cause, self.location = code, cause, location
        self.summary, self.fix = CODES[code]

    def __str__(self) -> str:
        lines = [f"[{self.code}]: {self.summary}", ""]
        if place := self.location:
            lines.append(f"  {place}, in {place.function}")
            if source := linecache.getline(place.file, place.line).strip():
                lines.append(f"      {source}")
        for label, text in (("cause:", self.cause), ("fix:", self.fix)):
            for part in text.splitlines():
                lines += textwrap.wrap(part, 100, initial_indent=f"  {label:<7}", subsequent_indent=" " * 9)
                label = ""
        return "\n".join(lines)


class GiveUp(BaseException):
    """Unwinds a trace. It is no `Exception`, so that the user's handlers let it pass."""

    def __init__(self, error: ConversionError) -> None:
        super().__init__(error)
        self.error = error
