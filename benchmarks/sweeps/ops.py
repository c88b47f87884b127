"""Compares the times and the results of the cases with torch's."""

import pickle
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from .cases import Case
from .timing import Run, measure, selected

LIMIT, TOLERANCE = 2, 1e-4
# A busy moment can double a time, so both sides take the calls near the limit again, and keep their best.
NEAR_LIMIT, ROUNDS = 1.5, 3
Found = dict[Case, dict[str, list[Run]]]


def _in_torch(peers_python: str, cases: list[Case]) -> Found:
    script = "import sys, sweeps.timing; sweeps.timing.measure_torch(sys.argv[1])"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "torch.pickle")
        path.write_bytes(pickle.dumps([case for case in cases if case.theirs]))
        subprocess.run([peers_python, "-c", script, path], check=True, cwd=Path(__file__).parents[1])
        return pickle.loads(path.read_bytes())


def agrees(run: Run, reference: Run) -> bool:
    """Results that only one side gives, such as the positions that go with a maximum, are left out."""
    for found, expected in zip(run.samples, reference.samples):
        tolerance = TOLERANCE if expected.dtype.kind in "fc" else 0
        scale = np.abs(expected[np.isfinite(expected)].astype(complex)).mean() if tolerance else 0
        if found.shape != expected.shape or not np.allclose(
            found, expected, tolerance, tolerance * scale, True
        ):
            return False
    return True


def _keep_best(best: Found, found: Found) -> None:
    for case, sizes in found.items():
        earlier = best.get(case, sizes)
        best[case] = {
            size: [min(pair, key=lambda run: run.seconds) for pair in zip(runs, earlier[size])]
            for size, runs in sizes.items()
        }


def _ratios(ours: Found, theirs: Found) -> dict[Case, list[float]]:
    return {
        case: [run.seconds / sizes[size][0].seconds for size in sizes for run in ours[case][size]]
        for case, sizes in theirs.items()
    }


def report(ours: Found, theirs: Found) -> int:
    """Print the table and its summary. The result is the number of calls whose values differ."""
    ratios = _ratios(ours, theirs)
    ranked = sorted(ratios, key=lambda case: -ratios[case][-1])

    def show(case: Case) -> None:
        cells = "".join(f"{ratio:11.2f}" for ratio in ratios[case]) if case in ratios else " " * 44
        print(f"{cells}{ours[case]['large'][-1].seconds * 1e3:11.3f}  {case.ours}")

    print("Time over that of torch's eager op, and milliseconds for the large converted call")
    print(f"{'small':>11}{'small':>11}{'large':>11}{'large':>11}\n" + f"{'eager':>11}{'converted':>11}" * 2)
    for case in [*(case for case in ours if case not in ratios), *ranked[::-1]]:
        show(case)
    if ratios:
        means = np.exp(np.log(list(ratios.values())).mean(0))
        print("".join(f"{mean:11.2f}" for mean in means) + " " * 13 + "geometric mean\n\nThe ten worst")
    for case in ranked[:10]:
        show(case)
    slow = sum(found[-1] > LIMIT for found in ratios.values())
    print(f"\n{slow} of {len(ratios)} large converted calls take more than {LIMIT}x torch's time")
    checked = [case for case in theirs if case.is_checked]
    wrong = [
        case.ours
        for case in checked
        if not all(agrees(run, theirs[case][size][0]) for size, runs in ours[case].items() for run in runs)
    ]
    print(f"{len(wrong)} of {len(checked)} calls differ from torch in their results", *wrong, sep="\n  ")
    return len(wrong)


def compare_ops(peers_python: str, pattern: str) -> bool:
    """Whether any result differs."""
    cases, ours, theirs = selected(pattern), Found(), Found()
    for _ in range(ROUNDS):
        _keep_best(theirs, _in_torch(peers_python, cases))
        _keep_best(ours, measure("graphlift", cases))
        cases = [case for case, ratios in _ratios(ours, theirs).items() if ratios[-1] > NEAR_LIMIT]
        if not cases:
            break
    return report(ours, theirs) > 0
