"""Models that Paddle saved, with inputs and what Paddle's own loader gave for them.

`scripts/record_paddle_models.py` writes them. This file imports neither Paddle nor graphlift.
"""

import base64
import io
import json
import lzma
from dataclasses import dataclass
from pathlib import Path

import numpy as np

FILE = Path(__file__).with_name("paddle_models.json.xz")


@dataclass(frozen=True)
class Saved:
    name: str
    program: str
    parameters: bytes
    runs: list  # of (inputs, outputs)
    tolerance: float

    def __repr__(self):
        return self.name

    def write(self, folder):
        """Gives the path of the program's file."""
        if self.parameters:
            (folder / "model.pdiparams").write_bytes(self.parameters)
        (folder / "model.json").write_text(self.program)
        return folder / "model.json"


def _encoded(item):
    if isinstance(item, bytes):
        return {"bytes": base64.b64encode(item).decode()}
    np.save(stream := io.BytesIO(), item)
    return {"array": stream.getvalue()}


def _decoded(record):
    if "bytes" in record:
        return base64.b64decode(record["bytes"])
    return np.load(io.BytesIO(record["array"])) if "array" in record else Saved(**record)


def write_records(models, file=FILE):
    file.write_bytes(lzma.compress(json.dumps([vars(model) for model in models], default=_encoded).encode()))


def read_records(file=FILE):
    return json.loads(lzma.decompress(file.read_bytes()), object_hook=_decoded)
