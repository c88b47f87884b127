"""Save the table of calls with PaddlePaddle, for the tests of the reader of its models.

Run it from the repository's root, with a Python that has paddlepaddle:

    python -m scripts.record_paddle_models [--all FILE]

The tests keep small models that between them show each option of every op. `--all` writes every model
that Paddle can save and run to FILE; set GRAPHLIFT_PADDLE_MODELS to it, and the tests read that instead.
"""

from __future__ import annotations

import argparse
import inspect
import json
import multiprocessing
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import paddle

from tests.api.table import SIZES, Case, all_cases
from tests.interop import paddle_model_cases
from tests.interop.paddle_model_records import Saved, write_records

OWN_TABLE = "programs"
CASES = [Case(OWN_TABLE, *entry[:3]) for entry in paddle_model_cases.case] + all_cases()


def flattened(results: Any) -> list[Any]:
    if isinstance(results, list | tuple | dict):
        items = results.values() if isinstance(results, dict) else results
        return [tensor for item in items for tensor in flattened(item)]
    return [results] if isinstance(results, paddle.Tensor | paddle.pir.Value) else []


class Caller(paddle.nn.Layer):
    """Paddle saves only the parameters of the Layer that it is given, so this holds the case's."""

    def __init__(self, case: Case) -> None:
        super().__init__()
        call = case.oracle or case.call
        if layer_of := inspect.getclosurevars(call).nonlocals.get("layer_of"):
            self.layer = layer_of(paddle)
        # The converter cannot always find the source of a lambda, and the API's table has no control flow.
        self.call = call if case.table == OWN_TABLE else paddle.jit.not_to_static(call)

    def forward(self, inputs: Any) -> list[Any]:
        # Paddle refuses an input that nothing reads.
        return flattened([self.call(paddle, *inputs), *map(paddle.numel, inputs)])


def converted(case: Case, spec: list[Any]) -> Any:
    if isinstance(case.call, paddle.nn.Layer):
        return paddle.jit.to_static(case.call, spec, full_graph=True)
    return paddle.jit.to_static(Caller(case), [spec], full_graph=True)


def save(index: int, symbolic: bool) -> Saved:
    case = CASES[index]
    sizes = dict.fromkeys(SIZES[0]) if symbolic else SIZES[0]
    spec = [
        paddle.static.InputSpec([sizes.get(size, size) for size in each.shape], each.dtype, f"x{position}")
        for position, each in enumerate(case.inputs)
    ]
    with tempfile.TemporaryDirectory() as folder:
        paddle.jit.save(converted(case, spec), f"{folder}/model")
        loaded, program = paddle.jit.load(f"{folder}/model"), Path(folder, "model.json").read_text()
        parameters = b"".join(file.read_bytes() for file in Path(folder).glob("*.pdiparams"))
    runs = []
    for sizes in case.sizes if symbolic else SIZES[:1]:
        outputs = flattened(loaded(*map(paddle.to_tensor, case.arrays(sizes))))
        runs.append((case.arrays(sizes), [output.numpy() for output in outputs]))
    return Saved(repr(case), program, parameters, runs, case.tolerance)


def saved_models() -> Iterator[Saved]:
    """Each attempt has a process of its own, since Paddle may crash."""
    for index, case in enumerate(CASES):
        for symbolic in (True, False)[not case.is_symbolic :]:
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                attempt = pool.submit(save, index, symbolic)
            if (error := attempt.exception()) is None:
                yield attempt.result()
                break
        else:
            print(f"Paddle cannot save or run {case}: {' '.join(str(error).split())[-150:]}", flush=True)


def features(model: Saved) -> set[Any]:
    """Its ops: each with the operands that it is given, and with each value of its flags and modes."""
    found: set[Any] = set()

    def note(record: dict[str, Any]) -> dict[str, Any]:
        if "I" in record:
            found.add((record["#"], tuple(operand["%"] != 0 for operand in record["I"][:5])))
            for item in record["A"]:
                if item["AT"]["#"] in ("0.a_bool", "0.a_str") and item["N"] not in ("name", "struct_name"):
                    found.add((record["#"], item["N"], item["AT"]["D"]))
        return record

    json.loads(model.program, object_hook=note)
    return found


def covering(models: list[Saved]) -> list[Saved]:
    kept = [model for model in models if model.name.startswith(OWN_TABLE)]
    unseen = {model.name: features(model).difference(*map(features, kept)) for model in models}

    def worth(model: Saved) -> float:
        return len(unseen[model.name]) / (len(model.program) + sum(x.nbytes for x in model.runs[0][1]) * 20)

    while new := unseen[(best := max(models, key=worth)).name]:
        kept.append(best)
        unseen = {name: each - new for name, each in unseen.items()}
    return sorted(kept, key=repr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--all", type=Path, metavar="FILE")
    arguments = parser.parse_args()
    models = list(saved_models())
    if arguments.all:
        arguments.all.parent.mkdir(parents=True, exist_ok=True)
        write_records(models, arguments.all)
    write_records(kept := covering(models))
    print(f"Paddle saved {len(models)} of {len(CASES)} cases; the tests keep {len(kept)}")


if __name__ == "__main__":
    main()
