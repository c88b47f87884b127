"""Small algorithms on tensors, with the Python idioms that go with them."""

import bisect
import enum
import functools
import heapq
import itertools
import math
import operator
from fractions import Fraction

import numpy as np

import graphlift as paddle
from tests.programs.harness import program


@program("f:n,n", "f:n")
def conjugate_gradient():
    def f(a, b):
        a = a @ a.T * 0.1 + paddle.eye(len(b))
        x, r = paddle.zeros_like(b), b
        p, old = r, r.dot(r)
        for _ in range(len(b)):
            step = old / p.dot(a @ p)
            x, r = x + step * p, r - step * (a @ p)
            if (new := r.dot(r)) < 1e-3:
                break
            p, old = r + new / old * p, new
        return x

    return f


@program("f:n,n")
def elimination_with_pivoting():
    def f(a):
        a, sign = a.clone(), 1
        for k in range(len(a)):
            pivot = k + int(a[k:, k].abs().argmax())
            if pivot != k:
                a[[k, pivot]] = a[[pivot, k]]
                sign = -sign
            a[k + 1 :] -= a[k + 1 :, k : k + 1] / a[k, k] * a[k]
        return sign * a.diagonal().prod()

    return f


@program("f:3,n")
def gram_schmidt():
    def f(rows):
        basis = []
        for row in rows:
            for q in basis:
                row = row - (row @ q) * q
            if row.norm() > 1e-2:
                basis.append(row / row.norm())
        return paddle.stack(basis)

    return f


@program("f:2,2", "i:")
def power_by_squaring():
    def f(a, n):
        n, result = int(n) + 3, paddle.eye(2)
        while n:
            if n & 1:
                result = result @ a
            a, n = a @ a, n >> 1
        return result

    return f


@program("f:n", "f:m")
def time_warping():
    def f(a, b):
        previous = [0.0] + [math.inf] * len(b)
        for x in a:
            row = [math.inf]
            for j, y in enumerate(b):
                row.append(abs(float(x - y)) + min(previous[j], previous[j + 1], row[-1]))
            previous = row
        return previous[-1]

    return f


@program("i:n", "i:n")
def union_find():
    def f(a, b):
        parent = paddle.arange(5)

        def find(i):
            while parent[i] != i:
                i = int(parent[i])
            return i

        for i, j in zip(a.tolist(), b.tolist()):
            parent[find(i)] = find(j)
        return paddle.to_tensor([find(i) for i in range(5)])

    return f


@program("i:n", "f:n")
def knapsack():
    def f(weights, values):
        best = paddle.zeros([7])
        for weight, value in zip(weights + 1, values):
            best[weight:] = paddle.maximum(best[weight:], best[:-weight] + value)
        return best

    return f


@program("f:n,n")
def shortest_paths():
    def f(cost):
        cost = cost.abs()
        for k in range(cost.shape[0]):
            cost = paddle.minimum(cost, cost[:, k, None] + cost[None, k])
        return cost

    return f


@program("f:n", "f:m")
def merge_of_sorted_vectors():
    def f(a, b):
        a, b, out, i, j = a.sort(), b.sort(), [], 0, 0
        while i < len(a) or j < len(b):
            if j == len(b) or (i < len(a) and a[i] <= b[j]):
                out.append(a[i])
                i += 1
            else:
                out.append(b[j])
                j += 1
        return paddle.stack(out)

    return f


@program("i:n")
def run_lengths():
    def f(x):
        values, counts = [x[0]], [0]
        for value in x:
            if value == values[-1]:
                counts[-1] += 1
            else:
                values.append(value)
                counts.append(1)
        return paddle.stack(values), paddle.to_tensor(counts)

    return f


@program("f:n")
def prefix_sums_by_doubling():
    def f(x):
        shift = 1
        while shift < x.shape[0]:
            x = paddle.concat([x[:shift], x[shift:] + x[:-shift]])
            shift *= 2
        return x

    return f


@program("f:8")
def recursive_transform():
    def hadamard(x):
        if len(x) == 1:
            return x
        a, b = map(hadamard, x.chunk(2))
        return paddle.concat([a + b, a - b])

    return hadamard


@program("f:n")
def series_until_small():
    def f(x):
        total, term = paddle.zeros_like(x), paddle.ones_like(x)
        for k in itertools.count(1):
            total += term
            term = term * x / k
            if term.abs().max() < 1e-3:
                return total

    return f


@program("f:")
def golden_section():
    def f(target):
        low, high, ratio = -4.0, 4.0, (5**0.5 - 1) / 2
        while high - low > 0.01:
            a, b = high - ratio * (high - low), low + ratio * (high - low)
            if abs(target - a) < abs(target - b):
                high = b
            else:
                low = a
        return (low + high) / 2

    return f


@program("i:n")
def greatest_common_divisor():
    return lambda x: functools.reduce(math.gcd, (int(v) * 6 for v in x))


@program("i:")
def digits_of_a_number():
    def f(n):
        n, digits = int(n) * 37 + 5, []
        while n > 0:
            n, digit = divmod(n, 3)
            digits.insert(0, digit)
        return paddle.to_tensor(digits)

    return f


