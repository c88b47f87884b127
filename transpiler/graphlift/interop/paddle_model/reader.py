"""Replays Paddle's program under a Recorder."""

from __future__ import annotations

import collections
import inspect
import os
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.errors import Location, ModelError
from graphlift_runtime.ir import BOOL, Block, Op, Program, TensorType, Value, verify
from graphlift_runtime.optimize import optimize
from graphlift_runtime.storage import MAIN_METHOD, Method, Model
from graphlift_runtime.storage.limits import expect

from ...tensor.core import Recorder, Tensor, present, setting, wrap
from ...tensor.random import STATE
from ..loops import loop
from .document import ABSENT, Operation, Region, parse_program
from .layers import has_fixed_statistics
from .parameters import read_parameters
from .table import RULES

STRUCTURE = {"parameter", "data", "feed", "fetch", "if", "while", "yield"}
BATCH_NORMS = ("batch_norm_", "sync_batch_norm_")
# An op whose name ends in "_" puts its first result in its first operand. These differ.
WRITTEN_OPERANDS = {"assign_out_": {0: 1}, "array_pop": {0: 0}, "share_data_": {}}
WRITTEN_OPERANDS |= dict.fromkeys(BATCH_NORMS, {1: 1, 2: 2})
OLD_FORMAT = """{path} is in the format of Paddle 2, which graphlift does not read. Convert it with Paddle 3:

    import paddle
    paddle.enable_static()
    with paddle.pir_utils.OldIrGuard():
        old = paddle.static.load_inference_model({prefix!r}, paddle.static.Executor())[0]
    paddle.base.core.serialize_pir_program(paddle.pir.translate_to_pir(old.desc), {prefix!r} + ".json")"""


def read_paddle_model(path: str | os.PathLike[str]) -> Model:
    """The model in a `.json` file and the `.pdiparams` file beside it."""
    path = Path(path)
    if path.suffix == ".pdmodel":
        raise ModelError(OLD_FORMAT.format(path=path, prefix=str(path.with_suffix(""))))
    try:
        return _read(path)
    except OSError as error:
        raise ModelError(f"cannot read {error.filename}: {error.strerror}") from error
    except Exception as error:  # an edited program can fail a lookup or a type rule in any way
        problem = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        raise ModelError(f"cannot load {path}: {problem[:2000] or type(error).__name__}") from error


def _read(path: Path) -> Model:
    region = parse_program(path.read_bytes())
    operations = list(region.walk())
    unknown = sorted({op.name for op in operations if op.name not in STRUCTURE and not _rule_of(op)})
    expect(not unknown, f"graphlift does not have these Paddle ops: {', '.join(unknown)}")
    parameters = {op.attributes["name"]: op for op in operations if op.name == "parameter"}
    declared = {name: op.declared for name, op in parameters.items()}
    weights = read_parameters(path.with_suffix(".pdiparams"), declared)
    program = Replay(path.name, operations).program(region)
    frozen = frozenset(name for name, op in parameters.items() if op.attributes["is_frozen"])
    source = {(path.name, op.position): f"{op.name} {op.layer}".strip() for op in operations}
    return Model({MAIN_METHOD: Method.flat(program)}, weights, frozen, source)


def _rule_of(operation: Operation) -> Any:
    return RULES.get(operation.name) or RULES.get(operation.name.removesuffix("_"))


def _writes(operation: Operation) -> dict[int, int]:
    """Maps each output that this op puts in the place of an operand to that operand."""
    places = WRITTEN_OPERANDS.get(operation.name, {0: 0} if operation.name.endswith("_") else {})
    if operation.name in BATCH_NORMS and has_fixed_statistics(operation.attributes):
        return {}
    return {list(operation.outputs)[output]: operation.inputs[operand] for output, operand in places.items()}


def _as_operand(item: Any) -> Any:
    """A tensor of its own for each use, so that no view or write of a rule reaches another op."""
    if isinstance(item, list):
        return [_as_operand(part) for part in item]
    return wrap(item) if isinstance(item, Value) and isinstance(item.type, TensorType) else item


def _as_value(item: Any) -> Any:
    if isinstance(item, list | tuple):
        return [_as_value(part) for part in item]
    return present(item)._data if isinstance(item, Tensor) else item


