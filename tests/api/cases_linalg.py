"""Products, norms and factorisations."""

from math import inf

from tests.api.table import Table, floats, given, ints

case = Table()
X, ROW, CUBE = floats("n", 3), floats(3), floats("b", 3, "m")
SQUARES = floats("b", 3, 3, dtype="float64")
TALL = floats("h", 3, dtype="float64")


def definite(p, x):
    return x @ x.mT + p.eye(3, dtype=x.dtype)


case(
    "matmul",
    lambda p, x, y, v: [
        p.matmul(x, y),
        x @ v,
        v @ y,
        v @ v,
        p.matmul(y, y, transpose_x=True),
        p.matmul(x, x, False, True),
        p.matmul(v, v, True, True),
    ],
    X,
    CUBE,
    ROW,
)
case("matmul_broadcast", lambda p, x, y: x @ y, floats("b", 1, 2, 3), floats("k", 3, 2))
case("matmul_integers", lambda p, x: x @ x.T, ints("n", 3))
case("matmul_empty", lambda p, x: [x @ x.T, x.T @ x], floats(0, 3))
case(
    "products",
    lambda p, x, y, v: [
        p.mm(x, x.T),
        p.bmm(y, y.mT),
        p.mv(x, v),
        p.dot(v, v),
        p.dot(x, x),
        p.vecdot(x, v),
        p.inner(x, x),
        p.outer(x, v),
        p.ger(v, v),
        p.linalg.multi_dot([x, x.T, x]),
    ],
    X,
    CUBE,
    ROW,
)
case(
    "addmm",
    lambda p, x, y: [
        p.addmm(x, x, x[:3], 0.5, 2.0),
        (x + 0).addmm_(x, x[:3]),
        p.baddbmm(y, y @ y.mT, y, beta=2.0),
        (y + 0).baddbmm_(y @ y.mT, y),
    ],
    X,
    CUBE,
)
case(
    "tensordot",
    lambda p, x, y: [
        p.tensordot(x, y, 1),
        p.tensordot(x, x, [[0, 1], [0, 1]]),
        p.tensordot(x, x, [1, 2]),
        p.tensordot(y, y, 0),
    ],
    CUBE,
    floats("m", 2),
)
case("kron", lambda p, x, v: [p.kron(x, x[:2]), p.kron(v, x)], X, ROW)
case("cross", lambda p, x, y: [p.cross(x, y, axis=1), p.cross(x[0], y[0])], X, X)

case(
    "einsum_products",
    lambda p, x, y: [
        p.einsum(e, x, y)
        for e in ("bij,jk->bik", "bij,jk", "...j,jk->k...", "bij,jk->", "bij,lk->bl", "bij , jk -> jbk")
    ],
    CUBE,
    floats("m", "k"),
)
case(
    "einsum_of_one",
    lambda p, x: [p.einsum(e, x) for e in ("bij->jib", "bii->bi", "bii", "...->...", "bij->b")],
    floats("b", "n", "n"),
)
case(
    "einsum_attention",
    lambda p, q, k: p.einsum("bnhd,bmhd->bhnm", q, k),
    floats("b", "n", 2, 3),
    floats("b", "m", 2, 3),
)
case(
    "einsum_of_three",
    lambda p, x, w, y: [p.einsum("bi,oij,bj->bo", x, w, y), p.einsum("bi,bj->bij", x[:1], y)],
    X,
    floats(2, 3, 4),
    floats("n", 4),
)

case(
    "norm",
    lambda p, x: [
        p.norm(x),
        x.norm(1),
        p.norm(x, inf, 1),
        p.norm(x, 3, -1, True),
        p.norm(x, "fro", [1, 2]),
        p.linalg.norm(x, axis=0),
        p.norm(x, 2, keepdim=True),
        x.norm(p=2, dim=1),
    ],
    CUBE,
)
case(
    "vector_norm",
    lambda p, x: [p.linalg.vector_norm(x, order, [0, 1]) for order in (2, 0, 1, -inf, 1.5)],
    CUBE,
)
case(
    "matrix_norm",
    lambda p, x: [p.linalg.matrix_norm(x, order, keepdim=order == 1) for order in ("fro", 1, -1, inf, -inf)],
    CUBE,
)
case("spectral_norms", lambda p, x: [p.linalg.matrix_norm(x, order) for order in ("nuc", 2, -2)], SQUARES)
case(
    "distances",
    lambda p, x, y: [p.dist(x, y[0]), p.dist(x, y[0], 1), p.cdist(x, y), p.cdist(x, y, 1.0)],
    X,
    floats("m", 3),
)
case("pdist", lambda p, x: [p.pdist(x), p.pdist(x, 1.0)], X)
case("renorm", lambda p, x: [p.renorm(x, 2.0, 0, 2.0), (x + 0).renorm_(1.0, -1, 3.0)], X)
case(
    "cov",
    lambda p, x, f: [
        p.linalg.cov(x),
        p.linalg.cov(x, False, False),
        p.linalg.cov(x[0]),
        p.linalg.cov(x, fweights=f, aweights=f * 0.5),
        p.linalg.corrcoef(x),
    ],
    floats(4, 3),
    given([1, 2, 3]),
)

case(
    "inverse",
    lambda p, x: [p.inverse(x), p.linalg.inv(x[0]), *[p.linalg.matrix_power(x, n) for n in (0, 1, 5, -2)]],
    SQUARES,
)
case(
    "determinant",
    lambda p, x: [p.linalg.det(x), p.linalg.slogdet(x), p.linalg.det(x[0].astype("float32"))],
    SQUARES,
)
case(
    "solve",
    lambda p, a, b: [
        p.linalg.solve(a, b),
        p.linalg.solve(a[0], b[:, 0]),
        p.linalg.solve(a[0], b.T, left=False),
    ],
    SQUARES,
    floats(3, "n", dtype="float64"),
)
case(
    "triangular_solve",
    lambda p, a, b: [
        p.linalg.triangular_solve(a, b, *flags) for flags in ((), (False, True), (True, False, True))
    ],
    SQUARES,
    floats(3, "n", dtype="float64"),
)
case(
    "cholesky",
    lambda p, x: [
        f
        for upper in (False, True)
        for f in (
            p.linalg.cholesky(definite(p, x), upper),
            p.linalg.cholesky_solve(x, p.linalg.cholesky(definite(p, x), upper), upper),
        )
    ],
    SQUARES,
)
# The sign of each vector is a free choice, so these compare magnitudes.
case(
    "qr",
    lambda p, x: [f.abs() for f in (*p.linalg.qr(x), p.linalg.qr(x, "r"), p.linalg.qr(x.T, "complete")[0])],
    TALL,
)
case(
    "svd",
    lambda p, x: [
        f.abs() for f in (*p.linalg.svd(x), p.linalg.svdvals(x), p.shape(p.linalg.svd(x, True)[0]))
    ],
    TALL,
)
case(
    "eigh",
    lambda p, x: [f.abs() for f in (*p.linalg.eigh(definite(p, x)), p.linalg.eigvalsh(x + x.mT, "U"))],
    SQUARES,
)
case(
    "pinv",
    lambda p, x: [
        p.linalg.pinv(x),
        p.linalg.pinv(x.T @ x, hermitian=True),
        p.linalg.cond(x),
        p.linalg.cond(x[:3], 1),
    ],
    TALL,
)
case(
    "matrix_rank",
    lambda p, x: [
        p.linalg.matrix_rank(x),
        p.linalg.matrix_rank(x[:, :1] @ x[:1]),
        p.linalg.matrix_rank(x, 99.0),
    ],
    TALL,
)
