"""Batch inference on Ray Data, with one Predictor in each actor.

    graphlift export examples/decoder.py:Decoder --input 'features:float32[batch,4]' -o out/decoder.glift
    python examples/ray_batch_inference.py out/decoder.glift

It starts Ray on this machine. On a cluster, pass `--address auto` and a path that every node can read.
"""

import argparse
from pathlib import Path

import numpy as np
import ray

from graphlift_runtime import Predictor


class Score:
    """Ray builds this once in each actor, so the model is loaded once and then serves many batches."""

    def __init__(self, path: str) -> None:
        self.predictor = Predictor(path)

    def __call__(self, batch: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        outputs = self.predictor(features=batch["features"])
        return {"id": batch["id"], "length": outputs["lengths"]}


def main() -> None:
    parser = argparse.ArgumentParser(description="Run the saved decoder over many rows with Ray Data.")
    parser.add_argument("model", type=Path)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--actors", type=int, default=2)
    parser.add_argument("--address", default="local", help="the Ray cluster to use")
    options = parser.parse_args()

    # Each actor is given one CPU, so its Predictor should start no threads.
    ray.init(
        options.address, include_dashboard=False, runtime_env={"env_vars": {"GRAPHLIFT_NUM_THREADS": "1"}}
    )
    features = np.random.default_rng(0).uniform(-1, 1, (options.rows, 4)).astype("float32")
    rows = ray.data.from_items([{"id": index, "features": row} for index, row in enumerate(features)])
    scored = rows.map_batches(
        Score,
        fn_constructor_args=[str(options.model.absolute())],
        batch_size=256,
        compute=ray.data.ActorPoolStrategy(size=options.actors),
    )
    lengths = [row["length"] for row in scored.iter_rows()]
    print(f"decoded {len(lengths)} rows into {sum(lengths)} tokens")


if __name__ == "__main__":
    main()
