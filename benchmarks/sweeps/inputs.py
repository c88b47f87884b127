"""The arrays that the calls in `cases.py` name, for a matrix side of `n`."""

import numpy as np

SIDES = {"small": 16, "large": 1024}
PERIOD = 32


def arrays(n: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    batch, side, edge, order = 1 + n // 256, max(n // 16, 8), max(n // 64, 8), max(n // 4, 8)
    sequences = 1 + n // 128

    def unit(*shape: int) -> np.ndarray:
        return rng.uniform(0.01, 0.99, shape).astype("float32")

    def normal(*shape: int) -> np.ndarray:
        return rng.standard_normal(shape, "float32")

    def peaks(rank: int, size: int) -> np.ndarray:
        """Where a max-pool by 2 might have found each element of its result."""
        corners = np.ravel_multi_index(tuple(2 * np.indices([size] * rank)), [2 * size] * rank)
        return corners + rng.integers(0, 2, (batch, 32, *corners.shape))

    root, corners = normal(order, order) / order**0.5, unit(n, 2) * side * 0.7
    return {
        # Matrices: in (0, 1), of both signs, in float64, complex, of small integers, of bools and of signs.
        **dict(x=unit(n, n), y=unit(n, n), z=unit(n, n), s=normal(n, n), d=unit(n, n).astype("float64")),
        **dict(c=normal(n, n) + 1j * normal(n, n), a=rng.integers(1, 30, (n, n))),
        **dict(b=rng.integers(1, 30, (n, n)), p=unit(n, n) < 0.5, q=unit(n, n) < 0.5),
        "signs": np.sign(normal(n, n)),
        **dict(v=unit(n * n), row=unit(n), edges=np.sort(unit(n)), triples=normal(n * n // 4, 3)),
        **dict(points=normal(n, 16), stack=normal(16, order, order), rhs=normal(order, order)),
        "definite": root @ root.T + np.eye(order, dtype="float32"),
        # Positions below `n`: a vector, a permutation, a matrix of permutations, and coordinates.
        **dict(i=rng.integers(0, n, n), order=rng.permutation(n), picks=unit(n, n).argsort(1)),
        "labels": np.where(np.arange(32) < 4, unit(n, 32).argsort(1), -1),
        "pairs": rng.integers(0, n, (n * n, 2)),
        # Activations with 32 channels or 256 features, and what goes with them.
        **dict(x1=normal(batch, 32, side * side), x2=normal(batch, 32, side, side)),
        **dict(x3=normal(batch, 32, edge, edge, edge), channels=unit(32)),
        **dict(w1=normal(32, 32, 3), w2=normal(32, 32, 3, 3), w3=normal(32, 32, 3, 3, 3)),
        **dict(at1=peaks(1, side * side), at2=peaks(2, side), at3=peaks(3, edge)),
        **dict(columns=normal(batch, 32 * 9, side * side), grid=unit(batch, side, side, 2) * 2 - 1),
        **dict(theta=normal(batch, 2, 3), offsets=normal(batch, 18, side, side)),
        **dict(tokens=normal(sequences, side, 256), heads=normal(sequences, 4 * side, 4, 64)),
        **dict(step=normal(side, 256), narrow=normal(n, 32), forms=normal(32, 32, 32)),
        **dict(frames=normal(2 * side, sequences, 32), words=rng.integers(1, 32, (sequences, side // 2))),
        **dict(frame_counts=np.full(sequences, 2 * side), word_counts=np.full(sequences, side // 2)),
        **dict(beams=rng.integers(0, 4, (side, side, 4)), spectrum=normal(33, n * 16) + 0j),
        "boxes": np.concatenate([corners, corners + 1 + unit(n, 2) * side * 0.2], 1),
        **dict(box_counts=np.array([n] + [0] * (batch - 1), "int32"), sizes=np.full((batch, 2), n, "int32")),
    }


def parameter(shape: list[int]) -> np.ndarray:
    """Values that depend on the sum of the indices alone, and repeat.

    So two layers get the same weights though one transposes them, or joins three into one.
    """
    values = np.random.default_rng(0).standard_normal(PERIOD, "float32") / PERIOD
    return values[sum(np.indices(shape, sparse=True)) % PERIOD]