class Replay(Recorder):
    """Paddle's ops may write in place, so each of its values names a cell that holds a Value."""

    def __init__(self, file_name: str, operations: list[Operation]) -> None:
        super().__init__(MAIN_METHOD)
        self._file_name = file_name
        self._cells: collections.ChainMap[int, Any] = collections.ChainMap({ABSENT: None})
        self._aliases: dict[int, int] = {}
        self._fetched: dict[int, Value] = {}
        self._read = {number for operation in operations for number in operation.inputs}
        for operation in operations:
            self._aliases |= {output: self._cell(target) for output, target in _writes(operation).items()}

    def emit(self, op: Op, *operands: Value) -> Any:
        return self.builder.emit(op, *operands)

    def stand_in(self, tensor: Tensor) -> Tensor:
        """Each random draw gets a seed of its own, so branches and loops need not carry the generator."""
        if tensor is STATE:
            return wrap(self.emit(ops.Seed()))
        return wrap(self.builder.constant(tensor._data)) if isinstance(tensor._data, np.ndarray) else tensor

    def refuse(self, code: str, cause: str) -> NoReturn:
        raise NotImplementedError("an axis, a count or a rank depends on the inputs")

    def program(self, region: Region) -> Program:
        with setting(recorder=self):
            self._run(region)
        expect(self._fetched, "it has no outputs")
        # A program converted from Paddle 2 may list its inputs in another order than their columns.
        columns = {
            op.attributes["name"]: op.attributes["col"] for op in region.operations if op.name == "feed"
        }
        self.builder.program.inputs.sort(key=lambda value: columns.get(value.name, 0))
        program = self.builder.finish([self._fetched[column] for column in sorted(self._fetched)])
        expect(
            len({value.name for value in program.inputs}) == len(program.inputs), "two inputs share a name"
        )
        verify(program)
        program = optimize(program, keep_gradients=True)
        self._refuse_state(region, program)
        return program

    def _refuse_state(self, region: Region, program: Program) -> None:
        """A call may change a parameter only if no result depends on it, as when it tracks statistics."""
        used = {value.name for value in program.body.free_values()}
        for operation in region.operations:
            if operation.name == "parameter" and (name := operation.attributes["name"]) in used:
                (last,) = (self._cells[number] for number in operation.outputs)
                expect(last.node is None and last.name == name, f"each call changes the parameter {name}")

    def _cell(self, number: int) -> int:
        return self._aliases.get(number, number)

    def _run(self, region: Region) -> list[Value]:
        """Gives what the region yields."""
        for operation in region.operations:
            self.builder.location = Location(self._file_name, operation.position)
            operands = [self._cells[self._cell(number)] for number in operation.inputs]
            if operation.name == "yield":
                return operands
            replay = self._structure if operation.name in STRUCTURE else self._apply
            self._cells.update(zip(map(self._cell, operation.outputs), replay(operation, operands)))
        return []

    def _apply(self, operation: Operation, operands: list[Any]) -> list[Any]:
        rule, keywords = _rule_of(operation), dict(operation.attributes)
        if "op" in inspect.signature(rule).parameters:
            keywords["op"] = operation
        try:
            given = rule(*_as_operand(operands), **keywords)
            has_several = isinstance(given, tuple) and len(operation.outputs) != 1
            results = _as_value(given if has_several else [given])
            results += [None] * (len(operation.outputs) - len(results))
            for position, (number, result) in enumerate(zip(operation.outputs, results)):
                expect(result is not None or number not in self._read, f"result {position} is not supported")
            return results
        except Exception as error:
            raise ValueError(f"op {operation.position}, {operation.name}: {error}") from error

    def _structure(self, operation: Operation, operands: list[Any]) -> list[Any]:
        match operation.name:
            case "parameter":
                type = TensorType(operation.declared.dtype, operation.declared.shape)
                return [self.builder.weight(type, operation.attributes["name"])]
            case "data" | "feed":
                sizes = operation.declared.shape
                shape = tuple(self.builder.symbol().dim if size < 0 else size for size in sizes)
                type = TensorType(operation.declared.dtype, shape)
                return [self.builder.input(type, str(operation.attributes["name"]))]
            case "fetch":
                self._fetched[operation.attributes["col"]] = operands[0]
                return operands
        changed = self._changed_cells(operation)
        results = (self._branch if operation.name == "if" else self._loop)(operation, operands, changed)
        self._cells.update(zip(changed, results[len(operation.outputs) :]))
        return list(results)

    # Control flow. The cells that its blocks write are results too, after those that Paddle lists.

    def _changed_cells(self, operation: Operation) -> list[int]:
        nested = [op for block in operation.blocks for op in block.walk()]
        cells = {self._cell(target) for op in nested for target in _writes(op).values()}
        return sorted(cell for cell in cells if cell in self._cells)

    def _nested(self, region: Region, cells: dict[int, Value], changed: list[int]) -> list[Value]:
        outer = self._cells, self.builder.location
        self._cells = self._cells.new_child(cells)
        results = [*self._run(region), *(self._cells[cell] for cell in changed)]
        self._cells, self.builder.location = outer
        return results

    def _test(self, value: Value) -> Value:
        return self.emit(ops.Cast(BOOL), self.emit(ops.Reshape(()), value))

    def _branch(self, operation: Operation, operands: list[Value], changed: list[int]) -> tuple[Value, ...]:
        then, otherwise = Block(), Block()
        for region, block in zip(operation.blocks, (then, otherwise), strict=True):
            with self.builder.inside(block):
                block.results = self._nested(region, {}, changed)
        return self.builder.cond(self._test(operands[0]), then, otherwise)

    def _loop(self, operation: Operation, operands: list[Value], changed: list[int]) -> tuple[Value, ...]:
        (region,) = operation.blocks

        def trip(*carried: Value) -> list[Value]:
            cells = dict(zip([*region.arguments, *changed], carried, strict=True))
            test, *following = self._nested(region, cells, changed)
            return [self._test(test), *following]

        first = [*operands[1:], *(self._cells[cell] for cell in changed)]
        return loop(self.builder, self._test(operands[0]), first, trip)
