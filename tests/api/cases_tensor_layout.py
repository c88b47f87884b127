"""Making tensors, rearranging them, and writing into them."""

import numpy as np

from tests.api.table import Table, floats, given

case = Table()
X, ROW, CUBE = floats("n", 3), floats(3), floats("b", 3, "m")

case(
    "to_tensor",
    lambda p: [
        p.to_tensor(v)
        for v in (
            1,
            1.5,
            True,
            [1, 2.0],
            [[1], [2]],
            np.float64(1),
            [np.ones(2)],
            np.ones(2, "int32"),
            1j,
            [],
        )
    ],
)
case(
    "to_tensor_of_tensors",
    lambda p, x: [p.to_tensor(x, "float64"), p.to_tensor([x[0, 0], x[1, 1]]), p.to_tensor([x.shape[0], 2])],
    X,
    smooth=False,
)
case(
    "copies",
    lambda p, x: [
        p.clone(x),
        p.assign(x),
        p.assign(x, p.zeros_like(x)),
        p.assign(np.arange(3)),
        p.as_tensor(x),
        p.asarray(x, dtype="float64"),
    ],
    X,
    smooth=False,
)
case(
    "constructors",
    lambda p: [p.tensor([1, 2]), p.from_numpy(np.ones(2)), p.Tensor([1, 2]), p.Tensor(np.ones(2))],
)
case(
    "filled",
    lambda p, x: [
        p.zeros([x.shape[0], 2]),
        p.ones(2, 3),
        p.ones([2], "int32"),
        p.zeros(shape=[], dtype="bool"),
        p.ones(p.shape(x)),
        p.zeros([0, 2]),
    ],
    X,
)
case(
    "full",
    lambda p, x, n: [
        p.full([2], 1),
        p.full([2], True),
        p.full([n, 2], 1.5, "int64"),
        p.full([2], x[0, 0]),
        p.full([1], x.shape[0], "int32"),
    ],
    X,
    given(3),
    smooth=False,
)
case(
    "like",
    lambda p, x: [
        p.zeros_like(x),
        p.ones_like(x, "int64"),
        p.full_like(x, 2.5),
        p.shape(p.empty_like(x)),
        p.shape(p.empty([2, 1])),
    ],
    X,
)
case(
    "new",
    lambda p, x: [
        x.new_zeros([2]),
        x.new_ones([1, 2], dtype="int32"),
        x.new_full([2], 3),
        p.shape(x.new_empty([2])),
    ],
    X,
)
case(
    "arange",
    lambda p: [
        p.arange(4),
        p.arange(2, 9, 3),
        p.arange(5, 0, -2),
        p.arange(5, 0),
        p.arange(3, dtype="float32"),
        p.arange(1, 1.3, 0.1),
        p.arange(0, 3, 1.0),
        p.arange(0, 4.0, 2, "int32"),
    ],
)
case(
    "arange_of_sizes",
    lambda p, x: [
        p.arange(x.shape[0]),
        p.arange(1, x.shape[0] * 2, 3),
        p.arange(x.shape[0] - 1, -1, -1),
        p.arange(0, x.shape[0], 0.5),
    ],
    X,
)
case(
    "arange_of_tensors",
    lambda p, n, f: [
        p.arange(n),
        p.arange(1, n, 2),
        p.arange(-n),
        p.arange(f),
        p.arange(0, n, f / 4, "float32"),
    ],
    given(5),
    given([2.5]),
    smooth=False,
)
case(
    "typed_constructors",
    lambda p: [
        f([0, 2])
        for f in (p.BoolTensor, p.ByteTensor, p.DoubleTensor, p.FloatTensor, p.IntTensor, p.LongTensor)
    ],
)
case("range", lambda p: [p.range(0, 5), p.range(2, 7, 2, "int64"), p.range(0, 1, 0.25)])
case(
    "linspace",
    lambda p, x: [
        p.linspace(-1, 1, x.shape[0]),
        p.linspace(0, 10, 4, "int32"),
        p.linspace(2, 3, 1),
        p.logspace(0, 2, 3),
        p.logspace(0, 1, 3, 2.0, "float64"),
    ],
    X,
)
case(
    "meshgrid",
    lambda p, x, y: [p.meshgrid(x, y), p.meshgrid([x, y, x]), p.meshgrid(x, y, indexing="xy")],
    floats("n"),
    ROW,
)
case("cartesian_prod", lambda p, x, y: p.cartesian_prod([x, y]), floats("n"), ROW)
case(
    "facts",
    lambda p, x: [
        p.shape(x),
        p.rank(x),
        p.numel(x),
        p.is_empty(x),
        x.size,
        x.dim(),
        x.ndimension(),
        x.element_size(),
        x.itemsize,
    ],
    CUBE,
    oracle=lambda p, x: [
        p.shape(x),
        p.rank(x),
        p.numel(x),
        p.is_empty(x),
        int(x.size),
        x.dim(),
        x.ndimension(),
        x.element_size(),
        x.itemsize,
    ],
)
case(
    "kinds",
    lambda p, x: [
        p.is_tensor(x),
        p.is_tensor(1),
        p.is_floating_point(x),
        x.is_integer(),
        x.is_complex(),
        p.tolist(x),
    ],
    ROW,
    smooth=False,
)
case(
    "limits",
    lambda p: [
        p.finfo("float32").eps,
        p.finfo(p.float16).max,
        p.finfo("float32").min,
        p.finfo("float32").tiny,
        p.iinfo(p.int8).min,
        p.iinfo("int32").max,
    ],
)
case(
    "cast",
    lambda p, x: [
        p.cast(x, "int32"),
        x.astype(p.bool),
        x.cast(np.float64),
        x.long(),
        x.int(),
        x.double().float(),
        x.bool(),
        x.short(),
        x.char(),
        x.abs().byte(),
        x.cfloat(),
    ],
    X,
)
case(
    "to",
    lambda p, x, y: [
        x.to("float64"),
        x.to("cpu", p.int32),
        x.to(y),
        x.type_as(y),
        x.cpu(),
        x.contiguous(),
        x.to(dtype="int64"),
    ],
    X,
    given([1]),
)

