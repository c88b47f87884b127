"""Gathering, scattering, searching and sorting."""

from math import nan

from tests.api.table import Table, bools, floats, given, ints

case = Table()
X, CUBE = floats("n", 3), floats("b", 3, "m")
TIED = ints("n", "w", low=0, high=4)
PICKS = ints("k", low=0, high=3)
HOLES = given([[1.0, nan, 4.0, 2.0], [3.0, 0.0, 5.0, 9.0]])

case(
    "gather",
    lambda p, x, i: [
        p.gather(x, i),
        x.gather(i, axis=1),
        p.gather(x, i[0]),
        p.gather(x, i.unsqueeze(1)),
        p.gather(x, i[:0]),
        p.gather(x, i.astype("int32"), -1),
    ],
    X,
    PICKS,
)
case(
    "gather_as_torch",
    lambda p, x, i: [p.gather(x, 1, i), x.gather(dim=0, index=i)],
    X,
    ints(2, 2, low=0, high=3),
)
case(
    "index_select",
    lambda p, x, i: [
        p.index_select(x, i),
        x.index_select(i, axis=-1),
        p.index_select(x, 1, i),
        x.index_select(dim=1, index=i),
    ],
    X,
    PICKS,
)
case(
    "gather_nd",
    lambda p, x, i: [
        p.gather_nd(x, i),
        x.gather_nd(i[:, :1]),
        p.gather_nd(x, i[0]),
        p.gather_nd(x, i.unsqueeze(0)),
    ],
    floats(3, "n", 2),
    ints("k", 2, low=0, high=3),
)
case(
    "take_along_axis",
    lambda p, x, i: [
        p.take_along_axis(x, i, 1),
        p.take_along_dim(x, i[:1], -1),
        p.take_along_axis(x, i[:1], 1, False),
        p.index_sample(x, i),
    ],
    X,
    ints("n", 2, low=0, high=3),
)
case(
    "take",
    lambda p, x, i: [p.take(x, i), p.take(x, i * 9, "wrap"), x.take(i * 9, mode="clip")],
    X,
    ints(2, 2),
)
case(
    "masked_select",
    lambda p, x, m: [p.masked_select(x, x > 0), x.masked_select(m), p.masked_select(x, x > 9)],
    X,
    given([True, False, True]),
)
case("multiplex", lambda p, x, y, i: p.multiplex([x, y], i), X, X, ints("n", 1, low=0, high=2, dtype="int32"))
case(
    "scatter",
    lambda p, x, i, u: [p.scatter(x, i, u), p.scatter(x, i, u, overwrite=False), (x + 0).scatter_(i[:2], u)],
    X,
    given([2, 0, 2]),
    floats(3, 3),
)
case(
    "scatter_as_torch",
    lambda p, x, i: [
        p.scatter(x, 1, i, x * 2),
        x.scatter(dim=1, index=i, value=2.0),
        x.scatter(1, i, x, reduce="add"),
    ],
    X,
    given([[0], [2]]),
)
case(
    "scatter_nd",
    lambda p, x, i, u: [
        p.scatter_nd_add(x, i, u[:, 0]),
        p.scatter_nd_add(x, i[:, :1], u),
        p.scatter_nd(i, u, [3, 3, 3]),
    ],
    X,
    ints("k", 2, low=0, high=3),
    floats("k", 3),
)
case(
    "put_along_axis",
    lambda p, x, i, v: [
        p.put_along_axis(x, i, 5.0, 1),
        p.put_along_axis(x, i[:1], v[:1], 1),
        p.put_along_axis(x, i[:1], v[:1], 1, broadcast=False),
        (x + 0).put_along_axis_(i, v, -1),
    ],
    X,
    ints("n", 1, low=0, high=3),
    floats("n", 1),
)
case(
    "put_and_reduce",
    lambda p, x, i, v: [
        p.put_along_axis(x, i, v, 1, reduce, keep)
        for reduce in ("add", "mul", "mean", "amax", "amin")
        for keep in (True, False)
    ],
    X,
    ints("n", 3, low=0, high=3),
    X,
)
case(
    "scatter_reduce",
    lambda p, x, i, v: [
        p.scatter_add(x, 0, i, v),
        (x + 0).scatter_add_(0, i, v),
        p.scatter_reduce(x, 1, i, v, "prod"),
        p.scatter_reduce(x, 1, i, v, "sum", include_self=False),
    ],
    X,
    ints(2, 2, low=0, high=3),
    X,
)
case(
    "index_add",
    lambda p, x, i, v: [
        p.index_add(x, i, 1, v),
        (x + 0).index_add_(i, -1, v),
        p.index_fill(x, i, 1, 7),
        (x + 0).index_fill_(i, 0, 7),
    ],
    X,
    PICKS,
    floats("n", "k"),
)
case(
    "index_put",
    lambda p, x, i, v: [
        p.index_put(x, (i, i), v, True),
        p.index_put(x, (x > 0,), v[0]),
        (x + 0).index_put_((i[:1],), v[0]),
    ],
    X,
    PICKS,
    floats("k"),
)
case(
    "masked_fill",
    lambda p, x, m: [
        p.masked_fill(x, m, 2),
        x.masked_fill(x > 0, float("-inf")).exp(),
        (x + 0).masked_fill_(m, x[0, 0]),
    ],
    X,
    bools(3),
)
case(
    "masked_scatter",
    lambda p, x, v: [p.masked_scatter(x, x > 0, v), (x + 0).masked_scatter_(x > 1, v)],
    X,
    floats(12),
)
case(
    "slice_scatter",
    lambda p, x: [p.slice_scatter(x, x[:, :2] * 2, [1], [0], [3], [2]), p.select_scatter(x, x[:, 0], 1, 2)],
    X,
)

