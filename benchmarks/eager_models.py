"""Time steady-state eager calls in graphlift and in Paddle, each as installed. See README.md."""

import argparse
import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from types import SimpleNamespace

import numpy as np
from worker import load_workload

HERE = Path(__file__).resolve().parent
WARM_UP_CALLS, LEAST_SAMPLES = 2, 5


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", metavar="SUBSTR", default="", help="only workloads whose name contains this")
    parser.add_argument("--workloads", metavar="DIR", type=Path, default=HERE / "workloads")
    parser.add_argument(
        "--peers-python", metavar="PATH", default=os.environ.get("PEERS_PYTHON", sys.executable)
    )
    parser.add_argument("--threads", metavar="N", type=int, default=1, help="for both sides")
    parser.add_argument("--seconds", type=float, default=0.3, help="of calls, for each model on each side")
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, for a machine that is busy")
    parser.add_argument("--side", choices=("graphlift", "paddle"), help=argparse.SUPPRESS)
    return parser.parse_args()


def seconds_per_call(call, budget, clock):
    for _ in range(WARM_UP_CALLS):
        call()
    samples = []
    while len(samples) < LEAST_SAMPLES or sum(samples) < budget:
        start = clock()
        call()
        samples.append(clock() - start)
    return median(samples)


def time_models(args):
    """In this process: each workload's time at its small size, without gradients."""
    if args.side == "graphlift":
        import graphlift

        graphlift.install_as_paddle()
    import paddle

    if args.side == "paddle":
        paddle.base.core.set_num_threads(args.threads)
    times, clock = {}, time.process_time if args.cpu_time else time.perf_counter
    for path in sorted(args.workloads.glob("*.py")):
        workload = load_workload(path)
        if workload.GROUP == "training" or args.k not in path.stem:
            continue
        rng, sizes = np.random.default_rng(0), SimpleNamespace(**workload.SIZES["small"])
        model = workload.paddle_model(workload.weights(rng, sizes), sizes)
        inputs = [paddle.to_tensor(array) for array in workload.inputs(rng, sizes)]
        with paddle.no_grad():
            times[path.stem] = seconds_per_call(partial(model, *inputs), args.seconds, clock)
    return times


def times_in(python, side, threads):
    environment = os.environ | dict.fromkeys(
        ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(threads)
    )
    done = subprocess.run(
        [python, __file__, *sys.argv[1:], "--side", side], env=environment, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{side} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def main():
    args = parse_arguments()
    if args.side:
        print(json.dumps(time_models(args)))
        return
    ours = times_in(sys.executable, "graphlift", args.threads)
    if not ours:
        sys.exit(f"no workload in {args.workloads} matches {args.k!r}")
    theirs = times_in(args.peers_python, "paddle", args.threads)
    print(f"{'model':30}{'graphlift ms':>14}{'paddle ms':>12}{'time ratio':>12}")
    for name, seconds in ours.items():
        print(f"{name:30}{seconds * 1e3:14.3f}{theirs[name] * 1e3:12.3f}{seconds / theirs[name]:12.2f}")
    ratio = geometric_mean(ours[name] / theirs[name] for name in ours)
    print(f"graphlift takes {ratio:.2f}x Paddle's time (geometric mean of {len(ours)} models)")


if __name__ == "__main__":
    main()
