"""Times ops and layers one at a time beside torch, and each stage of the pipeline as a model grows.

python benchmarks/sweep.py ops --peers-python PATH [-k NAME]
python benchmarks/sweep.py stages
"""

import argparse
import importlib
import json
import math
import os
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

SIDES = {"small": 16, "large": 1024}
UNARY = """abs neg sign floor ceil round trunc sqrt rsqrt exp expm1 log log1p log2 log10 sin cos tan
asin acos atan sinh cosh tanh asinh atanh erf reciprocal square isnan isfinite tril triu clone nonzero
unique""".split()
BINARY = "add subtract multiply divide pow maximum minimum remainder floor_divide atan2 matmul".split()
REDUCING = "sum mean prod amax amin argmax argmin var std logsumexp cumsum cumprod argsort".split()
ACTIVATIONS = """relu relu6 gelu silu sigmoid softplus mish elu selu leaky_relu hardswish hardsigmoid hardtanh
softsign tanhshrink normalize""".split()

# name -> one expression, or (graphlift's, torch's). x and y are matrices in (0, 1), i holds row numbers,
# image is [n, 32, h, w] and tokens is [n, t, 256].
CALLS = {
    **{name: f"m.{name}(x)" for name in UNARY},
    **{name: f"m.{name}(x, y)" for name in BINARY},
    **{f"{name} axis {axis}": f"m.{name}(x, {axis})" for name in REDUCING for axis in (0, 1)},
    **{name: f"F.{name}(x)" for name in ACTIVATIONS},
    **{
        f"{name} axis {axis}": f"F.{name}(x, {axis})"
        for name in ("softmax", "log_softmax")
        for axis in (0, 1)
    },
    "compare": "x < y",
    "where": "m.where(x < y, x, y)",
    "clip": "m.clip(x, 0.2, 0.8)",
    "cast": ("x.astype('int64')", "x.long()"),
    "transpose": "x.T + y",
    "concat": "m.concat([x, y], 1)",
    "stack": "m.stack([x, y], 2)",
    "tile": "m.tile(x, [2, 2])",
    "flip": "m.flip(x, [1])",
    "roll": "m.roll(x, 3, 1)",
    "strided slice": "x[::2, ::2] * 2",
    "gather rows": "x[i]",
    "gather columns": "x[:, i]",
    "mask": "x[x < y]",
    "scatter add": ("m.index_add(x, i, 0, y)", "m.index_add(x, 0, i, y)"),
    "repeat_interleave": "m.repeat_interleave(x, 2, 1)",
    "sort": ("m.sort(x, 1)", "m.sort(x, 1)[0]"),
    "topk": "m.topk(x, 5)[0]",
    "median": ("m.median(x, 1)", "m.median(x, 1)[0]"),
    "searchsorted": "m.searchsorted(m.cumsum(x[0], 0), y * 10)",
    "einsum": "m.einsum('ij,kj->ik', x, y)",
    "cdist": "m.cdist(x[:, :16], y[:, :16])",
    "rfft": "m.fft.rfft(x)",
    "rand": "m.rand(x.shape)",
    "randn": "m.randn(x.shape)",
    "dropout": "F.dropout(x, 0.5)",
    "one_hot": "F.one_hot(i, x.shape[0])",
    "cross_entropy": "F.cross_entropy(x, i)",
    "mse_loss": "F.mse_loss(x, y)",
    "binary_cross_entropy": "F.binary_cross_entropy(x, y)",
    "pad": "F.pad(image, [1, 1, 1, 1])",
    "pad reflect": "F.pad(image, [1, 1, 1, 1], 'reflect')",
    "max_pool2d": "F.max_pool2d(image, 3, 2)",
    "avg_pool2d": "F.avg_pool2d(image, 2)",
    "adaptive_avg_pool2d": "F.adaptive_avg_pool2d(image, 3)",
    "nearest": "F.interpolate(image, scale_factor=2)",
    "bilinear": "F.interpolate(image, scale_factor=2, mode='bilinear')",
    "grid_sample": "F.grid_sample(image, m.stack([image[:, 0], image[:, 1]], 3), align_corners=True)",
    "pixel_shuffle": "F.pixel_shuffle(image, 2)",
    "unfold": "F.unfold(image, 3)",
}
# name -> (graphlift's layer, torch's, its input)
LAYERS = {
    "Linear": ("Linear(256, 256)", "Linear(256, 256)", "tokens"),
    "Embedding": ("Embedding(1024, 256)", "Embedding(1024, 256)", "i"),
    "LayerNorm": ("LayerNorm(256)", "LayerNorm(256)", "tokens"),
    "BatchNorm2D": ("BatchNorm2D(32)", "BatchNorm2d(32)", "image"),
    "GroupNorm": ("GroupNorm(4, 32)", "GroupNorm(4, 32)", "image"),
    "InstanceNorm2D": ("InstanceNorm2D(32)", "InstanceNorm2d(32, affine=True)", "image"),
    "Conv2D": ("Conv2D(32, 32, 3)", "Conv2d(32, 32, 3)", "image"),
    "Conv2D depthwise": ("Conv2D(32, 32, 3, groups=32)", "Conv2d(32, 32, 3, groups=32)", "image"),
    "Conv2DTranspose": ("Conv2DTranspose(32, 32, 4, 2)", "ConvTranspose2d(32, 32, 4, 2)", "image"),
    "LSTM": ("LSTM(256, 256)", "LSTM(256, 256, batch_first=True)", "tokens"),
    "GRU": ("GRU(256, 256)", "GRU(256, 256, batch_first=True)", "tokens"),
    "TransformerEncoderLayer": (
        "TransformerEncoderLayer(256, 4, 512)",
        "TransformerEncoderLayer(256, 4, 512, batch_first=True)",
        "tokens",
    ),
}


