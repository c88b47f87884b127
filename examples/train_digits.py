"""Train a network that thinks for as long as it needs, export it, and predict from the saved file.

The network refines its reading of a digit in a loop, until it is sure of every image in the batch. The
data is the UCI Optical Recognition of Handwritten Digits set (E. Alpaydin and C. Kaynak), which ships
with scikit-learn.

    pip install "graphlift[examples]"
    python examples/train_digits.py
"""

from __future__ import annotations

import argparse
from typing import Any

import numpy as np
from rich.progress import Progress, TextColumn
from sklearn.datasets import load_digits

import graphlift as gl
import graphlift.nn.functional as F
from graphlift import io, jit, nn
from graphlift.static import InputSpec
from graphlift_runtime import Predictor

MOST_ROUNDS, SURE_ENOUGH = 8, 0.95


class Ponderer(nn.Layer):
    def __init__(self, width: int = 96) -> None:
        super().__init__()
        self.see = nn.Sequential(nn.Linear(64, width), nn.ReLU(), nn.Dropout(0.2))
        self.think = nn.GRUCell(width, width)
        self.decide = nn.Linear(width, 10)

    def forward(self, images: gl.Tensor) -> dict[str, Any]:
        seen = self.see(images)
        state = gl.zeros_like(seen)
        rounds = gl.zeros([images.shape[0]], "int64")
        unsure = rounds == 0
        while unsure.any():
            state = gl.where(unsure.unsqueeze(1), self.think(seen, state)[0], state)
            rounds = rounds + unsure.astype("int64")
            unsure = (F.softmax(self.decide(state)).max(1) < SURE_ENOUGH) & (rounds < MOST_ROUNDS)
        return {"logits": self.decide(state), "rounds": rounds}


def train(model: nn.Layer, images: np.ndarray, labels: np.ndarray, epochs: int) -> None:
    loader = io.DataLoader(io.TensorDataset([images, labels]), batch_size=64, shuffle=True, drop_last=True)
    rate = gl.optimizer.lr.CosineAnnealingDecay(0.01, epochs * len(loader))
    optimizer = gl.optimizer.AdamW(
        rate, parameters=model.parameters(), grad_clip=nn.ClipGradByGlobalNorm(1.0)
    )

    @jit.to_static(full_graph=True)  # forward, backward and the update become one native call
    def step(images: gl.Tensor, labels: gl.Tensor) -> gl.Tensor:
        loss = F.cross_entropy(model(images)["logits"], labels)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        return loss

    with Progress(*Progress.get_default_columns(), TextColumn("loss {task.fields[loss]:.3f}")) as progress:
        task = progress.add_task("training", total=epochs * len(loader), loss=float("nan"))
        for _ in range(epochs):
            for batch in loader:
                progress.update(task, advance=1, loss=float(step(*batch)))
                rate.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--epochs", type=int, default=40)
    parser.add_argument("--output", default="out/digits", help="where to save, without the .glift")
    args = parser.parse_args()

    pixels, labels = load_digits(return_X_y=True)
    images = (pixels / 16).astype("float32")
    held_out, seen = np.split(np.random.default_rng(0).permutation(len(labels)), [360])
    gl.seed(0)
    model = Ponderer()
    train(model, images[seen], labels[seen], args.epochs)

    model.eval()
    jit.save(model, args.output, input_spec=[InputSpec(["batch", 64], "float32")])
    found = Predictor(f"{args.output}.glift")(images=images[held_out])
    accuracy = np.mean(found["logits"].argmax(1) == labels[held_out])
    print(f"{args.output}.glift reads {accuracy:.1%} of {len(held_out)} unseen digits correctly")
    print("images by rounds of thought:", dict(enumerate(np.bincount(found["rounds"])[1:].tolist(), start=1)))


if __name__ == "__main__":
    main()
