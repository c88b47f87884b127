"""`jit.load`: a saved model as a Layer."""

from __future__ import annotations

import dataclasses
import itertools
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphlift_runtime import ModelError, ops
from graphlift_runtime.backends import backend_name
from graphlift_runtime.ir import Dim, ListType, Value
from graphlift_runtime.loading import load_model
from graphlift_runtime.optimize import Rewriter
from graphlift_runtime.rebinding import RebindingRun, check_weights
from graphlift_runtime.signature import Signature, to_array
from graphlift_runtime.storage import Method, Model

from ..autograd.programs import DifferentiableProgram
from ..autograd.programs.activity import depending_on
from ..conversion import converted, unconverted
from ..nn import Layer
from ..tensor.core import Number, Tensor, as_tensor, constant, context, share, wrap
from ..tensor.parameter import Parameter
from ..tracing.forms import Dense
from ..tracing.tracer import Tracer
from ..tracing.values import Items


def load(path: str | os.PathLike[str], backend: str | None = "native") -> TranslatedLayer:
    """The model that `jit.save`, graphlift's or Paddle's, wrote at `path`."""
    return TranslatedLayer(load_model(path), backend)


class TranslatedLayer(Layer):
    """Its parameters have the saved names, and each saved method is a method of it.

    It can be trained, converted and exported. It computes what the model did in eval mode.
    """

    def __init__(self, model: Model, backend: str | None = "native") -> None:
        super().__init__()
        self._runners = {name: _Runner(m, backend_name(backend)) for name, m in model.methods.items()}
        self._main, self._source = model.main_name, model.source
        for name, array in model.weights.items():
            self._parameters[name] = Parameter(array, trainable=name not in model.frozen, name=name)
        for name in model.methods:
            if not hasattr(self, name):
                setattr(self, name, _BoundMethod(self, name))
        self.eval()

    @converted
    def forward(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call_method(self._main, args, kwargs)

    @converted
    def _call_method(self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        runner = self._runners[name]
        return runner.call([self._parameters[weight] for weight in runner.weight_names], args, kwargs)

    def to_model(self) -> Model:
        """The saved methods, with the present values of the parameters."""
        weights = {name: share(tensor) for name, tensor in self._parameters.items()}
        frozen = frozenset(name for name, tensor in self._parameters.items() if tensor.stop_gradient)
        model = Model({name: r.method for name, r in self._runners.items()}, weights, frozen, self._source)
        for method in model.methods.values():
            check_weights(method.program, model.weights_of(method))
        return model


@dataclasses.dataclass(frozen=True)
class _BoundMethod:
    layer: TranslatedLayer
    name: str

    @converted
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.layer._call_method(self.name, args, kwargs)


class _Runner:
    """Runs one method on tensors: compiled, on the gradient tape, or into the Program being recorded."""

    def __init__(self, method: Method, backend: str) -> None:
        self.method = method
        self.weight_names = tuple(str(weight.name) for weight in method.program.weights)
        self._signature = Signature(method)
        self._run = RebindingRun(method.program, backend)
        self._weights: list[np.ndarray] = []
        self._differentiable: dict[tuple[bool, ...], DifferentiableProgram] = {}

    def __deepcopy__(self, memo: Any) -> _Runner:
        return _Runner(self.method, str(self._run.backend))

    @unconverted
    def call(self, weights: list[Tensor], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        inputs = list(map(_input, self._signature.bind(args, kwargs), self.method.program.inputs))
        self._signature.check_shapes([x.dims for x in inputs])
        return self._signature.nest((self._inline if context.recorder else self._compute)(weights, inputs))

    def _compute(self, weights: list[Tensor], inputs: list[Tensor]) -> list[Any]:
        self._weights = list(map(share, weights))
        needing = tuple(not x.stop_gradient for x in (*inputs, *weights)) if context.grad_enabled else ()
        if not any(needing):
            arrays = self._infer(*[x._present()._data for x in inputs])
            return [list(map(wrap, item)) if type(item) is list else wrap(item) for item in arrays]
        program = self.method.program
        check_weights(program, self._weights)
        if needing not in self._differentiable:
            outputs = self._outputs_needing(needing)
            self._differentiable[needing] = DifferentiableProgram(
                program, self._run.backend, needing, outputs, self._infer
            )
        return self._differentiable[needing](*inputs, *weights)

    def _infer(self, *inputs: np.ndarray) -> tuple[Any, ...]:
        return self._run(self._weights, inputs)

    def _outputs_needing(self, needing: Sequence[bool]) -> list[bool]:
        """Which outputs pass a gradient on, given which inputs and weights need one."""
        program = self.method.program
        active = depending_on(itertools.compress([*program.inputs, *program.weights], needing), program.body)
        return [value in active for value in program.outputs]

    def _inline(self, weights: list[Tensor], inputs: list[Tensor]) -> list[Any]:
        recorder, program = context.recorder, self.method.program
        tensors = [x._present() for x in (*inputs, *weights)]
        values = [x._data for x in tensors]
        check_weights(program, values[len(inputs) :])
        sizes: dict[Dim, Dim] = {}
        for index, spec in enumerate(program.inputs):
            pairs = zip(spec.shape, values[index].shape)
            shape = tuple(dim if isinstance(dim, int) else sizes.setdefault(dim, size) for dim, size in pairs)
            values[index] = recorder.emit(ops.Conform(shape), values[index])

        needing = self._outputs_needing([not x._stop_gradient for x in tensors])
        outputs: list[Any] = []
        for value, needs_gradient in zip(Rewriter(recorder.builder).inline(program, values), needing):
            if isinstance(value.type, ListType):
                if not isinstance(recorder, Tracer):
                    recorder.refuse(
                        "needs-value", "the length of the list that it gives is known only at run time."
                    )
                length = recorder.emit(ops.Bind(0), recorder.emit(ops.ListLength(), value))
                element = Dense(value.dtype, value.shape, needs_gradient)
                outputs.append([Items(length.type.data[0], element, [value])])
            else:
                # As an op's result, it is cut from the gradient's path under `no_grad`.
                outputs.append(
                    recorder.apply(ops.Conform(value.shape), [recorder.tensor(value, needs_gradient)])
                )
        return outputs


def _input(given: Any, value: Value) -> Tensor:
    if isinstance(given, Number):
        return as_tensor(given, value.dtype)
    if not isinstance(given, Tensor):
        return constant(np.array(to_array(given, value)))
    if given.np_dtype != value.dtype:
        raise ModelError(f"input `{value.name}` has dtype {given.np_dtype}; the model takes {value.dtype}")
    return given
