"""Time graphlift side by side with Paddle, PyTorch, JAX and ONNX Runtime. See README.md."""

import argparse
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import geometric_mean, median

from runners import RUNNERS, SECOND_PASS, THREADS
from worker import load_workload

HERE = Path(__file__).resolve().parent
GROUPS = ("control", "fusion", "dense", "further", "models", "training")
SIZES = ("small", "large")


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", metavar="SUBSTR", default="", help="only workloads whose name contains this")
    parser.add_argument("--group", choices=GROUPS)
    parser.add_argument("--size", choices=SIZES)
    parser.add_argument(
        "--runners", default=",".join(RUNNERS), help="comma-separated, from: " + " ".join(RUNNERS)
    )
    parser.add_argument(
        "--peers-python", metavar="PATH", default=os.environ.get("PEERS_PYTHON", sys.executable)
    )
    parser.add_argument("--workloads", metavar="DIR", type=Path, default=HERE / "workloads")
    parser.add_argument(
        "--seed", metavar="N", type=int, default=0, help="other than 0 also makes the sizes odd"
    )
    parser.add_argument(
        "--warm-cache", action="store_true", help="time a second run, on the first one's caches"
    )
    parser.add_argument("--memory", action="store_true", help="also measure peak memory (Linux only)")
    parser.add_argument("--json", metavar="FILE", type=Path)
    parser.add_argument(
        "--timeout", metavar="SECONDS", type=float, default=120, help="for each variant of a cell"
    )
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="show the runners' own output and tracebacks"
    )
    args = parser.parse_args()
    args.runners = list(dict.fromkeys(args.runners.split(",")))
    for runner in args.runners:
        if runner not in RUNNERS:
            parser.error(f"unknown runner {runner!r}")
    if args.seed < 0:
        parser.error("--seed must not be negative")
    if args.memory and sys.platform != "linux":
        parser.error("--memory needs Linux")
    if not shutil.which(args.peers_python):
        parser.error(f"{args.peers_python} is not an executable")
    return args


def find_cells(args, scratch):
    cells = []
    for path in sorted(args.workloads.resolve().glob("[!_]*.py")):
        if args.k not in path.stem:
            continue
        group = load_workload(path).GROUP
        for size in SIZES:
            if args.group in (None, group) and args.size in (None, size):
                cell = {"name": f"{path.stem}/{size}", "group": group, "size": size, "seed": args.seed}
                cells.append(
                    {**cell, "path": str(path), "data": os.path.join(scratch, f"{path.stem}.{size}")}
                )
    return sorted(cells, key=lambda cell: GROUPS.index(cell["group"]))


