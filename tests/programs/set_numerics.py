"""Detection, losses and numerical algorithms."""

import math

import numpy as np

import graphlift as paddle
import graphlift.nn.functional as F
from tests.programs.harness import program


@program("f:n,3")
def farthest_point_sampling():
    def f(points):
        picks = paddle.zeros([3], "int64")
        distance = paddle.full([len(points)], 1e10)
        far = 0
        for i in range(3):
            picks[i] = far
            d = ((points - points[far]) ** 2).sum(-1)
            closer = d < distance
            distance[closer] = d[closer]
            far = distance.argmax()
        return picks

    return f


@program("f:n,2")
def k_means():
    def f(x):
        centres = x[:2].clone()
        for _ in range(10):
            label = ((x[:, None] - centres) ** 2).sum(-1).argmin(1)
            old = centres.clone()
            for k in range(2):
                members = x[label == k]
                if len(members):
                    centres[k] = members.mean(0)
            if paddle.allclose(old, centres):
                break
        return centres, label

    return f


@program("f:n,m")
def sinkhorn():
    def f(cost):
        kernel = paddle.exp(-cost)
        u, v = paddle.ones([cost.shape[0]]), paddle.ones([cost.shape[1]])
        for _ in range(50):
            u = 1 / cost.shape[0] / (kernel @ v)
            v = 1 / cost.shape[1] / (kernel.t() @ u)
        return u[:, None] * kernel * v

    return f


@program("i:n", "i:m")
def edit_distance():
    def f(a, b):
        n, m = len(a), len(b)
        table = paddle.zeros([n + 1, m + 1], "int64")
        table[:, 0], table[0] = paddle.arange(n + 1), paddle.arange(m + 1)
        for i in range(1, n + 1):
            for j in range(1, m + 1):
                cost = 0 if a[i - 1] == b[j - 1] else 1
                table[i, j] = min(table[i - 1, j] + 1, table[i, j - 1] + 1, table[i - 1, j - 1] + cost)
        return table[-1, -1]

    return f


@program("f:t,4")
def ctc_greedy_collapse():
    def f(logits):
        previous, kept = -1, [0]
        for label in logits.argmax(-1):
            label = int(label)
            if label not in (previous, 0):
                kept.append(label)
            previous = label
        return paddle.to_tensor(kept)

    return f


@program("f:n", "f:n", "b:n")
def generalised_advantage():
    def f(rewards, values, done):
        advantages, last = paddle.zeros_like(rewards), 0.0
        for t in range(len(rewards) - 2, -1, -1):
            alive = 1.0 - done[t].astype("float32")
            last = rewards[t] + 0.9 * values[t + 1] * alive - values[t] + 0.8 * alive * last
            advantages[t] = last
        return advantages

    return f


@program("f:n,4", "f:n")
def per_class_selection():
    def f(boxes, scores):
        results = []
        for c, threshold in enumerate((0.0, 0.8)):
            keep = scores > threshold
            if not keep.any():
                continue
            label = paddle.full([int(keep.sum()), 1], c, "float32")
            results.append(paddle.concat([label, boxes[keep]], 1))
        return paddle.concat(results) if results else paddle.zeros([0, 5])

    return f


@program("f:n,4")
def boxes_converted_in_place():
    def f(x):
        y = x.clone()
        y[..., :2] = x[..., :2] - x[..., 2:] / 2
        y[..., 2:] = x[..., :2] + x[..., 2:] / 2
        y[:, [0, 2]] = y[:, [0, 2]].clip(0, 1)
        y[:, 1::2] *= 2
        return y

    return f


@program("f:n,2,h,w")
def anchors_from_the_feature_size():
    def f(x):
        _, _, h, w = x.shape
        ys, xs = paddle.meshgrid(paddle.arange(h), paddle.arange(w))
        grid = paddle.stack([xs, ys], -1).astype("float32") + 0.5
        scale = paddle.to_tensor([w, h], dtype="float32")
        return (grid / scale).reshape([1, h * w, 2]) + x.flatten(2).transpose([0, 2, 1])

    return f


@program("f:n,3", "i:n")
def loss_dictionary():
    weights = {"ce": 1.0, "size": 0.5}

    def f(logits, labels):
        labels = labels % 3
        losses = {"ce": F.cross_entropy(logits, labels)}
        positive = labels > 0
        losses.update(size=logits[positive].abs().mean() if positive.sum() > 0 else logits.sum() * 0)
        losses["total"] = sum(weights[name] * value for name, value in losses.items())
        return losses

    return f


@program("f:n", "b:n")
def hard_negative_mining():
    def f(loss, positive):
        count = min(int((~positive).sum()), 2 * int(positive.sum()))
        if count == 0:
            return loss.mean()
        return paddle.topk(loss[~positive], count)[0].sum() / count

    return f


@program("f:n,n")
def power_iteration():
    def f(a):
        a = a @ a.t()
        v, value = paddle.ones([a.shape[0]]), None
        for _ in range(20):
            w = a @ v
            estimate = w.norm()
            v = w / estimate
            if value is not None and abs(estimate - value) < 0.05 * value:
                break
            value = estimate
        return estimate

    return f


@program("f:n,n", "f:n")
def forward_substitution():
    def f(a, b):
        a = a.tril() * 0.1 + paddle.eye(len(b))
        x = paddle.zeros_like(b)
        for i in range(len(b)):
            x[i] = (b[i] - (a[i, :i] * x[:i]).sum()) / a[i, i]
        return x

    return f


