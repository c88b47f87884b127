"""Compare converted code with plain Python on random programs.

python -m tests.fuzz.converter COUNT [FIRST_SEED] [--all | --mode MODE] [--shrink] [--refusals]
"""

import argparse
import collections
import sys
import warnings

from tests.fuzz.converter_modes import MODES, judge
from tests.fuzz.converter_programs import program
from tests.fuzz.converter_shrinking import shrink

# Every program goes through the interpreter, and one in this many through each other mode.
SHARE = 12


def modes_of(seed, share=SHARE):
    return [mode for n, mode in enumerate(MODES) if not n or seed % share == n % share]


def findings(seeds, modes_of=modes_of):
    """`(seed, mode, verdict)` for each program and each of its modes."""
    for seed in seeds:
        source = program(seed)
        for mode in modes_of(seed):
            yield seed, mode, judge(source, seed, mode)


def shrunk(seed, mode, verdict):
    return shrink(program(seed), lambda source: judge(source, seed, mode).kind == verdict.kind)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("count", type=int)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    parser.add_argument("--all", action="store_true", help="run every program in every mode")
    parser.add_argument("--mode", choices=MODES, help="run every program in this mode alone")
    parser.add_argument("--shrink", action="store_true", help="print each listed program, made small")
    parser.add_argument("--refusals", action="store_true", help="list refused programs as well as faults")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds = range(options.first_seed, options.first_seed + options.count)
    chosen = [options.mode] if options.mode else list(MODES) if options.all else None
    counts, faults = collections.defaultdict(collections.Counter), 0
    for seed, mode, verdict in findings(seeds, lambda seed: chosen or modes_of(seed)):
        counts[mode][verdict.kind] += 1
        faults += verdict.is_fault
        if verdict.is_fault or (options.refusals and verdict.detail):
            source = shrunk(seed, mode, verdict) if options.shrink else ""
            detail = judge(source, seed, mode).detail if source else verdict.detail
            print(f"seed {seed}, {mode}: {verdict.kind}: {detail}\n{source}".rstrip(), flush=True)
    for mode, kinds in counts.items():
        print(
            f"{mode}: {kinds.total()} programs:", ", ".join(f"{n} {kind}" for kind, n in kinds.most_common())
        )
    print(f"{faults} faults")
    return faults


if __name__ == "__main__":
    sys.exit(bool(main()))