case(
    "reshape",
    lambda p, x: [
        x.reshape([-1]),
        p.reshape(x, [0, 0, -1]),
        x.reshape(3, -1),
        x.reshape([x.shape[0] * 3, 1, x.shape[2]]),
        p.reshape(x, shape=(0, 0, 0, 1)),
    ],
    CUBE,
)
case(
    "reshape_by_tensors",
    lambda p, x, s: [
        x.reshape([p.shape(x)[0], -1]),
        x.reshape(p.shape(x).flip(0)),
        x.reshape(s),
        x.reshape([s[2], -1]),
    ],
    CUBE,
    given([0, -1, 3]),
)
case(
    "reshape_empty",
    lambda p, x: [x.reshape([-1, 2]), x.reshape([0, 6]), x.reshape([2, 0, 3]), x.flatten(1)],
    floats(0, 2, 3),
)
case("view", lambda p, x: [x.view([-1, 3]), x.view(3, -1), x.view_as(x.flatten())], CUBE)
case(
    "flatten",
    lambda p, x: [
        x.flatten(),
        p.flatten(x, 1),
        x.flatten(0, -2),
        x.flatten(start_dim=1, end_dim=1),
        p.ravel(x),
        x[0, 0, 0].flatten(),
    ],
    CUBE,
)
case("unflatten", lambda p, x: [p.unflatten(x, 1, [2, -1]), x.unflatten(-1, (3, 2))], floats("n", 6))
case(
    "squeeze",
    lambda p, x: [x.squeeze(), p.squeeze(x, 0), x.squeeze([0, -1]), x.squeeze(1), x.squeeze(dim=2)],
    floats(1, 3, 1),
)
case(
    "unsqueeze",
    lambda p, x: [
        x.unsqueeze(0).squeeze(0),
        p.unsqueeze(x, -1),
        x.unsqueeze([0, 2]),
        x.unsqueeze([-1, -1]),
        x.unsqueeze([2, 0]),
    ],
    X,
)
case(
    "transpose",
    lambda p, x: [
        x.transpose([2, 0, 1]),
        p.transpose(x, perm=(0, -1, 1)),
        x.transpose(0, 2),
        x.transpose(dim0=1, dim1=2),
        p.swapaxes(x, 0, 1),
        p.swapdims(x, 1, 2),
    ],
    CUBE,
)
case(
    "permute",
    lambda p, x: [
        x.permute(1, 2, 0),
        p.permute(x, dims=[1, 0, 2]),
        x.T,
        x.mT,
        p.matrix_transpose(x),
        x[0].t(),
        p.moveaxis(x, 0, -1),
        p.moveaxis(x, [0, 1], [2, 0]),
    ],
    CUBE,
)
case("atleast", lambda p, x: [f(x[0, 0], x[0], x) for f in (p.atleast_1d, p.atleast_2d, p.atleast_3d)], X)
case(
    "slice",
    lambda p, x, n: [
        p.slice(x, [0, 2], [0, 1], [1, 99]),
        x.slice([2], [-2], [n]),
        p.strided_slice(x, [1, 2], [2, 0], [0, 9], [-1, 2]),
        p.narrow(x, 1, -2, 2),
    ],
    CUBE,
    given(4),
)
case("crop", lambda p, x: [p.crop(x, [2, 2], [1, 0]), p.crop(x, [-1, 1], [1, 2])], X)
case(
    "expand",
    lambda p, x, y: [
        x.expand([2, -1, 3]),
        x.expand(-1, 2),
        p.expand_as(x, y),
        p.broadcast_to(x, p.shape(y)),
        p.broadcast_tensors([x, y[:1]]),
    ],
    floats("n", 1),
    X,
)
case(
    "broadcast_shape", lambda p: [p.broadcast_shape([2, 1], [3]), p.broadcast_shapes([1], [2, 1], [4, 1, 3])]
)
case(
    "tile",
    lambda p, x: [
        p.tile(x, [2]),
        x.tile([2, 1, 2]),
        x.repeat(2, 1),
        x.tile([x.shape[0], 1]),
        p.tile(x, repeat_times=p.to_tensor([1, 2])),
    ],
    X,
)
case(
    "repeat_interleave",
    lambda p, x, n: [
        p.repeat_interleave(x, 2),
        x.repeat_interleave(2, 0),
        p.repeat_interleave(x, n, axis=1),
        p.repeat_interleave(x, n, 1, output_size=4),
    ],
    X,
    given([1, 0, 3]),
)
case(
    "flip",
    lambda p, x: [
        p.flip(x, 0),
        x.flip([1, -1]),
        p.reverse(x, [0]),
        *[p.rot90(x, k, [1, 2]) for k in (1, 2, -1)],
    ],
    CUBE,
)
case(
    "roll",
    lambda p, x: [p.roll(x, 2), x.roll(-1, 0), p.roll(x, (1, 7), (1, 2)), p.roll(x, x.shape[2] // 2, 2)],
    CUBE,
)
case(
    "unfold",
    lambda p, x: [p.unfold(x, 0, 3, 2), x.unfold(1, 2, 1), p.as_strided(x, [2, 2], [1, 3])],
    floats("h", 3),
)

case(
    "concat",
    lambda p, x, y: [
        p.concat([x, y]),
        p.cat((x, x), -1),
        p.concatenate([x]),
        p.concat([x, y[:0]], axis=0),
        p.concat(tensors=[x, x], dim=1),
    ],
    X,
    floats("m", 3),
)
case("stack", lambda p, x: [p.stack([x, x * 2]), p.stack([x, x], -1), p.stack([x[0, 0], x[1, 1]])], X)
case(
    "stacks",
    lambda p, x, y: [
        f([z, z + 1]) for f in (p.hstack, p.vstack, p.row_stack, p.dstack, p.column_stack) for z in (x, y)
    ],
    X,
    ROW,
)
case(
    "split",
    lambda p, x: [
        p.split(x, 3, 1),
        x.split([1, -1]),
        p.split(x, [2, -1, 1], axis=-1),
        p.chunk(x, 2, 1),
        x.chunk(3, dim=1),
        p.split(x, [x.shape[0] - 1, 1]),
    ],
    floats("n", 6),
)
case(
    "tensor_split",
    lambda p, x: [
        p.tensor_split(x, 2, 2),
        p.tensor_split(x, [1, 2], 1),
        p.hsplit(x, 2),
        p.vsplit(x, [1]),
        p.dsplit(x, 2),
    ],
    floats("n", 3, "m"),
)
case("unbind", lambda p, x: [p.unbind(x, 1), x.unstack(-2), p.unstack(x, 1, 3)], CUBE)

case("eye", lambda p, x: [p.eye(x.shape[0]), p.eye(2, 3, "int64")], X)
case(
    "triangles",
    lambda p, x: [p.tril(x), p.triu(x, 1), x.tril(-1), p.triu(x > 0), (x + 0).tril_(), (x + 0).triu_(1)],
    CUBE,
)
case("triangle_indices", lambda p: [p.tril_indices(3, 4, -1), p.triu_indices(3, offset=1)])
case(
    "diagonal",
    lambda p, x: [p.diagonal(x), x.diagonal(1, 1, 2), p.diagonal(x, -1, 2, 1), p.trace(x, 0, -2, -1)],
    CUBE,
)
case(
    "diag",
    lambda p, x, y: [
        p.diag(x),
        p.diag(x, -1),
        p.diag(y),
        p.diag(y, 1, 9),
        p.diagflat(x[:1], -1),
        p.diag_embed(x),
        p.diag_embed(x, 1, 0, 2),
    ],
    X,
    ROW,
)
case("diagonal_scatter", lambda p, x, y: p.diagonal_scatter(x, y, 1), floats(3, 4), ROW)
case(
    "fill_diagonal",
    lambda p, x: [
        (x + 0).fill_diagonal_(9),
        (x + 0).fill_diagonal_(9, 1),
        (x + 0).fill_diagonal_(9, wrap=True),
    ],
    floats("h", 3),
)
case("block_diag", lambda p, x, y: [p.block_diag([x, y, x]), p.vander(y), p.vander(y, 2, True)], X, ROW)

case(
    "index",
    lambda p, x, i: [
        x[0],
        x[:, -1],
        x[..., 1:],
        x[None, :, ::-1],
        x[:, i],
        x[:, [0, 2], :1],
        x[x > 0],
        x[:, i[0]],
        x[:, i, i // 2],
    ],
    CUBE,
    given([2, 0]),
)


def written(p, x, i):
    a, b, c, d = (x + 0 for _ in range(4))
    a[1:, 0] = 7
    b[:, i] = x[:, :2] * 2
    c[c < 0] = 0.5
    d[0] += 1
    return a, b, c, d


def written_through_views(p, x):
    y = x + 0
    y.reshape([-1])[0] = 1
    y.transpose([1, 0])[1, 1] = 2
    y.unsqueeze(0)[0, 2] = 3
    y.unbind(1)[2][0] = 4
    y.split(3, 1)[0][1] = 5
    return y


def reshaped_in_place(p, x):
    whole = x + 0
    row = whole[1]
    row.unsqueeze_(0)
    row[0, 0] = 9
    return [
        whole,
        row,
        p.reshape_(x + 0, [-1]),
        (x + 0).flatten_(),
        (x + 0).unsqueeze_(1).squeeze_(1),
        (x + 0).t_(),
        (x + 0).transpose_([1, 0]),
    ]


def overwritten(p, x):
    a, b, c = (p.ones_like(x) for _ in range(3))
    a.set_value(x)
    b.copy_(x, True)
    c.data = x * 2
    return a, b, c, (x + 0).zero_(), (x + 0).fill_(3)


case("written", written, X, given([2, 0]))
case("written_through_views", written_through_views, X)
case("reshaped_in_place", reshaped_in_place, X)
case("overwritten", overwritten, X, smooth=False)
