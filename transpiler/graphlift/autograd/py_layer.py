"""An op whose forward and backward passes the user writes."""

from __future__ import annotations

from typing import Any

from .. import conversion
from ..tensor.core import Tensor, context, present, record, setting, share, wrap
from ..tensor.core.tape import Step
from .engine import Composite, Gradients, fitted, revived, source_of
from .modes import no_grad
from .rules import filled


class PyLayerContext:
    """Carries tensors, and any attribute, from `forward` to `backward`."""

    def __init__(self) -> None:
        self._saved: tuple[Any, ...] = ()
        self._constant_outputs: tuple[Tensor, ...] = ()
        self._fills_gradients = True

    def save_for_backward(self, *tensors: Any) -> None:
        self._saved = tensors

    def saved_tensor(self) -> tuple[Any, ...]:
        return self._saved

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        self._constant_outputs = outputs

    def mark_not_inplace(self, *inputs: Tensor) -> None:
        """Outputs are always tensors of their own, so this has nothing to change."""

    def set_materialize_grads(self, value: bool) -> None:
        """Whether `backward` gets zeros, rather than `None`, for an output that had no gradient."""
        self._fills_gradients = value


class PyLayer:
    """Subclass it with static `forward(ctx, ...)` and `backward(ctx, *grads)`, and call `apply`.

    `backward` takes a gradient for each output tensor, and gives one for each input tensor.
    """

    @staticmethod
    def forward(ctx: PyLayerContext, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("a PyLayer needs a static method `forward(ctx, ...)`")

    @staticmethod
    def backward(ctx: PyLayerContext, *grads: Any) -> Any:
        raise NotImplementedError("a PyLayer needs a static method `backward(ctx, ...)`")

    @classmethod
    @conversion.converted
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        inputs = [x for x in _flattened([*args, *kwargs.values()]) if isinstance(x, Tensor)]
        if _needs_gradient(inputs):
            return _apply_on_tape(cls, inputs, args, kwargs)
        with no_grad():
            return cls.forward(PyLayerContext(), *args, **kwargs)


def _needs_gradient(inputs: list[Tensor]) -> bool:
    return context.grad_enabled and not all(x.stop_gradient for x in inputs)


@conversion.converted
def _flattened(items: Any) -> list[Any]:
    if not isinstance(items, list | tuple):
        return [items]
    return [leaf for item in items for leaf in _flattened(item)]


@conversion.eager_only
def _apply_on_tape(layer: type[PyLayer], inputs: list[Tensor], args: Any, kwargs: Any) -> Any:
    ctx = PyLayerContext()
    with setting(grad_enabled=False):
        returned = layer.forward(ctx, *args, **kwargs)
    outputs: list[Tensor] = []
    output_for: dict[Tensor, Tensor] = {}

    def as_output(item: Any) -> Any:
        if isinstance(item, list | tuple):
            return (list if isinstance(item, list) else tuple)(map(as_output, item))
        if isinstance(item, Tensor):
            outputs.append(revived(share(item), None))
            output_for[item] = outputs[-1]
            return outputs[-1]
        return item

    result = as_output(returned)
    record(_Call(layer, ctx), [present(x) for x in inputs], outputs)
    for constant in ctx._constant_outputs:
        output_for[constant]._stop_gradient = True
    for x in inputs:
        output_for.pop(x, None)
    ctx._saved = tuple(_frozen(output_for.get(x, x)) if isinstance(x, Tensor) else x for x in ctx._saved)
    return result


def _frozen(x: Tensor) -> Tensor:
    """`x` as it is now, whatever is written to it later."""
    return revived(share(x), None if x.stop_gradient else source_of(x))


class _Call(Composite):
    def __init__(self, layer: type[PyLayer], ctx: PyLayerContext) -> None:
        self.layer, self.ctx = layer, ctx

    def pull_back(self, step: Step, grads: Gradients) -> Gradients:
        given = [
            grad.clone() if grad is not None else filled(wrap(out), 0) if self.ctx._fills_gradients else None
            for grad, out in zip(grads, step.results)
        ]
        name = f"{self.layer.__name__}.backward"
        returned = _flattened(self.layer.backward(self.ctx, *given))
        if len(returned) != len(step.operands):
            raise ValueError(f"{name} gave {len(returned)} gradients for {len(step.operands)} input tensors")
        return [
            None if grad is None or source is None else fitted(grad, operand, name)
            for grad, operand, source in zip(returned, step.operands, step.sources)
        ]
