"""Serves a saved model on NumPy arrays."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from .backends import backend_name, compile_program
from .errors import ModelError
from .loading import find_model, load_model
from .signature import Signature
from .storage import Method, Model
from .storage.pages import on_loan


class CompiledMethod:
    """One method of a model, bound to its weights. Threads may call it at the same time."""

    def __init__(self, model: Model, method: Method, backend: str | None = "native") -> None:
        self.input_names, self.output_names = method.input_names, method.output_names
        self._signature = Signature(method)
        self._run = compile_program(method.program, backend).bind(on_loan(model.weights_of(method)))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """The outputs, nested as the model returned them."""
        return self._signature.nest(self._run(*self._signature.arrays(args, kwargs)))

    def run(self, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """The outputs by name."""
        return dict(zip(self.output_names, self._run(*self._signature.arrays(args, kwargs))))


class Predictor:
    """`Predictor(path)(x=array)` runs `forward`; `predictor.encode(...)` runs another saved method.

    A pickled Predictor holds the file's path, so each worker process maps the same weights.
    """

    def __init__(self, path: str | os.PathLike[str], backend: str | None = "native") -> None:
        self.path = find_model(path).absolute()
        self.backend = backend_name(backend)
        model = load_model(self.path)
        self._checksum = model.checksum
        try:
            self.methods = {name: CompiledMethod(model, m, self.backend) for name, m in model.methods.items()}
        except MemoryError as error:
            raise ModelError(f"{path} needs more memory than there is") from error
        self._main = self.methods[model.main_name]
        self.input_names, self.output_names = self._main.input_names, self._main.output_names

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """The outputs, nested as the model returned them."""
        return self._main(*args, **kwargs)

    def run(self, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """The outputs by name."""
        return self._main.run(*args, **kwargs)

    def __getattr__(self, name: str) -> CompiledMethod:
        methods = vars(self).get("methods", {})
        if name not in methods:
            raise AttributeError(f"the model has no method `{name}`; it has {', '.join(methods)}")
        return methods[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (str(self.path), self.backend, self._checksum)


def _reopen(path: str, backend: str, checksum: int | None) -> Predictor:
    predictor = Predictor(Path(path), backend)
    if predictor._checksum != checksum:
        raise ModelError(f"{path} has changed since this Predictor was pickled")
    return predictor
