"""How each runner deploys a workload.

A runner is a generator of variants, `(label, build)`. `build()` returns a Deployment. The worker
checks and times each variant before it asks for the next one, and keeps the fastest.
"""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

THREADS = 2


def as_tuple(outputs):
    return tuple(outputs) if isinstance(outputs, (tuple, list)) else (outputs,)


def to_numpy(outputs):
    return [np.asarray(o.numpy() if hasattr(o, "numpy") else o) for o in as_tuple(outputs)]


@dataclass
class Deployment:
    call: Callable
    feed: Callable
    fetch: Callable = to_numpy
    reuses_outputs: bool = False


def paddle_feed(arrays):
    import paddle

    return [paddle.to_tensor(a) for a in arrays]


def paddle_api(case, **to_static):
    import paddle

    model = case.build("paddle_model")
    if to_static:
        model = paddle.jit.to_static(model, **to_static)
    return Deployment(model, paddle_feed)


def graphlift(case, **to_static):
    import paddle

    with paddle.no_grad():
        yield "default", partial(paddle_api, case, **to_static)


def graphlift_predictor(case):
    path = f"{case.path}.glift"

    def export():
        import_graphlift()
        import paddle

        spec = [paddle.static.InputSpec(a.shape, a.dtype.name) for a in case.inputs[0]]
        paddle.jit.save(case.build("paddle_model"), path, spec)

    def build():
        from graphlift_runtime import Predictor

        if not os.path.exists(path):
            export()
        return Deployment(Predictor(path), list)

    yield "default", build


def paddle_native(case, **to_static):
    import paddle

    with paddle.no_grad():
        for onednn, threads in ((False, THREADS), (False, 1), (True, THREADS)):
            if onednn and case.module.GROUP == "control":
                continue
            paddle.set_flags({"FLAGS_use_onednn": onednn})
            paddle.base.core.set_num_threads(threads)
            yield f"threads={threads}" + ",onednn" * onednn, partial(paddle_api, case, **to_static)


def paddle_inference(case):
    import paddle
    from paddle import inference

    @cache
    def save():
        prefix = os.path.join(tempfile.mkdtemp(), "model")
        spec = [paddle.static.InputSpec(a.shape, a.dtype.name) for a in case.inputs[0]]
        model = paddle.jit.to_static(case.build("paddle_model"), input_spec=spec, full_graph=True)
        paddle.jit.save(model, prefix)
        return prefix

    def build(onednn, threads):
        prefix = save()
        weights = prefix + ".pdiparams"
        config = inference.Config(prefix + ".json", weights if os.path.exists(weights) else "")
        config.disable_gpu()
        config.disable_glog_info()
        config.set_cpu_math_library_num_threads(threads)
        config.enable_onednn() if onednn else config.disable_onednn()
        predictor = inference.create_predictor(config)
        return Deployment(predictor.run, lambda arrays: [paddle_feed(arrays)], reuses_outputs=True)

    for onednn, threads in ((False, THREADS), (False, 1), (True, THREADS), (True, 1)):
        yield f"threads={threads}" + ",onednn" * onednn, partial(build, onednn, threads)


def torch_feed(arrays):
    import torch

    return [torch.tensor(a) for a in arrays]


def has_convolutions(case):
    return any(w.ndim == 4 for w in case.weights.values())


def torch_twin(case, channels_last=False):
    import torch

    model = case.build("torch_model")
    return model.to(memory_format=torch.channels_last) if channels_last else model


def torch_threads(label, build):
    import torch

    build = cache(build)
    for threads in (THREADS, 1):
        torch.set_num_threads(threads)
        with torch.inference_mode():
            yield f"{label},threads={threads}", build


def torch_eager(case):
    yield from torch_threads("plain", lambda: Deployment(torch_twin(case), torch_feed))
    if has_convolutions(case):
        yield from torch_threads("channels_last", lambda: Deployment(torch_twin(case, True), torch_feed))


