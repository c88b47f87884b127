import shlex
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from graphlift.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def graphlift(tmp_path, monkeypatch, capfd):
    """Runs a command line in `tmp_path`, then forgets what it imported, as a process's end would."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        status, known = 0, set(sys.modules)
        with monkeypatch.context() as patch:
            patch.setattr(sys, "argv", ["graphlift", *shlex.split(line)])
            patch.setattr(sys, "path", list(sys.path))
            patch.setattr(sys, "meta_path", list(sys.meta_path))
            patch.setattr(sys, "dont_write_bytecode", True)
            try:
                main()
            except SystemExit as end:
                status = end.code
        for name in set(sys.modules) - known:
            file = Path(getattr(sys.modules[name], "__dict__", {}).get("__file__") or "")
            if name.partition(".")[0] == "paddle" or file.is_relative_to(tmp_path):
                del sys.modules[name]
        return Outcome(status, *capfd.readouterr())

    return run


NET = """\
import paddle
from paddle import nn


class Net(nn.Layer):
    def __init__(self, width=2):
        super().__init__()
        self.fc = nn.Linear(3, width)

    def forward(self, x):
        y = self.fc(x)
        if x.shape[0] > 1:
            y[0] = -y[1]
        while y.abs().sum() > 100:
            y = y / 2
        return y
"""


@pytest.fixture
def net(tmp_path):
    (tmp_path / "net.py").write_text(NET)
    return NET