@program("f:n")
def insertion_sort():
    def f(x):
        x = x.clone()
        for i in range(1, len(x)):
            key, j = x[i].clone(), i - 1
            while j >= 0 and x[j] > key:
                x[j + 1] = x[j]
                j -= 1
            x[j + 1] = key
        return x

    return f


@program("f:n", "f:")
def binary_search():
    def f(x, wanted):
        x, low, high = x.sort(), 0, len(x)
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if x[middle] < wanted else (low, middle)
        return low

    return f


@program("f:n", "i:")
def double_buffered_diffusion():
    def f(x, steps):
        now, then = x.clone(), x.clone()
        for _ in range(steps):
            then[1:-1] = (now[:-2] + now[2:]) / 2
            now, then = then, now
        return now

    return f


@program("f:n")
def backtracking_line_search():
    def f(x):
        def loss(v):
            return (v**4).sum()

        step, gradient = 1.0, 4 * x**3
        while loss(x - step * gradient) > loss(x) - 0.1 * step * (gradient**2).sum():
            step *= 0.5
        return x - step * gradient, step

    return f


@program("f:n,t", "i:n")
def padded_rows_by_length():
    def f(x, lengths):
        rows = [row[: int(size) + 1] for row, size in zip(x, lengths)]
        longest = max(len(row) for row in rows)
        return paddle.stack([F.pad(row, [0, longest - len(row)]) for row in rows])

    return f


@program("f:n,3", "i:n")
def segment_means():
    def f(x, groups):
        means = [x[groups == g].mean(0) for g in paddle.unique(groups)]
        return paddle.stack(means)

    return f


@program("f:t")
def overlap_add():
    def f(x):
        out = paddle.zeros([len(x) + 2])
        for start in range(0, len(x) - 1, 2):
            frame = x[start : start + 3]
            out[start : start + len(frame)] += frame * 0.5
        return out

    return f


@program("f:t")
def continuous_integrate_and_fire():
    def f(alphas):
        total, fired = 0.0, [paddle.zeros([])]
        for alpha in F.sigmoid(alphas):
            total += alpha
            if total >= 1:
                fired.append(total)
                total -= 1
        return paddle.stack(fired)

    return f


@program("f:n,2", "i:n")
def length_regulator():
    def f(x, durations):
        frames = [x[0]]
        for row, count in zip(x, durations):
            frames.extend([row] * int(count))
        return paddle.stack(frames)

    return f


@program("f:n")
def next_power_of_two():
    def f(x):
        size = 2 ** math.ceil(math.log2(len(x)))
        return F.pad(x, [0, size - len(x)]), (len(x) - 1).__class__ is int

    return f


@program("f:n,t")
def square_root_of_a_size():
    def f(x):
        tiled = x.tile([1, x.shape[1]])
        side = int(math.sqrt(tiled.shape[1]))
        return tiled.reshape([-1, side, side]) / np.sqrt(side), int(np.prod(x.shape))

    return f


@program("f:n,3")
def gradient_clipping_by_hand():
    def f(x):
        parts = [x[:, i] * (i + 1) for i in range(3)]
        norm = math.sqrt(sum(float(part.square().sum()) for part in parts))
        if norm > 2:
            for part in parts:
                part.scale_(2 / norm)
        return parts

    return f


@program("f:n")
def not_a_number_replaced():
    def f(x):
        y = x.log()
        if paddle.isnan(y).any() or not math.isfinite(y.sum().item()):
            y = paddle.nan_to_num(y)
        return y

    return f


@program("f:n,n")
def greedy_matching():
    def f(cost):
        cost, pairs = cost.clone(), []
        while len(pairs) < len(cost):
            row, column = divmod(int(cost.argmin()), cost.shape[1])
            pairs.append((row, column))
            cost[row], cost[:, column] = float("inf"), float("inf")
        return paddle.to_tensor([row * 10 + column for row, column in pairs])

    return f


@program("b:n,n")
def reachable_nodes():
    def f(edges):
        seen = paddle.zeros([len(edges)], "bool")
        frontier = [0]
        while frontier:
            node = frontier.pop()
            if seen[node]:
                continue
            seen[node] = True
            frontier += [other for other in range(len(edges)) if edges[node, other]]
        return seen

    return f


@program("f:n")
def statistics_through_numpy():
    def f(x):
        values = x.numpy()
        if values.max() - values.min() > 2 and np.mean(np.abs(values)) > 0.3:
            values = (values - values.mean()) * 0.5
        return paddle.to_tensor(values)

    return f


@program("f:n")
def histogram_in_a_list():
    def f(x):
        counts = [0] * 3
        for value in x:
            counts[min(max(int(value + 1.5), 0), 2)] += 1
        return counts[0], counts[2], counts.index(max(counts))

    return f


@program("f:3")
def sorted_scalars():
    def f(x):
        low, middle, high = sorted([x[0], x[1], x[2]])
        return high - low, middle

    return f


@program("f:n,4")
def chunked_logsumexp():
    def f(x):
        peak, total = -float("inf"), 0.0
        for chunk in paddle.split(x, 2, axis=1):
            new = max(peak, chunk.max().item())
            total = total * math.exp(peak - new) + (chunk - new).exp().sum()
            peak = new
        return peak + total.log()

    return f