@program("i:")
def sieve():
    def f(extra):
        prime = paddle.ones([20 + extra], "bool")
        prime[:2] = False
        for p in range(2, len(prime)):
            if prime[p]:
                prime[p * p :: p] = False
        return prime.nonzero()

    return f


@program("b:h,w")
def flood_fill():
    def f(free):
        reached = paddle.zeros_like(free)
        reached[0] = free[0]
        while True:
            grown = reached.clone()
            grown[1:] |= reached[:-1]
            grown[:, 1:] |= reached[:, :-1]
            grown &= free
            if paddle.equal_all(grown, reached):
                return reached
            reached = grown

    return f


@program("f:n,2")
def convex_chain():
    def f(points):
        def turn(o, a, b):
            return (a[0] - o[0]) * (b[1] - o[1]) - (a[1] - o[1]) * (b[0] - o[0])

        hull = []
        for point in points[points[:, 0].argsort()]:
            while len(hull) >= 2 and turn(hull[-2], hull[-1], point) <= 0:
                del hull[-1]
            hull.append(point)
        return paddle.stack(hull)

    return f


@program("f:4", export=False)
def decision_tree_walk():
    tree = (0, 0.0, (1, 0.5, 1.0, 2.0), (2, -0.5, 3.0, (3, 0.0, 4.0, 5.0)))

    def f(x):
        node = tree
        while isinstance(node, tuple):
            feature, threshold, left, right = node
            node = left if x[feature] < threshold else right
        return node

    return f


@program("i:n")
def state_machine_with_an_enum():
    class Phase(enum.Enum):
        IDLE, BUSY = range(2)

    def f(events):
        phase, changes = Phase.IDLE, 0
        for event in events:
            following = Phase.BUSY if event > 2 else Phase.IDLE
            changes += following is not phase
            phase = following
        return changes, phase.value

    return f


@program("i:n", "f:")
def tiny_stack_machine():
    operations = {0: operator.add, 1: operator.mul, 2: operator.sub}

    def f(code, x):
        for opcode in code.tolist():
            x = operations[opcode](x, 2.0) if opcode in operations else -x
        return x

    return f


@program("f:n")
def schedule_from_python_tools():
    def f(x):
        rate = float(Fraction(3, 4)) ** bisect.bisect([2, 5], 3)
        return x * rate + sum(heapq.nsmallest(2, [3, 1, 2]))

    return f


@program("f:n")
def piecewise_by_thresholds():
    def f(x):
        level = sum(x.mean() > edge for edge in (-0.5, 0.0, 0.5))
        return x * (1, 2, 4, 8)[level]

    return f


@program("f:n,3")
def best_of_several_candidates():
    def f(x):
        candidates = {"mean": x.mean(0), "max": x.max(0), "first": x[0]}
        errors = {name: (x - value).square().sum() for name, value in candidates.items()}
        return candidates[min(errors, key=errors.get)]

    return f


@program("f:n,3")
def pairs_of_columns():
    def f(x):
        return paddle.stack([a * b for a, b in itertools.combinations(x.unbind(1), 2)], 1)

    return f


@program("f:n,m")
def axes_moved_by_list_edits():
    def f(x):
        x = x[None]
        order = list(range(x.ndim))
        order.append(order.pop(1))
        shape = x.shape
        shape[0:1] = [2, 1]
        return x.transpose(order), x.expand(shape), math.prod(shape)

    return f


@program("f:n")
def horner_with_numpy_coefficients():
    def f(x):
        y = 0
        for c in np.polyfit([0, 1, 2], [1, 0, 3], 2).astype("float32"):
            y = y * x + c
        return y

    return f


@program("f:n")
def closures_made_in_a_loop():
    def f(x):
        steps = [lambda v, k=k: v * k if v.sum() > 0 else v + k for k in (2, -1, 3)]
        for step in steps:
            x = step(x)
        return x

    return f


@program("f:n")
def retry_with_more_jitter():
    def f(x):
        for jitter in (0.0, 0.5, 5.0):
            y = (x + jitter).sqrt()
            if paddle.isfinite(y).all():
                break
        else:
            raise RuntimeError("still not finite")
        return y, jitter

    return f


@program("f:n")
def batches_from_a_generator():
    def batches(x, size):
        for start in range(0, 4, size):
            yield start, x[start : start + size]

    return lambda x: paddle.concat([part + start for start, part in batches(x, 2)])


@program("f:n")
def peaks_counted_with_conditions():
    def f(x):
        peaks = [i for i in range(1, len(x) - 1) if x[i - 1] < x[i] > x[i + 1]]
        return len(peaks), peaks[0] if peaks else -1, any(i > 2 for i in peaks)

    return f


@program("f:n,2")
def complex_iteration():
    def f(points):
        c = paddle.complex(points[:, 0], points[:, 1]) * 0.5
        z, steps = c, 0
        while steps < 6 and z.abs().max() < 3:
            z, steps = z * z + c, steps + 1
        return z.real(), steps

    return f
