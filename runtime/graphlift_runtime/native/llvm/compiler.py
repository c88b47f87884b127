"""From the text of a module to object code, and from object code to callable addresses."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from functools import cache
from typing import TypeAlias

from llvmlite import binding

from graphlift_runtime.native.llvm.target import Target, host_target

# `library[name]` is an address. The code is unloaded when the library is dropped.
Library: TypeAlias = binding.ResourceTracker

_library_numbers = itertools.count()


def compile_object(text: str, target: Target) -> bytes:
    return _machine(target).emit_object(_optimized(text, target))


def _optimized(text: str, target: Target) -> binding.ModuleRef:
    """The builder has vectorised, hoisted and shared already, so little is left to do."""
    machine = _machine(target)
    module = binding.parse_assembly(text, binding.create_context())
    module.data_layout = str(machine.target_data)
    module.verify()
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_dead_code_elimination_pass()
    passes.run(module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()))
    return module


def load_library(code: bytes, exports: Iterable[str], imports: Mapping[str, int]) -> Library:
    """Link `code` against `imports` and the C library."""
    linker = binding.JITLibraryBuilder().add_object_img(code).add_current_process()
    for name, address in imports.items():
        linker.import_symbol(name, address)
    for name in exports:
        linker.export_symbol(name)
    return linker.link(_jit(), f"graphlift{next(_library_numbers)}")


@cache
def _machine(target: Target) -> binding.TargetMachine:
    host = host_target()
    if target.triple == host.triple:  # each of the others would take time and memory
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
    else:
        binding.initialize_all_targets()
        binding.initialize_all_asmprinters()
    # A CPU's name implies features that a virtual machine may have switched off.
    absent = set(binding.get_host_cpu_features()) - target.features if target.cpu == host.cpu else set()
    features = [f"+{name}" for name in sorted(target.features)] + [f"-{name}" for name in sorted(absent)]
    return binding.Target.from_triple(target.triple).create_target_machine(
        target.cpu, ",".join(features), opt=2, reloc="pic", codemodel="small"
    )


@cache
def _jit() -> binding.LLJIT:
    jit = binding.create_lljit_compiler(_machine(host_target()), use_jit_link=True)
    # Worker threads may still be in generated code when the interpreter exits.
    jit._owned = True
    return jit