def start_worker(runner, cells, args, scratch, extra_env):
    caches = os.path.join(scratch, runner) if args.warm_cache else tempfile.mkdtemp(dir=scratch)
    os.makedirs(caches, exist_ok=True)
    env = dict(os.environ, PYTHONDONTWRITEBYTECODE="1", TMPDIR=caches, XDG_CACHE_HOME=caches, **extra_env)
    env.update(GRAPHLIFT_CACHE_DIR=f"{caches}/graphlift", TORCHINDUCTOR_CACHE_DIR=f"{caches}/inductor")
    env.update(
        {f"{library}_NUM_THREADS": str(THREADS) for library in ("OMP", "MKL", "OPENBLAS", "GRAPHLIFT")}
    )
    env.pop("JAX_COMPILATION_CACHE_DIR", None)

    def isolate():
        os.setpgrp()
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])

    python = sys.executable if runner.startswith("graphlift") else args.peers_python
    return subprocess.Popen(
        [python, str(HERE / "worker.py"), runner, json.dumps(cells)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=None if args.verbose else subprocess.DEVNULL,
        bufsize=0,
        env=env,
        preexec_fn=isolate,
    )


def stop_worker(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    process.stdout.close()


def read_result(process, timeout):
    """The next cell's result, and whether the worker survived it."""
    latest = {}
    while True:
        if not select.select([process.stdout], [], [], timeout)[0]:
            loss = {"status": "timeout", "reason": f"no result after {timeout:g} s"}
            break
        line = process.stdout.readline()
        if not line.endswith(b"\n"):
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            loss = {"status": "crash", "reason": f"the process ended with code {process.returncode}"}
            break
        message = json.loads(line)
        latest = message["result"]
        if message["final"]:
            return latest, True
    return ({**latest, "later_variant": loss} if latest.get("status") == "ok" else loss), False


def run_cells(runner, cells, args, scratch, **extra_env):
    results, started = [], time.monotonic()
    while len(results) < len(cells):
        process = start_worker(runner, cells[len(results) :], args, scratch, extra_env)
        try:
            alive = True
            while alive and len(results) < len(cells):
                result, alive = read_result(process, args.timeout)
                results.append(result)
        finally:
            stop_worker(process)
    passed = sum(result["status"] == "ok" for result in results)
    print(f"{runner}: {passed}/{len(cells)} cells in {time.monotonic() - started:.0f} s", file=sys.stderr)
    return results


def add_peak_memory(runner, cell, result, args, scratch):
    """Deploy the winning variant again, in a process that does nothing else."""
    label, _, env = SECOND_PASS.get(runner, ("", None, {}))
    variant = result["variant"].removesuffix(f",{label}")
    env = env if variant != result["variant"] else {}
    process = start_worker(runner, [{**cell, "weigh": variant}], args, scratch, env)
    try:
        result["peak_mb"] = read_result(process, args.timeout)[0].get("peak_mb")
    finally:
        stop_worker(process)


def run_runner(runner, cells, args, scratch):
    if args.warm_cache:
        run_cells(runner, cells, args, scratch)
    results = run_cells(runner, cells, args, scratch)
    label, group, env = SECOND_PASS.get(runner, (None, None, None))
    again = [i for i, cell in enumerate(cells) if cell["group"] == group and results[i]["status"] == "ok"]
    if again:
        for i, other in zip(again, run_cells(runner, [cells[i] for i in again], args, scratch, **env)):
            results[i]["variants"].update(
                {f"{name},{label}": v for name, v in other.get("variants", {}).items()}
            )
            if other["status"] == "ok" and other["us"] < results[i]["us"]:
                results[i].update(us=other["us"], variant=f"{other['variant']},{label}")
    for cell, result in zip(cells, results):
        if args.memory and result["status"] == "ok":
            add_peak_memory(runner, cell, result, args, scratch)
    return results


def compare(row):
    times = {runner: r["us"] for runner, r in row["results"].items() if r["status"] == "ok"}
    peers = [runner for runner in times if not runner.startswith("graphlift")]
    for kind, field in (("peer", peers), ("paddle", [p for p in peers if p.startswith("paddle")])):
        best = min(field, key=times.get, default=None)
        row[f"best_{kind}"] = best
        row[f"vs_{kind}"] = times[best] / times["graphlift"] if best and "graphlift" in times else None


def has_failed(row, runner):
    return row["results"].get(runner, {}).get("status") not in (None, "ok", "absent")


def summarise(rows):
    summary = {"cells": len(rows), "failed": sum(has_failed(row, "graphlift") for row in rows)}
    for key in ("vs_peer", "vs_paddle"):
        ratios = [row[key] for row in rows if row[key]]
        summary[key] = geometric_mean(ratios) if ratios else None
        summary[f"{key}_cells"] = len(ratios)
    return summary


def format_ratio(ratio):
    return f"{ratio:.2f}x" if ratio else "n/a"


def format_time(result):
    if result["status"] != "ok":
        return result["status"]
    return f"{result['us']:.1f}" if result["us"] < 100 else f"{result['us']:.0f}"


def print_columns(table):
    widths = [max(map(len, column)) for column in zip(*table)]
    for name, *values in table:
        print(name.ljust(widths[0]), *(v.rjust(w) for v, w in zip(values, widths[1:])), sep="  ")
    print()


def print_memory(rows, runners):
    table = [["peak memory (MB)", *runners]]
    for row in rows:
        peaks = [row["results"][runner].get("peak_mb") for runner in runners]
        table.append([row["name"], *(f"{peak:.0f}" if peak else "n/a" for peak in peaks)])
    print_columns(table)


def print_table(rows, runners):
    table = [["microseconds per call", *runners, "best peer", "peer/graphlift", "paddle/graphlift"]]
    for row in rows:
        times = [format_time(row["results"][runner]) for runner in runners]
        ratios = [format_ratio(row["vs_peer"]), format_ratio(row["vs_paddle"])]
        table.append([row["name"], *times, row["best_peer"] or "n/a", *ratios])
    for label, pick in (("first call, median (s)", median), ("first call, worst (s)", max)):
        firsts = [
            [r["first_call_s"] for row in rows if (r := row["results"][n])["status"] == "ok"] for n in runners
        ]
        table.append([label, *(f"{pick(f):.2f}" if f else "n/a" for f in firsts), "", "", ""])
    print_columns(table)
    for row in rows:
        for runner in runners:
            if has_failed(row, runner):
                print(f"{row['name']} on {runner}: {row['results'][runner]['reason']}")


def print_summary(summary):
    for name, s in summary.items():
        peer, paddle = format_ratio(s["vs_peer"]), format_ratio(s["vs_paddle"])
        count = f"{s['vs_peer_cells']}/{s['cells']} cells"
        line = f"{name} geomean: best peer/graphlift {peer}, best Paddle/graphlift {paddle} ({count})"
        print(line + (f" INCOMPLETE: graphlift failed {s['failed']}" if s["failed"] else ""))


def main():
    args = parse_arguments()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with tempfile.TemporaryDirectory(prefix="graphlift-speed-") as scratch:
        cells = find_cells(args, scratch)
        if not cells:
            sys.exit("no workload matches")
        rows = []
        for cell, reference in zip(cells, run_cells("reference", cells, args, scratch)):
            if reference["status"] != "ok":
                sys.exit(f"no reference for {cell['name']}: {reference['reason']} (check --peers-python)")
            rows.append(
                {"name": cell["name"], "group": cell["group"], "dims": reference["dims"], "results": {}}
            )
        for runner in args.runners:
            for row, result in zip(rows, run_runner(runner, cells, args, scratch)):
                row["results"][runner] = result

    for row in rows:
        compare(row)
    groups = {group: [row for row in rows if row["group"] == group] for group in GROUPS}
    summary = {name: summarise(members) for name, members in {**groups, "overall": rows}.items() if members}
    print_table(rows, args.runners)
    if args.memory:
        print_memory(rows, args.runners)
    print_summary(summary)
    if args.json:
        args.json.write_text(
            json.dumps(
                {"seed": args.seed, "warm_cache": args.warm_cache, "cells": rows, "geomean": summary},
                indent=1,
            )
            + "\n"
        )
    ours = [runner for runner in args.runners if runner.startswith("graphlift")]
    return int(any(has_failed(row, runner) for row in rows for runner in ours))


if __name__ == "__main__":
    sys.exit(main())