case(
    "where",
    lambda p, x, y: [
        p.where(x > 0, x, y),
        p.where(x > 0, 1, 0),
        p.where(x > 0, x, 0.0),
        p.where(x > 0),
        (x > 0).where(y, x),
        p.where_(x > 0, x + 0, x * 2),
    ],
    X,
    floats(3),
)
case(
    "nonzero",
    lambda p, x: [p.nonzero(x), x.nonzero(as_tuple=True), p.nonzero(x[0]), p.argwhere(x), p.nonzero(x * 0)],
    TIED,
)
case(
    "argmax",
    lambda p, x: [
        f(x, *a) for f in (p.argmax, p.argmin) for a in ((), (0,), (-1, True, "int32"), (None, True))
    ],
    TIED,
)
case(
    "sort",
    lambda p, x: [
        p.sort(x),
        x.sort(1, descending=True),
        p.argsort(x, 0),
        x.argsort(descending=True),
        p.msort(x),
    ],
    CUBE,
)
case("stable_sort", lambda p, x: [p.argsort(x, stable=True), p.argsort(x, 0, True, True)], TIED)
case("sort_nan", lambda p, x: [p.sort(x), p.argsort(x, descending=True), p.topk(x, 2)], HOLES, smooth=False)
case(
    "topk",
    lambda p, x, k: [
        p.topk(x, 2),
        x.topk(1, axis=1, largest=False),
        p.topk(x, k, 1),
        p.topk(x, k=x.shape[2]).indices,
    ],
    CUBE,
    given([2]),
)
case("kthvalue", lambda p, x: [p.kthvalue(x, 2), p.kthvalue(x, 3, 1, True)], CUBE)
case(
    "of_rank_0",
    lambda p, x: [p.mode(x), p.kthvalue(x, 1), p.topk(x, 1), p.sort(x), p.argsort(x), p.median(x)],
    floats(),
)
case("mode", lambda p, x: [p.mode(x), p.mode(x, 0, True)], TIED)
case(
    "searchsorted",
    lambda p, e, v: [
        p.searchsorted(e, v),
        p.searchsorted(e, v, True, True),
        p.bucketize(v, e),
        p.searchsorted(e, v, side="right"),
        p.searchsorted(v.sort(), v[:, :2]),
    ],
    given([0, 1, 1, 3]),
    TIED,
)
case(
    "median",
    lambda p, x: [
        p.median(x),
        p.median(x, 0),
        x.median(-1, True),
        p.median(x, 0, mode="min"),
        p.median(x, mode="min"),
    ],
    X,
)
case(
    "median_of_nan",
    lambda p, x: [
        p.median(x, 1),
        p.nanmedian(x),
        p.nanmedian(x, 1),
        p.nanmedian(x, 1, mode="min"),
        p.nanquantile(x, 0.3, 1),
        p.quantile(x, 0.3, 1),
    ],
    HOLES,
    smooth=False,
)
case(
    "quantile",
    lambda p, x: [
        p.quantile(x, 0.3),
        p.quantile(x, [0.1, 1.0], [0, 2], True),
        *[p.quantile(x, 0.4, 1, interpolation=i) for i in ("lower", "higher", "midpoint", "nearest")],
    ],
    CUBE,
)
case(
    "unique",
    lambda p, x: [
        p.unique(x),
        p.unique(x, True, True, True),
        p.unique(x[:, [0, 1]] // 2, True, True, True, 0),
        x.unique(return_counts=True, dtype="int32"),
    ],
    TIED,
)
case(
    "unique_consecutive",
    lambda p, x: [
        p.unique_consecutive(x),
        p.unique_consecutive(x, True, True),
        p.unique_consecutive(x[:2] // 3, True, True, 1),
    ],
    TIED,
)
case("bincount", lambda p, x, w: [p.bincount(x), p.bincount(x, w, 6)], PICKS, floats("k"))
case(
    "histogram",
    lambda p, x: [
        p.histogram(x, 4),
        p.histogram(x, 3, -1, 1),
        p.histogram(x, 3, weight=x * x),
        p.histogram(x, 3, density=True),
        p.histogram_bin_edges(x, 3),
    ],
    X,
    smooth=False,
)
