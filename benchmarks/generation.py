"""DistilGPT2's greedy tokens and speed: the exported generation loop against `transformers`.

    python benchmarks/generation.py --peers-python PATH

The peers' environment needs `transformers`, and this one the `examples` extra. The two take turns.
"""

import argparse
import json
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPOSITORY, TOKENS = "distilbert/distilgpt2", 32
PROMPTS = [
    "The lighthouse keeper opened the door and",
    "In 1969, the first people to walk on the Moon",
    "A compiler is a program that",
    "To bake a loaf of bread, you will need flour, water,",
    "She had never seen the city at night, so when the train finally stopped",
]


def timed(generate, prompts):
    generate(prompts[0])
    start = time.perf_counter()
    tokens = [generate(prompt) for prompt in prompts]
    return {"tokens": tokens, "speed": sum(map(len, tokens)) / (time.perf_counter() - start)}


def with_transformers(prompts):
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(REPOSITORY).eval()

    @torch.inference_mode()
    def generate(prompt):
        ids = torch.tensor([prompt])
        done = model.generate(
            ids, attention_mask=torch.ones_like(ids), max_new_tokens=TOKENS, do_sample=False
        )
        return done[0, len(prompt) :].tolist()

    return timed(generate, prompts)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers-python", default=os.environ.get("PEERS_PYTHON", sys.executable))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--as-peer", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_peer:
        return print(json.dumps(with_transformers(json.loads(options.as_peer))))

    from graphlift import jit
    from graphlift_runtime import Predictor

    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "gpt2.py"))
    prompts = [encoded.ids for encoded in example["load_tokenizer"]().encode_batch(PROMPTS)]
    peer = [options.peers_python, __file__, "--as-peer", json.dumps(prompts)]
    ratios, mismatches = [], 0
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        jit.save(example["pretrained"](), f"{folder}/gpt2", example["INPUT_SPEC"])
        predictor = Predictor(f"{folder}/gpt2")
        for _ in range(options.rounds):
            ours = timed(lambda prompt: predictor([prompt], TOKENS)[0].tolist(), prompts)
            theirs = json.loads(subprocess.run(peer, capture_output=True, check=True).stdout)
            same = sum(a == b for a, b in zip(ours["tokens"], theirs["tokens"]))
            mismatches += len(prompts) - same
            ratios.append(ours["speed"] / theirs["speed"])
            speeds = f"graphlift {ours['speed']:.1f}, transformers {theirs['speed']:.1f}"
            print(f"the same {TOKENS} tokens on {same} of {len(prompts)} prompts; tokens a second: {speeds}")
    print(f"median speed ratio: {statistics.median(ratios):.2f}x")
    return mismatches > 0


if __name__ == "__main__":
    sys.exit(main())
