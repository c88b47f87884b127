"""Times every op and layer beside torch, and each stage of the pipeline as a model grows.

python benchmarks/sweep.py ops --peers-python PATH [-k PATTERN]
python benchmarks/sweep.py stages
"""

import argparse
import os
import sys

from sweeps.ops import compare_ops
from sweeps.stages import compare_stages

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["ops", "stages"])
    parser.add_argument("--peers-python", default=os.environ.get("PEERS_PYTHON", sys.executable))
    parser.add_argument("-k", default="", help="only the calls in which this regular expression is found")
    options = parser.parse_args()
    sys.exit(compare_ops(options.peers_python, options.k) if options.what == "ops" else compare_stages())
