"""The commands, their options and their help."""

from __future__ import annotations

import enum
import io
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.filesize import decimal

from graphlift_runtime import Predictor, __version__
from graphlift_runtime.loading import MODEL_SUFFIXES, find_model, load_model
from graphlift_runtime.optimize import optimize
from graphlift_runtime.predictor import CompiledMethod
from graphlift_runtime.storage import SUFFIX, staged

from ..jit.export import obstacles
from ..passes import convert_module
from .bench import print_timings
from .export import ONNX_SUFFIX, export_model
from .faults import Fault, describe_error, note, reporting_faults, users_code
from .narrowing import narrow
from .options import check_output, parse_arguments, parse_specs, read_arrays
from .page import render_page
from .plain import PlainModel
from .results import flattened, write_npz
from .summary import counted, print_summary
from .targets import load_target

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)


class Backend(enum.Enum):
    native = "native"
    numpy = "numpy"


TARGET_HELP = "FILE:NAME of a Layer class, a function that returns a Layer, a Layer or a plain function."
TargetText = Annotated[str, typer.Argument(metavar="TARGET", help=TARGET_HELP)]
SavedPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A .glift file, or Paddle's .json.")]
Specs = Annotated[
    list[str] | None,
    typer.Option(
        "--input",
        metavar="NAME:DTYPE[SIZES]",
        help="A parameter's type, such as 'x:float32[batch,3]'. A name or ? is any size. Repeatable.",
    ),
]
Init = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=LITERAL", help="An argument for building the Layer. Repeatable."),
]
Weights = Annotated[Path | None, typer.Option(metavar="FILE", help="A .pdparams, .safetensors or .npz file.")]
Example = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=FILE.npy", help="A real input, in place of seeded values. Repeatable."),
]


def _output(help: str) -> Any:
    return typer.Option("--output", "-o", metavar="FILE", help=help)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"graphlift {__version__}")
        raise typer.Exit


@app.callback()
def _graphlift(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Turn Python model code into a static program, and run it as native code.

    Exit status: 0 done, 1 the model or a file is at fault, 2 wrong usage.
    """


@app.command()
def convert(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A Python module.")],
    output: Annotated[Path | None, _output("Write the module here, and not to stdout.")] = None,
) -> None:
    """Rewrite a module so that its control flow can be traced.

    Branches, loops and slice writes become calls. The result imports and behaves as the original does.
    """
    if output:
        check_output(output, file, ".py")
    try:
        text = convert_module(file)
    except (SyntaxError, ValueError) as error:
        raise Fault(f"cannot read {file}: {describe_error(error)}") from error
    if output:
        _write_text(output, text)
    else:
        typer.echo(text.encode(), nl=False)


@app.command()
def export(
    target: Annotated[str, typer.Argument(metavar="TARGET", help=f"{TARGET_HELP} Or a saved model.")],
    output: Annotated[Path, _output("The .glift or .onnx file to write.")],
    specs: Specs = None,
    init: Init = None,
    weights: Weights = None,
    example: Example = None,
    compare: Annotated[bool, typer.Option(help="Compare the file with the original model.")] = True,
) -> None:
    """Save a model as one file, and check it against the original.

    \b
    graphlift export model.py:Net --input 'x:float32[batch,3]' --weights net.pdparams -o net.glift
    graphlift export net.glift --input 'x:float32[1,3]' -o fixed.glift
    """
    check_output(output, Path(target), SUFFIX, ONNX_SUFFIX)
    destination = output.absolute()  # the model's code may change the current folder
    given, arrays = parse_specs(specs), read_arrays(example, "--example")
    if Path(target).suffix in MODEL_SUFFIXES:
        if init or weights:
            raise typer.BadParameter("a saved model takes neither --init nor --weights")
        saved = load_model(target)
        model = narrow(saved, given)
        original = CompiledMethod(saved, saved.main, "numpy")
        export_model(model, destination, (lambda inputs: original(*inputs)) if compare else None, arrays)
    else:
        loaded = load_target(target, parse_arguments(init), given, weights)
        model = loaded.to_model()
        export_model(model, destination, PlainModel(loaded, model.main) if compare else None, arrays)
        if loaded.layer is not None and loaded.layer.parameters() and not weights:
            note(
                f"note: no --weights were given, so the file has the values that {loaded.name} was built with"
            )
    print(f"wrote {output} ({decimal(destination.stat().st_size)})")


@app.command()
def run(
    model: SavedPath,
    inputs: Annotated[
        list[str] | None,
        typer.Option(
            "--input", metavar="NAME=FILE.npy", help="An input: a file, a number or a list. Repeatable."
        ),
    ] = None,
    output: Annotated[Path | None, _output("Write the outputs to this .npz file.")] = None,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="A saved method other than forward.")
    ] = None,
    backend: Annotated[Backend, typer.Option(help="Native code, or the NumPy interpreter.")] = Backend.native,
) -> None:
    """Run a saved model, and print or save its outputs.

    \b
    graphlift run net.glift --input x=x.npy -o result.npz
    """
    if output:
        check_output(output, model, ".npz")
    arrays = read_arrays(inputs, "--input")
    predictor = Predictor(model, backend.value)
    if method and method not in predictor.methods:
        raise Fault(f"the model has no method `{method}`; it has {', '.join(predictor.methods)}")
    results = flattened((predictor.methods[method] if method else predictor).run(**arrays))
    if output:
        write_npz(output, results)
    for name, array in results.items():
        print(f"{name}: {array.dtype}{list(array.shape)}" + ("" if output else f"\n{array}"))
    if output:
        print(f"wrote {output}")


@app.command()
def show(
    model: SavedPath,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the graph on this page instead.")
    ] = None,
) -> None:
    """Print a saved model's inputs, outputs, weights and program."""
    if html:
        check_output(html, model, ".html", ".htm")
    loaded = load_model(model)
    for method in loaded.methods.values():
        method.program = optimize(method.program)  # less the ops that only steer gradients
    if html:
        _write_text(html, render_page(loaded, find_model(model).name))
    else:
        print_summary(loaded)


@app.command()
def check(target: TargetText, specs: Specs = None, init: Init = None, weights: Weights = None) -> None:
    """List every obstacle to exporting a model, by line."""
    loaded = load_target(target, parse_arguments(init), parse_specs(specs), weights)
    with users_code(f"{loaded.name} fails on these inputs"):
        found = obstacles(loaded.callable, loaded.input_spec)
    for obstacle in found:
        print(f"{obstacle}\n")
    if found:
        raise Fault(f"{loaded.name} has {counted(len(found), 'obstacle')} to export")
    print(f"{loaded.name} can be exported")


@app.command()
def bench(
    target: TargetText,
    specs: Specs = None,
    init: Init = None,
    weights: Weights = None,
    example: Example = None,
) -> None:
    """Time a model: eager, interpreted and native, and by source line."""
    loaded = load_target(target, parse_arguments(init), parse_specs(specs), weights)
    arrays = read_arrays(example, "--example")
    model = loaded.to_model()
    print_timings(model, PlainModel(loaded, model.main), arrays)


def _write_text(path: Path, text: str) -> None:
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")  # a file's name may not be text
    print(f"wrote {path}")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may not fit the console's encoding
    with reporting_faults():
        app(prog_name="graphlift")