def best_time(function, budget=0.03):
    function()
    best, end = math.inf, time.perf_counter() + budget
    while best == math.inf or time.perf_counter() < end:
        start = time.perf_counter()
        function()
        best = min(best, time.perf_counter() - start)
    return best


def op_times(package, pattern):
    """{name: {size: [eager seconds, converted seconds]}}; torch has the first alone."""
    m, is_torch = importlib.import_module(package), package == "torch"
    rng, times = np.random.default_rng(0), {}
    for size, n in SIDES.items():
        side = max(n // 16, 8)
        shapes = dict(
            x=(n, n), y=(n, n), image=(1 + n // 256, 32, side, side), tokens=(1 + n // 128, side, 256)
        )
        arrays = {name: rng.uniform(0.01, 0.99, shape).astype("float32") for name, shape in shapes.items()}
        arrays["i"] = rng.integers(0, n, n)
        tensors = {name: (m.tensor if is_torch else m.to_tensor)(array) for name, array in arrays.items()}
        for name in [name for name in (*CALLS, *LAYERS) if pattern in name]:
            if name in LAYERS:
                function, given = eval(LAYERS[name][is_torch], vars(m.nn)).eval(), [tensors[LAYERS[name][2]]]
            else:
                text = CALLS[name] if isinstance(CALLS[name], str) else CALLS[name][is_torch]
                used = [key for key in tensors if key in compile(text, "", "eval").co_names]
                function = eval(f"lambda {', '.join(used)}: {text}", {"m": m, "F": m.nn.functional})
                given = [tensors[key] for key in used]
            with m.no_grad():
                found = [best_time(lambda: function(*given))]  # noqa: B023
                if not is_torch:
                    function = m.jit.to_static(function, full_graph=True)
                    found.append(best_time(lambda: function(*given)))  # noqa: B023
            times.setdefault(name, {})[size] = found
    return times


def compare_ops(peers_python, pattern):
    command = [peers_python, __file__, "torch", "-k", pattern]
    theirs = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    ours = op_times("graphlift", pattern)
    ratios = {
        name: [seconds / theirs[name][size][0] for size in SIDES for seconds in ours[name][size]]
        for name in ours
    }
    print(f"{'time / torch eager':26} small eager  converted  large eager  converted")
    for name in sorted(ratios, key=lambda name: -ratios[name][-1]):
        print(f"{name:26}" + "".join(f"{ratio:12.2f}" for ratio in ratios[name]))
    print(
        f"{'geometric mean':26}"
        + "".join(f"{v:12.2f}" for v in np.exp(np.log(list(ratios.values())).mean(0)))
    )


def model_source(depth, width):
    steps = "".join(
        f"        x = gl.tanh(self.layers[{n}](x))\n        if x.sum() > {n}:\n            x = x * 0.5\n"
        for n in range(depth)
    )
    return (
        "import graphlift as gl\n\nclass Net(gl.nn.Layer):\n"
        "    def __init__(self):\n        super().__init__()\n"
        f"        self.layers = gl.nn.LayerList([gl.nn.Linear({width}, {width}) for _ in range({depth})])\n\n"
        f"    def forward(self, x):\n{steps}        return x\n"
    )


def stage_times(depth, width, folder):
    from graphlift import jit, passes, static
    from graphlift.jit.save import to_model
    from graphlift_runtime import storage
    from graphlift_runtime.backends import compile_program

    source, saved = folder / f"net_{depth}_{width}.py", folder / f"net_{depth}_{width}.glift"
    source.write_text(model_source(depth, width))
    net, times = runpy.run_path(str(source))["Net"](), {}

    def timed(stage, function):
        start = time.perf_counter()
        result = function()
        times[stage] = time.perf_counter() - start
        return result

    timed("convert", lambda: passes.convert(type(net).forward.__code__))
    model = timed("trace", lambda: to_model(net, [static.InputSpec([None, width])]))
    program = model.main.program
    executable = timed("compile", lambda: compile_program(program))
    timed("bind", lambda: executable.bind([model.weights[weight.name] for weight in program.weights]))
    timed("save", lambda: storage.write_model(model, saved))
    timed("load", lambda: jit.load(saved))
    return times


def compare_stages():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["GRAPHLIFT_CACHE_DIR"] = folder
        stage_times(2, 8, Path(folder))  # pays for the imports
        cases = {"usual": (24, 256), "10x depth": (240, 256), "10x weights": (24, 810)}
        found = {name: stage_times(*case, Path(folder)) for name, case in cases.items()}
    print(f"{'seconds':10}" + "".join(f"{name:>14}" for name in found))
    for stage in found["usual"]:
        print(f"{stage:10}" + "".join(f"{times[stage]:14.3f}" for times in found.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "what", choices=["ops", "stages", "torch"], help="`torch` is what `ops` runs for the peer"
    )
    parser.add_argument("--peers-python", default=os.environ.get("PEERS_PYTHON", sys.executable))
    parser.add_argument("-k", default="", help="only the ops whose name holds this")
    options = parser.parse_args()
    if options.what == "torch":
        print(json.dumps(op_times("torch", options.k)))
    elif options.what == "ops":
        compare_ops(options.peers_python, options.k)
    else:
        compare_stages()
