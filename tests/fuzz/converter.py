"""Compare converted code with plain Python on random programs.

python -m tests.fuzz.converter COUNT [FIRST_SEED] [--all | --mode MODE] [--jobs N] [--shrink] [--refusals]
"""

import argparse
import collections
import functools
import multiprocessing
import sys

from tests.fuzz.converter_modes import MODES, judge
from tests.fuzz.converter_programs import program
from tests.fuzz.converter_shrinking import shrink

# Every program goes through the interpreter, and one in this many through each other mode.
SHARE = 12


def modes_of(seed):
    return [mode for n, mode in enumerate(MODES) if not n or seed % SHARE == n]


def check(seed, modes=None):
    """The verdict on one program in each of these modes, or in those that fall to its seed."""
    source = program(seed)
    return {mode: judge(source, seed, mode) for mode in modes or modes_of(seed)}


def shrunk(seed, mode, verdict):
    return shrink(program(seed), lambda source: judge(source, seed, mode).kind == verdict.kind)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("count", type=int)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    parser.add_argument("--all", dest="modes", action="store_const", const=list(MODES), help="use every mode")
    parser.add_argument("--mode", dest="modes", action="append", choices=MODES, help="use this mode alone")
    parser.add_argument("--jobs", type=int, default=1, help="the number of processes")
    parser.add_argument("--shrink", action="store_true", help="print each listed program, made small")
    parser.add_argument("--refusals", action="store_true", help="list refused programs as well as faults")
    return parser.parse_args()


def main(options):
    seeds = range(options.first_seed, options.first_seed + options.count)
    counts, faults = collections.defaultdict(collections.Counter), 0
    with multiprocessing.Pool(options.jobs) as pool:
        for seed, verdicts in zip(seeds, pool.imap(functools.partial(check, modes=options.modes), seeds)):
            for mode, verdict in verdicts.items():
                counts[mode][verdict.kind] += 1
                faults += verdict.is_fault
                if verdict.is_fault or (options.refusals and verdict.detail):
                    print(f"seed {seed}, {mode}: {verdict.kind}: {verdict.detail}", flush=True)
                    if options.shrink:
                        print(shrunk(seed, mode, verdict), flush=True)
    for mode, kinds in counts.items():
        print(f"{mode}, {kinds.total()} programs:", ", ".join(f"{n} {k}" for k, n in kinds.most_common()))
    print(f"{faults} faults")
    return faults


if __name__ == "__main__":
    sys.exit(bool(main(parse_options())))
