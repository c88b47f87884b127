"""Sets up `.venv` and runs the project's main job or its tests. It needs nothing but Python.

python scripts/project.py example     convert, export and run the example model
python scripts/project.py test        ruff, mypy and pytest; further arguments go to pytest
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

OLDEST_PYTHON = (3, 10)
ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
MODEL, SAVED = "examples/decoder.py", "out/decoder.glift"


def run(module, *arguments):
    print(f"$ {module} {' '.join(arguments)}", flush=True)
    if status := subprocess.run([PYTHON, "-m", module, *arguments], cwd=ROOT).returncode:
        sys.exit(status)


def set_up(requirement):
    if not (PYTHON.exists() and shutil.which("pip", path=str(PYTHON.parent))):  # a try may have failed midway
        venv.create(ENVIRONMENT, with_pip=True)
    run("pip", "install", "--quiet", "--disable-pip-version-check", "--editable", requirement)


def example():
    set_up(".")
    run("graphlift", "convert", MODEL, "-o", "out/decoder_converted.py")
    run("graphlift", "export", f"{MODEL}:Decoder", "--input", "features:float32[batch,4]", "-o", SAVED)
    run("graphlift", "run", SAVED, "--input", "features=[[1, 2, 3, 4], [0.5, -1, 0, 2]]")


def test(*arguments):
    set_up(".[dev]")
    run("ruff", "check", ".")
    run("ruff", "format", "--check", ".")
    run("mypy")
    run("pytest", "-q", "--numprocesses", "auto", *arguments)


if __name__ == "__main__":
    # No `match`, so that an older Python gets as far as this message.
    if sys.version_info[:2] < OLDEST_PYTHON:
        sys.exit(f"graphlift needs Python 3.10 or later, and this is {sys.version.split()[0]}")
    elif sys.argv[1:] == ["example"]:
        example()
    elif sys.argv[1:2] == ["test"]:
        test(*sys.argv[2:])
    else:
        sys.exit(__doc__)
