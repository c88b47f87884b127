"""`graphlift show`: a saved model's inputs, outputs, weights and Programs."""

from __future__ import annotations

from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

from graphlift_runtime.ir import ListType, Value
from graphlift_runtime.storage import Method, Model

Rows = list[tuple[str, ...]]


def type_text(value: Value) -> str:
    text = f"{value.dtype}[{', '.join('?' if dim is None else str(dim) for dim in value.shape)}]"
    return f"list of {text}" if isinstance(value.type, ListType) else text


def input_rows(method: Method) -> Rows:
    return list(zip(method.input_names, map(type_text, method.program.inputs)))


def output_rows(method: Method) -> Rows:
    return list(zip(method.output_names, map(type_text, method.program.outputs)))


def weight_rows(model: Model) -> Rows:
    return [(name, f"{w.dtype}{list(w.shape)}", decimal(w.nbytes)) for name, w in model.weights.items()]


def totals(model: Model) -> str:
    op_count = sum(1 for method in model.methods.values() for _ in method.program.body.walk())
    size = decimal(sum(array.nbytes for array in model.weights.values()))
    return f"{counted(op_count, 'op')}, {counted(len(model.weights), 'weight')} ({size})"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def print_table(title: str, rows: Rows, right: tuple[int, ...] = ()) -> None:
    """`right` lists the columns of numbers."""
    table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    for column in range(max(map(len, rows), default=0)):
        table.add_column(justify="right" if column in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 10_000  # a pipe gets whole lines
    console.print(title, style="bold")
    console.print(table if rows else "  none")


def print_summary(model: Model) -> None:
    for name, method in model.methods.items():
        print_table(f"Inputs of {name}", input_rows(method))
        print_table(f"Outputs of {name}", output_rows(method))
    print_table("Weights", weight_rows(model), right=(2,))
    for method in model.methods.values():
        print(f"\n{method.program}")
    print(f"\n{totals(model)}")
