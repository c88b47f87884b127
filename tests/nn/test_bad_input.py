"""Arguments that make no sense are refused with their cause."""

import pytest

import graphlift as gl
from graphlift import nn
from graphlift.nn import functional as F

IMAGE, LOGITS = gl.ones([1, 4, 5, 5]), gl.ones([2, 3])
BOX = gl.to_tensor([[0.0, 0.0, 2.0, 2.0]])
FAULTS = {
    "does not fit the filters": lambda: F.conv2d(IMAGE, gl.ones([2, 3, 1, 1])),
    "expected an input of rank 3": lambda: nn.Conv1D(4, 1, 1)(IMAGE),
    "do not split into 3 groups": lambda: nn.Conv2D(4, 6, 1, groups=3),
    "padding must be one of": lambda: F.max_pool2d(IMAGE, 2, padding="full"),
    "stride must be one number or 2": lambda: F.avg_pool2d(IMAGE, 2, [1, 1, 1]),
    "less than the stride": lambda: F.conv2d_transpose(IMAGE, gl.ones([4, 1, 2, 2]), output_size=[9, 9]),
    "data_format must be": lambda: F.group_norm(IMAGE, 2, data_format="CHWN"),
    r"does not have \[1\] channels": lambda: nn.BatchNorm2D(1).eval()(IMAGE),
    "does not end in normalized_shape": lambda: nn.LayerNorm(4)(IMAGE),
    "reflecting pad": lambda: F.pad(IMAGE, [5, 0, 0, 0], "reflect"),
    "give one of size and scale_factor": lambda: F.interpolate(IMAGE, [2, 2], 2),
    "does not take align_corners": lambda: F.interpolate(IMAGE, [2, 2], align_corners=True),
    "out of (range|bounds)": lambda: nn.Embedding(3, 2)(gl.to_tensor([-1])),
    "index 3 ": lambda: F.cross_entropy(LOGITS, gl.to_tensor([0, 3])),
    "must be integers": lambda: F.cross_entropy(LOGITS, gl.ones([2])),
    "do not fit the input": lambda: F.cross_entropy(LOGITS, gl.to_tensor([0])),
    "reduction must be": lambda: F.mse_loss(LOGITS, LOGITS, "average"),
    "not between 0 and 1": lambda: F.binary_cross_entropy(LOGITS * 2, LOGITS),
    "p must lie": lambda: F.dropout(LOGITS, 1.5),
    "direction must be": lambda: nn.GRU(1, 1, direction="backward"),
    "does not add up": lambda: gl.vision.ops.roi_align(IMAGE, BOX, gl.to_tensor([2]), 1),
    "under two names": lambda: nn.LayerNorm(2, epsilon=0.1, eps=0.2),
    "ops by name": lambda: nn.Layer()._helper.append_op(type="relu"),
    "needs a GPU": lambda: nn.quant.weight_only_linear(LOGITS),
    "does not have 'paddle.nn.HSigmoidLoss'": lambda: nn.HSigmoidLoss,
}


@pytest.mark.parametrize("words", FAULTS)
def test_the_error_names_the_cause(words):
    with pytest.raises((ValueError, TypeError, IndexError, AttributeError, NotImplementedError), match=words):
        FAULTS[words]()


def test_a_misshapen_batch_leaves_the_statistics_alone():
    layer = nn.BatchNorm2D(3)
    with pytest.raises(ValueError, match="channels"):
        layer(IMAGE)
    assert layer._mean.tolist() == [0, 0, 0]
