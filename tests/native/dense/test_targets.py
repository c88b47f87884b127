from dataclasses import replace

import pytest

from graphlift_runtime import ops
from graphlift_runtime.native.emit.entry import emit_entry
from graphlift_runtime.native.llvm import Builder, compile_object
from graphlift_runtime.native.llvm.target import runnable_targets, standard_targets
from graphlift_runtime.native.pipeline import plan_program
from tests.native.dense.harness import Model, swapped
from tests.native.dense.test_attention import attend
from tests.native.dense.test_conv import bottleneck, network

RUNNABLE_WIDTHS = {(target.is_x86, target.vector_bytes) for target in runnable_targets()}
FOREIGN = [t for t in standard_targets().values() if (t.is_x86, t.vector_bytes) not in RUNNABLE_WIDTHS]


@pytest.mark.parametrize("target", FOREIGN, ids=lambda target: target.cpu)
def test_every_kernel_compiles_where_it_cannot_run(target):
    target = replace(target, threads=4)
    model = Model()
    x = model.input(2, 21, 19)
    dots = model.emit(ops.Matmul(), model.input(2, 1, 19), swapped(model, x))
    images = network(model, model.input(1, 3, 50, 50)), bottleneck(model, model.input(1, 8, 40, 40), 20, 8, 3)
    model.finish(*images, attend(model, x, x, x)[0], dots)
    b = Builder(target)
    emit_entry(b, plan_program(model.program, target)[2], is_timed=False)
    assert compile_object(b.module.text(), target).startswith(b"\x7fELF")
