"""Record PaddlePaddle's results for the table of calls in `tests/api`.

Run it with a Python that has paddlepaddle 3.3: `python scripts/record_paddle.py [TABLE ...]`,
where `tensor_math` names `tests/api/cases_tensor_math.py`. With no name, every table is recorded.
"""

from __future__ import annotations

import sys
from pathlib import Path

import paddle

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.api.table import cases_of, table_names, write_record  # noqa: E402


def record(table: str) -> bool:
    """Write the table's record, unless Paddle fails on one of its cases."""
    cases, results = cases_of(table), {}
    for case in cases:
        try:
            results[case.name] = [case.run(paddle, sizes, case.oracle) for sizes in case.sizes]
        except Exception as error:
            print(f"{case}: {type(error).__name__}: {' '.join(str(error).split())[:300]}", file=sys.stderr)
    if is_whole := len(results) == len(cases):
        write_record(table, results)
    print(
        f"{table}: {len(results)} of {len(cases)} cases ran; {'recorded' if is_whole else 'nothing written'}"
    )
    return is_whole


if __name__ == "__main__":
    sys.exit(not all([record(table) for table in sys.argv[1:] or table_names()]))
