"""A small greedy decoder, with a loop, a branch and a slice write that all depend on tensors.

graphlift export examples/decoder.py:Decoder --input 'features:float32[batch,4]' -o out/decoder.glift
graphlift run out/decoder.glift --input 'features=[[1, 2, 3, 4], [0.5, -1, 0, 2]]'
"""

import graphlift as gl
from graphlift import Tensor, nn

END = 0


class Decoder(nn.Layer):
    def __init__(self, hidden: int = 32, vocabulary: int = 10, max_length: int = 12) -> None:
        super().__init__()
        gl.seed(0)  # untrained, but the same on every run
        self.max_length = max_length
        self.encode = nn.Linear(4, hidden)
        self.embed = nn.Embedding(vocabulary, hidden)
        self.recur = nn.Linear(hidden, hidden)
        self.classify = nn.Linear(hidden, vocabulary)

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        peak = features.abs().max()
        if peak > 1:
            features = features / peak

        batch = features.shape[0]
        state = gl.tanh(self.encode(features))
        tokens = gl.full([batch, self.max_length], END, "int64")
        finished = gl.zeros([batch], "bool")
        step = 0
        while step < self.max_length and not finished.all():
            token = gl.where(finished, END, self.classify(state).argmax(-1))
            tokens[:, step] = token
            finished = token == END
            state = gl.tanh(self.recur(state) + self.embed(token))
            step += 1
        return {"tokens": tokens[:, :step], "lengths": (tokens != END).sum(-1)}