def torch_script(case):
    import torch

    def build(optimise, channels_last=False):
        with torch.inference_mode(False):
            model = optimise(torch.jit.script(torch_twin(case, channels_last)))
        return Deployment(model.forward, torch_feed)

    yield from torch_threads("freeze", partial(build, torch.jit.freeze))
    if has_convolutions(case):
        yield from torch_threads("channels_last", partial(build, torch.jit.freeze, True))
    if case.module.GROUP in ("dense", "models"):
        yield from torch_threads("optimize_for_inference", partial(build, torch.jit.optimize_for_inference))


def torch_compile(case):
    import torch

    def build():
        model = torch_twin(case)
        # Dynamo cannot capture a data-dependent Python loop, so the loop bodies are compiled instead.
        bodies = [name for name in vars(type(model)) if name.startswith("step")]
        for name in bodies:
            setattr(model, name, torch.compile(getattr(model, name)))
        return Deployment(model if bodies else torch.compile(model, dynamic=False), torch_feed)

    torch.compiler.reset()
    torch.set_num_threads(THREADS)
    with torch.no_grad():
        yield "freezing", build


def jax_jit(case):
    import jax

    def fetch(outputs):
        arrays = to_numpy(outputs)
        return list(case.module.jax_trim(*arrays)) if hasattr(case.module, "jax_trim") else arrays

    def build(**options):
        model = case.build("jax_model")
        compiled = jax.jit(lambda *args: as_tuple(model(*args)), compiler_options=options)

        def call(*args):
            outputs = compiled(*args)
            outputs[0].block_until_ready()
            return outputs

        return Deployment(
            call, lambda arrays: jax.block_until_ready([jax.device_put(a) for a in arrays]), fetch
        )

    wide = {"xla_cpu_prefer_vector_width": 512}
    yield "default", build
    yield "wide", partial(build, **wide)
    yield "wide,no-library", partial(build, **wide, xla_cpu_experimental_ynn_fusion_type="")


def onnxruntime(case):
    import onnxruntime as ort

    path = f"{case.path}.onnx"

    def export():
        import torch

        model = case.build("export_model" if hasattr(case.module, "export_model") else "torch_model")
        if case.module.GROUP == "control":
            model = torch.jit.script(model)
        torch.onnx.export(model, tuple(torch_feed(case.inputs[0])), path, dynamo=False, opset_version=20)

    def build(threads):
        if not os.path.exists(path):
            export()
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        model = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        names = [i.name for i in model.get_inputs()]
        outputs = [o.name for o in model.get_outputs()]
        return Deployment(model.run, lambda arrays: [outputs, dict(zip(names, arrays))])

    for threads in (THREADS, 1):
        yield f"threads={threads}", partial(build, threads)


def import_graphlift():
    import graphlift

    graphlift.install_as_paddle()


def import_paddle():
    import paddle

    paddle.set_flags({"FLAGS_enable_pir_in_executor_trace_run": True})


def import_torch():
    import torch  # noqa: F401


def import_inductor():
    import torch._inductor.config

    torch._inductor.config.freezing = True


def import_jax():
    import jax

    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    jax.devices()


def import_onnxruntime():
    import onnxruntime  # noqa: F401
    import torch.onnx  # noqa: F401


RUNNERS = {
    "graphlift": (import_graphlift, partial(graphlift, full_graph=True)),
    "graphlift-numpy": (import_graphlift, partial(graphlift, full_graph=True, backend="numpy")),
    "graphlift-predictor": (import_graphlift, graphlift_predictor),
    "graphlift-eager": (import_graphlift, graphlift),
    "paddle-eager": (import_paddle, paddle_native),
    "paddle-static": (import_paddle, partial(paddle_native, full_graph=True)),
    "paddle-inference": (import_paddle, paddle_inference),
    "torch-eager": (import_torch, torch_eager),
    "torch-script": (import_torch, torch_script),
    "torch-compile": (import_inductor, torch_compile),
    "jax-jit": (import_jax, jax_jit),
    "onnxruntime": (import_onnxruntime, onnxruntime),
}

# Once timed, these run from an exported file, so their memory is measured without the exporter.
SERVED_FROM_FILE = ("graphlift-predictor", "onnxruntime")

# Variants that only an environment variable can select get a second process: (label, group, environment).
SECOND_PASS = {
    "jax-jit": (
        "whole-loop",
        "control",
        {"XLA_FLAGS": f"--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold={1 << 30}"},
    ),
}
