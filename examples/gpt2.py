"""DistilGPT2 with a key-value cache, exported with its whole generation loop as one program.

    python examples/gpt2.py "The lighthouse keeper opened the door and"

The weights (350 MB, Apache-2.0, by Hugging Face) are downloaded on first use.
"""

import argparse
import re
import time

from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import CompiledTokenizer, Tokenizer

import graphlift as gl
import graphlift.nn.functional as F
from graphlift import Tensor, jit, nn
from graphlift.static import InputSpec
from graphlift_runtime import Predictor

REPOSITORY = "distilbert/distilgpt2"
END_OF_TEXT = 50256
INPUT_SPEC = [InputSpec(["batch", "length"], "int64"), InputSpec([], "int64")]


class Attention(nn.Layer):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.depth = heads, width // heads
        self.c_attn = nn.Linear(width, 3 * width)
        self.c_proj = nn.Linear(width, width)

    def forward(self, x: Tensor, cache: tuple[Tensor, Tensor], start: int) -> Tensor:
        batch, length, width = x.shape
        keys, values = cache
        end = start + length
        parts = self.c_attn(x).reshape([batch, length, 3, self.heads, self.depth])
        query, keys[:, :, start:end], values[:, :, start:end] = parts.transpose([2, 0, 3, 1, 4])

        scores = gl.matmul(query, keys[:, :, :end], transpose_y=True) * self.depth**-0.5
        if length > 1:
            is_future = gl.arange(end) > gl.arange(start, end).unsqueeze(-1)
            scores = scores.masked_fill(is_future, -gl.inf)
        mixed = F.softmax(scores) @ values[:, :, :end]
        return self.c_proj(mixed.transpose([0, 2, 1, 3]).reshape([batch, length, width]))


class Block(nn.Layer):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.ln_1, self.ln_2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attn = Attention(width, heads)
        self.mlp = nn.Sequential(
            ("c_fc", nn.Linear(width, 4 * width)),
            ("gelu", nn.GELU(approximate=True)),
            ("c_proj", nn.Linear(4 * width, width)),
        )

    def forward(self, x: Tensor, cache: tuple[Tensor, Tensor], start: int) -> Tensor:
        x = x + self.attn(self.ln_1(x), cache, start)
        return x + self.mlp(self.ln_2(x))


class GPT2(nn.Layer):
    def __init__(
        self, layers: int = 6, width: int = 768, heads: int = 12, vocabulary: int = 50257, context: int = 1024
    ) -> None:
        super().__init__()
        self.heads, self.depth = heads, width // heads
        self.wte, self.wpe = nn.Embedding(vocabulary, width), nn.Embedding(context, width)
        self.h = nn.LayerList([Block(width, heads) for _ in range(layers)])
        self.ln_f = nn.LayerNorm(width)

    def next_token(self, tokens: Tensor, caches: list[tuple[Tensor, Tensor]], start: int) -> Tensor:
        """The likeliest token after `tokens`, which stand at `start` and go into the caches."""
        x = self.wte(tokens) + self.wpe(start + gl.arange(tokens.shape[1]))
        for block, cache in zip(self.h, caches):
            x = block(x, cache, start)
        return gl.matmul(self.ln_f(x[:, -1]), self.wte.weight, transpose_y=True).argmax(-1)

    def forward(self, prompt: Tensor, limit: Tensor) -> Tensor:
        """Continue each prompt greedily, by `limit` tokens or until all have ended."""
        batch, length = prompt.shape
        count = int(limit)
        shape = [batch, self.heads, length + count, self.depth]
        caches = [(gl.zeros(shape), gl.zeros(shape)) for _ in self.h]
        generated = gl.full([batch, count], END_OF_TEXT, "int64")

        token = self.next_token(prompt, caches, 0)
        for step in range(count):
            generated[:, step] = token
            has_ended = token == END_OF_TEXT
            if step == count - 1 or has_ended.all():
                break
            token = gl.where(has_ended, token, self.next_token(token.unsqueeze(1), caches, length + step))
        return generated


def pretrained() -> GPT2:
    model = GPT2()
    saved = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    is_mask = re.compile(r".*\.attn\.(masked_)?bias").fullmatch
    model.load_state_dict(
        {key.removeprefix("transformer."): w for key, w in saved.items() if not is_mask(key)}
    )
    return model


def load_tokenizer() -> CompiledTokenizer:
    return Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Export DistilGPT2, and continue a text with the saved file."
    )
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=32, help="how many tokens to add at most")
    parser.add_argument("--output", default="out/distilgpt2.glift", help="where to save the model")
    options = parser.parse_args()

    jit.save(pretrained(), options.output, INPUT_SPEC)
    generate, tokenizer = Predictor(options.output), load_tokenizer()
    start = time.perf_counter()
    (tokens,) = generate([tokenizer.encode(options.prompt).ids or [END_OF_TEXT]], options.tokens)
    seconds = time.perf_counter() - start
    print(options.prompt + tokenizer.decode(tokens))
    print(f"[{(tokens != END_OF_TEXT).sum() / seconds:.0f} tokens per second]")


if __name__ == "__main__":
    main()
