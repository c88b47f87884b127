"""A call for each public op and layer, with its twin in torch.

A key is `graphlift's call | torch's`, or one call for both. Its value has the names that fill `{}`, each as
`graphlift's/torch's` or as one. A call with `#` is repeated for one, two and three axes of space. `m` is the
package, `n` the size, and `inputs.py` has the rest. A view costs torch nothing, so it is timed with
arithmetic that reads it.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

ELEMENTWISE = {
    "m.{}(s)": """abs neg sign sgn signbit floor ceil round trunc frac exp expm1 sin cos tan atan sinh cosh
        tanh asinh sinc erf sigmoid reciprocal square deg2rad rad2deg isnan isinf isfinite isneginf isposinf
        isreal nan_to_num clone assign/clone tril triu""",
    "m.{}(x)": "sqrt rsqrt log log1p log2 log10 logit asin acos atanh erfinv lgamma digamma",
    "m.{}(d)": "exp log erf sin tanh atan asin",
    "m.{}(d, d)": "pow",
    "m.{}(x + 1)": "acosh",
    "m.{}(x, y)": "pow",
    "m.{}(s, y)": """add subtract multiply divide maximum minimum fmax fmin remainder floor_divide atan2 hypot
        copysign heaviside logaddexp equal/eq not_equal less_than/lt less_equal greater_than/gt greater_equal
        isclose complex polar""",
    "m.{}(x, x)": "allclose equal_all/equal",
    "m.{}(x, a)": "ldexp",
    "m.{}(a, b)": """bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift remainder
        floor_divide""",
    "m.{}(a)": "bitwise_not",
    "m.{}(p, q)": "logical_and logical_or logical_xor",
    "m.{}(p)": "logical_not",
    "m.{}(c)": "abs angle exp",
    "m.{}(c) * 2": "real imag conj as_real/view_as_real",
    "m.{}(c, c)": "add multiply",
    "m.as_complex(x.reshape([-1, 2])) * 2 | m.view_as_complex(x.reshape([-1, 2])) * 2": "",
    "m.{}(x, y, z)": "lerp",
    "m.{}(p, x, y)": "where",
    "m.{}(x, 0.2, 0.8)": "clip",
    "m.{}(x, p, 0.0)": "masked_fill",
    "m.cast(s, 'int64') | s.long()": "",
    "m.scale(x, 2.0, 1.0) | x * 2 + 1": "",
    "m.stanh(s) | 1.7159 * m.tanh(0.67 * s)": "",
    "m.add_n([x, y, z]) | x + y + z": "",
    "F.{}(s)": """relu relu6 gelu silu swish/silu softplus mish elu celu selu leaky_relu hardswish hardsigmoid
        hardtanh softsign tanhshrink hardshrink softshrink log_sigmoid/logsigmoid glu""",
    "F.{}(x)": "elu selu",  # torch skips the exponential where all is positive
    "F.prelu(x2, channels)": "",
    "F.rrelu(s, training=False)": "",
    "F.thresholded_relu(s) | F.threshold(s, 1.0, 0.0)": "",
    "F.swiglu(s, y) | F.silu(s) * y": "",
    "F.maxout(x2, 2) | x2.unflatten(1, [16, 2]).amax(2)": "",
    "F.label_smooth(x) | x * 0.9 + 0.1 / n": "",
}
REDUCTIONS = {
    **{
        f"m.{{}}(x, {axis})": "sum mean amax amin argmax argmin var std logsumexp cumsum argsort sort"
        for axis in (0, 1)
    },
    **{f"F.{{}}(s, {axis})": "softmax log_softmax" for axis in (0, 1)},
    "m.{}(x, 1)": "max min nansum nanmean count_nonzero cummax cummin softmax",
    "m.{}(signs, 1)": "prod cumprod",
    "m.mode(a, 1)[0]": "",
    "m.{}(p, 1)": "all any",
    "m.{}(x)": "sum max diff trapezoid cumulative_trapezoid msort norm unique",
    "m.{}(a)": "unique unique_consecutive",
    "m.{}(p)": "nonzero argwhere",
    "m.{}(x, 5)": "topk",
    "m.{}(x, n // 2)": "kthvalue",
    "m.{}(x, 0.3, 1)": "quantile nanquantile",
    "m.{}(x, 1, mode='min') | m.{}(x, 1)": "median nanmedian",
    "m.reduce_as(x, row) | x.sum_to_size(n)": "",
    "m.searchsorted(edges, x)": "",
    "m.bucketize(x / 50, edges)": "",
    "m.isin(picks, i)": "",
    "m.bincount(a.flatten())": "",
    "m.histogram(x) | m.histc(x)": "",
    "m.histogram_bin_edges(x) | m.linspace(*m.aminmax(x), 101)": "",
}
CREATION = {
    "m.{}([n, n])": "zeros ones",
    "m.{}(x)": "zeros_like ones_like",
    "m.full([n, n], 2.0)": "",
    "m.full_like(x, 2.0)": "",
    "m.{}(n * n)": "arange",
    "m.range(0, n * n) | m.arange(0.0, n * n + 1)": "",
    "m.{}(0, 1, n * n)": "linspace logspace",
    "m.{}(n, n)": "eye tril_indices triu_indices",
    "m.{}(row)": "diag diagflat diag_embed vander",
    "m.meshgrid(row, row)[1] * 2 | m.meshgrid(row, row, indexing='ij')[1] * 2": "",
    "m.{}([x, y]) | m.{}(x, y)": "block_diag",
    "m.{}([row, row]) | m.{}(row, row)": "cartesian_prod",
    "F.one_hot(i, n)": "",
    "F.sequence_mask(i, n) | (m.arange(n) < i[:, None]).long()": "",
}
MOVES = {
    "m.{}(x) * 2": "flatten ravel squeeze atleast_1d atleast_2d atleast_3d positive",
    "m.{}(x, 0, 1) + y": "moveaxis swapaxes",
    "m.{}(x, [1, 0]) + y": "permute",
    "x.{}([-1, 4]) * 2": "reshape view",
    "v.view_as(x) * 2": "",
    "m.matrix_transpose(x) + y | x.mT + y": "",
    "m.unsqueeze(x, 1) * 2": "",
    "m.unflatten(x, 1, [4, -1]) * 2": "",
    "m.narrow(x, 1, 1, n - 2) * 2": "",
    "m.slice(x, [1], [1], [n]) * 2 | x[:, 1:] * 2": "",
    "m.crop(x, [n, n - 1], [0, 1]) * 2 | x[:, 1:] * 2": "",
    "m.strided_slice(x, [1], [0], [n], [2]) * 2 | x[:, ::2] * 2": "",
    "m.as_strided(x, [n, n // 2], [n, 2]) * 2": "",
    "x.unfold(1, 8, 4) * 2": "",
    "m.broadcast_to(row, [n, n]) * 2": "",
    "row.expand_as(x) * 2": "",
    "m.broadcast_tensors([row, x])[0] * 2 | m.broadcast_tensors(row, x)[0] * 2": "",
    "m.{}(stack, 2)[1] * 2": "hsplit vsplit dsplit tensor_split chunk",
    "m.split(x, [1, n - 1])[1] * 2": "",
    "m.{}(stack, 0)[1] * 2": "unbind unstack/unbind",
    "m.{}([x, y])": "hstack vstack dstack column_stack",
    "m.{}([x, y], 1)": "concat stack",
    "m.{}(x, [2, 2])": "tile",
    "m.{}(x, [1])": "flip",
    "m.{}(x) + y": "t rot90",
    "m.{}(x, 2, 1)": "roll repeat_interleave",
    "m.diagonal(stack, 0, 1, 2) * 2": "",
    "m.trace(x)": "",
    **dict.fromkeys(["x[i]", "x[:, i]", "x[p]"], ""),
    "m.{}(x, i, 0) | m.index_select(x, 0, i)": "gather index_select",
    "m.{}(x, picks, 1)": "take_along_axis/take_along_dim",
    "m.index_sample(x, picks) | m.gather(x, 1, picks)": "",
    "m.take(x, picks * n)": "",
    "m.gather_nd(x, pairs) | x[pairs[:, 0], pairs[:, 1]]": "",
    "m.masked_select(x, p)": "",
    "m.multiplex([x, y], i % 2) | m.where(i[:, None] % 2 == 0, x, y)": "",
    "m.index_add(x, i, 0, y) | m.index_add(x, 0, i, y)": "",
    "m.index_fill(x, i, 0, 1.0) | m.index_fill(x, 0, i, 1.0)": "",
    "m.index_put(x, (order,), y)": "",
    "m.scatter(x, order, y) | m.index_copy(x, 0, order, y)": "",
    "m.put_along_axis(x, picks, y, 1) | m.scatter(x, 1, picks, y)": "",
    "m.scatter_add(x, 1, picks, y)": "",
    "m.scatter_reduce(x, 1, picks, y, 'amax')": "",
    "m.scatter_nd_add(x, pairs, v) | m.index_put(x, pairs.unbind(1), v, True)": "",
    "m.scatter_nd(pairs, v, [n, n]) | m.zeros(n, n).index_put_(pairs.unbind(1), v, True)": "",
    "m.masked_scatter(x, p, y)": "",
    "m.select_scatter(x, row, 0, 1)": "",
    "m.diagonal_scatter(x, row)": "",
    "m.slice_scatter(x, y[1:], [0], [1], [n], [1]) | m.slice_scatter(x, y[1:], 0, 1)": "",
    "x.clone().{}(2.0)": "fill_ fill_diagonal_",
}
ALGEBRA = {
    "m.{}(s, y)": "matmul mm inner dist",
    "m.addmm(z, s, y)": "",
    "m.tensordot(s, y, 1)": "",
    "m.einsum('ij,kj->ik', s, y)": "",
    "m.bmm(stack, stack)": "",
    "m.mv(x, row)": "",
    "m.dot(v, v)": "",
    "m.outer(row, row)": "",
    "m.kron(rhs, x[:4, :4])": "",
    "m.cdist(points, points + 1)": "",
    "m.pdist(points)": "",
    "m.renorm(x, 2.0, 0, 1.0)": "",
    "m.{}(x)": "cov corrcoef",
    "m.linalg.{}(x)": "vector_norm matrix_norm",
    "m.linalg.vecdot(x, y)": "",
    "m.linalg.cross(triples, triples + 1)": "",
    "m.linalg.multi_dot([rhs, rhs, rhs])": "",
    "m.linalg.matrix_power(rhs, 3)": "",
    "m.linalg.{}(definite)": "cholesky inv pinv cond svdvals eigvalsh matrix_rank qr",
    "m.linalg.det(definite / 2)": "",
    "m.linalg.slogdet(definite)[1]": "",
    "m.linalg.eigh(definite)[0]": "",
    "m.linalg.svd(definite)[1]": "",
    "m.linalg.solve(definite, rhs)": "",
    "m.linalg.triangular_solve(definite, rhs) | m.linalg.solve_triangular(definite, rhs, upper=True)": "",
    "m.cholesky_solve(rhs, definite)": "",
    "m.fft.{}(c)": "fft ifft fft2 ifft2 fftn ifftn",
    "m.fft.{}(c[:, : n // 2 + 1])": "irfft irfft2 irfftn hfft hfft2 hfftn",
    "m.fft.{}(s)": "rfft rfft2 rfftn ihfft ihfft2 ihfftn fftshift ifftshift",
    "m.fft.{}(n * n)": "fftfreq rfftfreq",
    "m.signal.frame(v, n, n) + y | v.unfold(0, n, n).T + y": "",
    "m.signal.overlap_add(x, n // 2) | F.fold(x, (1, n * (n + 1) // 2), (1, n), stride=n // 2)": "",
    "m.signal.stft(v, 64) | m.stft(v, 64, window=m.ones(64), return_complex=True)": "",
    "m.signal.istft(spectrum, 64) | m.istft(spectrum, 64, window=m.ones(64))": "",
}
FUNCTIONAL = {
    "F.{}(x#, 2)": "avg_pool#d",
    "F.{}(x#, 3, 2)": "max_pool#d",
    "F.{}(x#, 3)": "adaptive_avg_pool#d adaptive_max_pool#d",
    "F.max_pool2d(x2, 2, return_mask=True) | F.max_pool2d(x2, 2, return_indices=True)": "",
    "F.max_unpool#d(x#, at#, 2)": "",
    "F.lp_pool1d(x1, 2, 2)": "",
    "F.lp_pool2d(x2, 2, 2)": "",
    "F.conv#d(x#, w#)": "",
    "F.conv#d_transpose(x#, w#) | F.conv_transpose#d(x#, w#)": "",
    "F.unfold(x2, 3)": "",
    "F.fold(columns, x2.shape[2:], 3, 1, 1)": "",
    "F.pad(x2, [1, 1, 1, 1], '{}')": "constant reflect replicate circular",
    "F.zeropad2d(x2, [1, 1, 1, 1]) | F.pad(x2, [1, 1, 1, 1])": "",
    "F.interpolate(x2, scale_factor=2, mode='{}')": "nearest bilinear bicubic",
    "F.interpolate(x2, scale_factor=0.75, mode='{}')": "nearest bilinear area",
    "F.interpolate(x1, scale_factor=2, mode='linear')": "",
    "F.{}(x3, scale_factor=2, mode='trilinear')": "upsample/interpolate",
    "F.grid_sample(x2, grid, align_corners=True)": "",
    "F.affine_grid(theta, [theta.shape[0], 1, n // 4, n // 4], True)": "",
    "F.{}(x2, 2)": "pixel_shuffle pixel_unshuffle channel_shuffle",
    "F.{}(x2, 4)": "group_norm",
    "F.{}(x2, 5)": "local_response_norm",
    "F.batch_norm(x2, channels, channels, channels, channels)": "",
    "F.instance_norm(x2)": "",
    "F.{}(s, [n], row)": "layer_norm rms_norm",
    "F.normalize(s)": "",
    "F.linear(s, y, row) | m.addmm(row, s, y)": "",
    "F.bilinear(narrow, narrow, forms)": "",
    "F.embedding(i, x)": "",
    "F.{}(heads, heads, heads) | F.{}(*[heads.transpose(1, 2)] * 3).transpose(1, 2)": (
        "scaled_dot_product_attention"
    ),
    "F.{}(x, y)": """cosine_similarity pairwise_distance mse_loss l1_loss smooth_l1_loss binary_cross_entropy
        binary_cross_entropy_with_logits kl_div poisson_nll_loss
        multi_label_soft_margin_loss/multilabel_soft_margin_loss""",
    "F.{}(s, i)": "cross_entropy nll_loss multi_margin_loss",
    "F.{}(s, signs)": "soft_margin_loss hinge_embedding_loss",
    "F.{}(x, y, z)": "gaussian_nll_loss triplet_margin_loss triplet_margin_with_distance_loss",
    "F.margin_ranking_loss(x, y, signs)": "",
    "F.cosine_embedding_loss(x, y, signs[0])": "",
    "F.{}(narrow, labels)": "multi_label_margin_loss/multilabel_margin_loss",
    "F.square_error_cost(x, y) | F.mse_loss(x, y, reduction='none')": "",
    "F.log_loss(x, y, 0.0) | F.binary_cross_entropy(x, y, reduction='none')": "",
    "F.softmax_with_cross_entropy(s, i[:, None]) | F.cross_entropy(s, i, reduction='none')": "",
    "F.ctc_loss(frames, words, frame_counts, word_counts)"
    " | F.ctc_loss(frames.log_softmax(2), words, frame_counts, word_counts)": "",
}
LAYERS = {
    "nn.{}()(s)": """CELU ELU GELU GLU Hardshrink Hardsigmoid Hardswish Hardtanh LeakyReLU LogSigmoid Mish
        PReLU ReLU ReLU6 SELU SiLU Swish/SiLU Sigmoid Softplus Softshrink Softsign Tanh Tanhshrink""",
    "nn.{}(-1)(s)": "Softmax LogSoftmax",
    "nn.ThresholdedReLU()(s) | nn.Threshold(1.0, 0.0)(s)": "",
    "nn.Maxout(2)(x2) | x2.unflatten(1, [16, 2]).amax(2)": "",
    "nn.{}()(x2)": "Softmax2D",
    "nn.{}(2)(x2)": "PixelShuffle PixelUnshuffle ChannelShuffle",
    "nn.{}(scale_factor=2)(x2)": "Upsample UpsamplingNearest2D UpsamplingBilinear2D",
    "nn.{}(2)(x#)": """AvgPool#D MaxPool#D ZeroPad#D Pad#D/ZeroPad#D ReflectionPad#D ReplicationPad#D
        CircularPad#D""",
    "nn.ConstantPad#D(2, 1.0)(x#)": "",
    "nn.{}(4)(x#)": "AdaptiveAvgPool#D AdaptiveMaxPool#D",
    "nn.MaxUnPool#D(2)(x#, at#) | nn.MaxUnpool#d(2)(x#, at#)": "",
    "nn.LPPool1D(2, 2)(x1)": "",
    "nn.LPPool2D(2, 2)(x2)": "",
    "nn.Unfold(3)(x2)": "",
    "nn.Flatten()(x2) * 2": "",
    "nn.Unflatten(1, [4, 8])(x2) * 2": "",
    "nn.Fold(max(n // 16, 8), 3, 1, 1)(columns)": "",
    "nn.{}(32)(x#)": "BatchNorm#D",
    "nn.{}(32)(x2)": "BatchNorm/BatchNorm2D SyncBatchNorm/BatchNorm2D",
    "nn.InstanceNorm#D(32)(x#) | nn.InstanceNorm#d(32, affine=True)(x#)": "",
    "nn.GroupNorm(4, 32)(x2)": "",
    "nn.LocalResponseNorm(5)(x2)": "",
    "nn.LayerNorm(256)(tokens)": "",
    "nn.Linear(256, 256)(tokens)": "",
    "nn.Bilinear(32, 32, 32)(narrow, narrow)": "",
    "nn.Embedding(n, n)(i)": "",
    "nn.Conv#D(32, 32, 3)(x#)": "",
    "nn.Conv2D(32, 32, 3, groups=32)(x2)": "",
    "nn.{}(32, 32, 4, 2)(x#)": "Conv#DTranspose/ConvTranspose#D",
    "nn.{}(256, 256)(step)": "SimpleRNNCell/RNNCell GRUCell",
    "nn.LSTMCell(256, 256)(step)[1] | nn.LSTMCell(256, 256)(step)": "",
    "nn.{}(256, 256, **batch_first)(tokens)": "SimpleRNN/RNN LSTM GRU",
    "nn.RNN(nn.GRUCell(256, 256))(tokens) | nn.GRU(256, 256, batch_first=True)(tokens)": "",
    "nn.BiRNN(nn.GRUCell(256, 256), nn.GRUCell(256, 256))(tokens)[0]"
    " | nn.GRU(256, 256, batch_first=True, bidirectional=True)(tokens)[0]": "",
    "nn.MultiHeadAttention(256, 4)(tokens)"
    " | nn.MultiheadAttention(256, 4, batch_first=True)(tokens, tokens, tokens, need_weights=False)[0]": "",
    "nn.TransformerEncoderLayer(256, 4, 512, **batch_first)(tokens)": "",
    "nn.TransformerDecoderLayer(256, 4, 512, **batch_first)(tokens, tokens)": "",
    "nn.TransformerEncoder(nn.TransformerEncoderLayer(256, 4, 512, **batch_first), 2)(tokens)": "",
    "nn.TransformerDecoder(nn.TransformerDecoderLayer(256, 4, 512, **batch_first), 2)(tokens, tokens)": "",
    "nn.Transformer(256, 4, 1, 1, 512, **batch_first)(tokens, tokens)": "",
    "nn.{}()(x, y)": """CosineSimilarity PairwiseDistance MSELoss L1Loss HuberLoss BCELoss BCEWithLogitsLoss
        KLDivLoss PoissonNLLLoss MultiLabelSoftMarginLoss""",
    "nn.{}()(s, i)": "CrossEntropyLoss NLLLoss MultiMarginLoss",
    "nn.{}()(s, signs)": "SoftMarginLoss HingeEmbeddingLoss",
    "nn.{}()(x, y, z)": "GaussianNLLLoss TripletMarginLoss TripletMarginWithDistanceLoss",
    "nn.MarginRankingLoss()(x, y, signs)": "",
    "nn.CosineEmbeddingLoss()(x, y, signs[0])": "",
    "nn.MultiLabelMarginLoss()(narrow, labels)": "",
    "nn.CTCLoss()(frames, words, frame_counts, word_counts)"
    " | nn.CTCLoss()(frames.log_softmax(2), words, frame_counts, word_counts)": "",
}
# These draw at random, or torch defines them a little otherwise, so only their times are compared.
UNCHECKED = {
    "m.{}([n, n])": "rand randn uniform/rand gaussian/randn",
    "m.{}(x)": "rand_like randn_like bernoulli",
    "m.normal(x, y)": "",
    "m.log_normal(shape=[n, n]) | m.empty(n, n).log_normal_()": "",
    "m.randint(0, 10, [n, n])": "",
    "m.randint_like(a, 0, 10)": "",
    "m.randperm(n * n)": "",
    "m.multinomial(x, 4)": "",
    "m.multinomial(x, n, True)": "",
    "x.clone().{}()": "cauchy_ exponential_ uniform_",
    "F.{}(s)": "dropout gumbel_softmax",
    "nn.RReLU()(s)": "",
    "F.dropout#d(x#)": "",
    "F.{}(x2, 0.5, training=True)": "alpha_dropout feature_alpha_dropout",
    "nn.{}()(x2)": "Dropout Dropout2D AlphaDropout FeatureAlphaDropout",
    "nn.Dropout3D()(x3)": "",
    "F.fractional_max_pool2d(x2, 5, 2) | F.fractional_max_pool2d(x2, 2, 5)": "",
    "F.fractional_max_pool3d(x3, 5, 2) | F.fractional_max_pool3d(x3, 2, 5)": "",
    "nn.FractionalMaxPool2D(5, 2)(x2) | nn.FractionalMaxPool2d(2, 5)(x2)": "",
    "nn.FractionalMaxPool3D(5, 2)(x3) | nn.FractionalMaxPool3d(2, 5)(x3)": "",
}
# torch has no such op, so these have a time and no ratio.
ALONE = {
    "F.temporal_shift(x2, x2.shape[0])": "",
    "F.gather_tree(beams, beams)": "",
    "F.dice_loss(x, i[:, None])": "",
    "F.sigmoid_focal_loss(s, y)": "",
    "F.npair_loss(points, points, row)": "",
    "nn.SpectralNorm([n, n])(x)": "",
    "V.{}(x2, boxes, box_counts, 3)": "roi_align roi_pool",
    "V.{}(3)(x2, boxes, box_counts)": "RoIAlign RoIPool",
    "V.deform_conv2d(x2, offsets, w2, padding=1)": "",
    "V.DeformConv2D(32, 32, 3, padding=1)(x2, offsets)": "",
    "V.ConvNormActivation(32, 32)(x2)": "",
    "V.nms(boxes)": "",
    "V.box_coder(boxes, [0.1, 0.1, 0.2, 0.2], boxes)": "",
    "V.prior_box(x2, x2, [4.0])": "",
    "V.yolo_box(x2, sizes, [4, 4, 8, 8], 11, 0.5, 8)": "",
    "V.distribute_fpn_proposals(boxes, 2, 5, 4, 8, rois_num=box_counts)[0]": "",
}


class Case(NamedTuple):
    ours: str
    theirs: str | None
    is_checked: bool


def _expanded(table: dict[str, str]) -> Iterator[tuple[str, str]]:
    for calls, names in table.items():
        calls = calls.split(" | ")
        for name in [name.split("/") for name in names.split() or [""]]:
            ours, theirs = calls[0].replace("{}", name[0]), calls[-1].replace("{}", name[-1])
            for rank in "123" if "#" in ours else " ":
                yield ours.replace("#", rank), re.sub(r"(?<=\d)D", "d", theirs.replace("#", rank))


CASES = [
    *(
        Case(ours, theirs, True)
        for table in (ELEMENTWISE, REDUCTIONS, CREATION, MOVES, ALGEBRA, FUNCTIONAL, LAYERS)
        for ours, theirs in _expanded(table)
    ),
    *(Case(ours, theirs, False) for ours, theirs in _expanded(UNCHECKED)),
    *(Case(ours, None, False) for ours, _ in _expanded(ALONE)),
]
