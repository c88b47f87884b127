"""The machine that code is generated for: vector width, registers, caches and threads."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from llvmlite import binding

_DEFAULT_CACHE_BYTES = {1: 32 << 10, 2: 512 << 10}


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: frozenset[str]
    l1_bytes: int = _DEFAULT_CACHE_BYTES[1]
    l2_bytes: int = _DEFAULT_CACHE_BYTES[2]
    threads: int = 1

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def vector_bytes(self) -> int:
        return 64 if "avx512bw" in self.features else 32 if "avx2" in self.features else 16

    @property
    def registers(self) -> int:
        """How many vector registers there are."""
        return 16 if self.is_x86 and self.vector_bytes < 64 else 32

    @property
    def converts_halves(self) -> bool:
        """Whether there are instructions between float16 and float32."""
        return not self.features.isdisjoint(("f16c", "neon"))

    @property
    def has_masks(self) -> bool:
        """Whether a masked load or store is as cheap as a whole one."""
        return self.vector_bytes == 64


# Oldest first. Each level has the features of those before it.
_X86_LEVELS = {
    "x86-64": "sse2",
    "x86-64-v3": "sse3 ssse3 sse4.1 sse4.2 popcnt avx avx2 fma f16c bmi bmi2 lzcnt movbe",
    "x86-64-v4": "avx512f avx512bw avx512cd avx512dq avx512vl",
}


def standard_targets() -> dict[str, Target]:
    """One target for each family of vector instructions, by name."""
    targets = {"neon": Target("aarch64-unknown-linux-gnu", "generic", frozenset({"neon"}))}
    features: frozenset[str] = frozenset()
    for cpu, added in _X86_LEVELS.items():
        features |= set(added.split())
        targets[cpu] = Target("x86_64-unknown-linux-gnu", cpu, features)
    return targets


def runnable_targets() -> list[Target]:
    """The host, then each narrower vector width that it can also run."""
    host = host_target()
    return [host] + [
        replace(host, cpu=target.cpu, features=target.features)
        for target in standard_targets().values()
        if target.features <= host.features and target.vector_bytes < host.vector_bytes
    ]


@cache
def host_target() -> Target:
    features = frozenset(name for name, present in binding.get_host_cpu_features().items() if present)
    caches = _DEFAULT_CACHE_BYTES | _reported_cache_bytes()
    triple, cpu = binding.get_process_triple(), binding.get_host_cpu_name()
    return Target(triple, cpu, features, caches[1], caches[2], _thread_count())


def _reported_cache_bytes() -> dict[int, int]:
    """Data cache sizes by level, on the systems that publish them."""
    return {
        int((size.parent / "level").read_text()): int(size.read_text().strip().removesuffix("K")) << 10
        for size in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
        if (size.parent / "type").read_text().strip() != "Instruction"
    }


def _thread_count() -> int:
    requested = os.environ.get("GRAPHLIFT_NUM_THREADS")
    if not requested:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not requested.isdecimal() or not 1 <= int(requested) <= 1024:
        raise ValueError(f"GRAPHLIFT_NUM_THREADS must be a whole number from 1 to 1024, not {requested!r}")
    return int(requested)
