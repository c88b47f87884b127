"""Task heads, losses and their post-processing."""

import math

import numpy as np

import graphlift as paddle
import graphlift.nn.functional as F
from graphlift import nn
from tests.programs.harness import program
from tests.programs.set_models import layer


@program("f:n,2,h,w")
def yolo_grid_cached_on_first_use():
    def forward(self, x):
        if not hasattr(self, "anchors"):
            self.anchors = paddle.to_tensor([[1.0, 2.0]]).reshape([1, 2, 1, 1])
        return F.sigmoid(x) * self.anchors + paddle.arange(x.shape[3], dtype=x.dtype)

    return layer(forward)


@program("f:1,2,h,w")
def local_maxima():
    def f(heat):
        peaks = (F.max_pool2d(heat, 3, 1, 1) == heat) * heat
        scores, index = peaks.flatten(1).topk(min(5, heat.shape[2] * heat.shape[3]))
        return scores, index % heat.shape[3]

    return f


@program("f:n,4", "f:n")
def library_suppression():
    def f(raw, scores):
        boxes = paddle.concat([raw[:, :2], raw[:, :2] + raw[:, 2:].abs() + 1], 1)
        return boxes[paddle.vision.ops.nms(boxes, 0.3, scores)[:3]]

    return f


@program("f:n,m")
def dynamic_label_assignment():
    def f(cost):
        matched = paddle.zeros_like(cost)
        counts = F.sigmoid(cost).sum(1).astype("int64").clip(1, cost.shape[1])
        for row in range(cost.shape[0]):
            _, columns = paddle.topk(cost[row], k=counts[row], largest=False)
            matched[row, columns] = 1.0
        shared = matched.sum(0) > 1
        if shared.sum() > 0:
            matched[:, shared] = 0.0
        return matched

    return f


@program("f:n,2", "i:m")
def detections_split_by_image():
    def f(rows, counts):
        start, sums = 0, []
        for count in counts:
            sums.append(rows[start : start + count].sum(0))
            start += count
        return paddle.stack(sums)

    return f


@program("b:n,h,w")
def boxes_from_masks():
    def f(masks):
        boxes = paddle.zeros([masks.shape[0], 4], "int64")
        for i, mask in enumerate(masks):
            ys, xs = paddle.where(mask)
            if len(xs) > 0:
                boxes[i] = paddle.stack([xs.min(), ys.min(), xs.max(), ys.max()])
        return boxes

    return f


@program("f:n,h,w")
def masks_painted_by_score():
    def f(logits):
        canvas, label = paddle.zeros(logits.shape[1:], "int32"), 0
        for index in logits.mean([1, 2]).argsort(descending=True):
            free = (logits[index] > 0) & (canvas == 0)
            if free.sum().item() >= 2:
                label += 1
                canvas[free] = label
        return canvas

    return f


@program("f:n,3,h,w", "i:n,h,w")
def hard_pixel_loss():
    def f(logits, labels):
        labels = paddle.where(labels > 2, 255, labels)
        loss = F.cross_entropy(logits, labels, ignore_index=255, reduction="none", axis=1).flatten()
        least = max(int((labels != 255).sum()) // 4, 1)
        hard = loss[loss > 1.5]
        return (hard if hard.numel() >= least else loss.topk(least)[0]).mean()

    return f


@program("f:n,3", "i:n")
def angular_margin():
    def f(x, labels):
        cosine = F.normalize(x).clip(-0.99, 0.99)
        hot = F.one_hot(labels % 3, cosine.shape[1])
        return 8 * paddle.where(hot > 0, paddle.cos(paddle.acos(cosine) + math.radians(20)), cosine)

    return f


@program("f:n,3", "i:n")
def hardest_triplets():
    def f(x, labels):
        distance, same = paddle.cdist(x, x + 1), labels[:, None] == labels
        losses = [paddle.zeros([])]
        for i in range(len(x)):
            if not same[i].all():
                losses.append(F.relu(distance[i][same[i]].max() - distance[i][~same[i]].min() + 0.3))
        return paddle.stack(losses).sum()

    return f


@program("f:n,3")
def contrastive_logits():
    def f(x):
        both = paddle.concat([x, -x])
        similarity = (both @ both.T)[~paddle.eye(len(both)).astype("bool")]
        return similarity.reshape([len(both), -1]).logsumexp(1)

    return f


@program("f:t,3", "i:t")
def sequence_score_of_a_chain():
    def forward(self, emissions, tags):
        tags = tags % 3
        score = emissions[0, tags[0]]
        for t in range(1, len(tags)):
            score += self.moves[tags[t - 1], tags[t]] + emissions[t, tags[t]]
        return score

    return layer(forward, moves=paddle.create_parameter([3, 3], "float32"))


@program("f:t,s")
def monotonic_alignment():
    def f(value):
        path, column = paddle.zeros(value.shape, "int64"), value.shape[1] - 1
        for row in range(value.shape[0] - 1, -1, -1):
            path[row, column] = 1
            if column != 0 and (column >= row or value[row - 1, column] < value[row - 1, column - 1]):
                column -= 1
        return path

    return f


@program("f:n,t,3")
def attention_decoder_with_a_stop_gate():
    def forward(self, memory):
        frame, frames, weights = paddle.zeros([memory.shape[0], 3]), [], paddle.zeros(memory.shape[:2])
        while True:
            now = F.softmax((memory @ frame.unsqueeze(-1)).squeeze(-1) - weights)
            weights += now
            frame = self.fc((now.unsqueeze(-1) * memory).sum(1))
            frames += [frame]
            if F.sigmoid(frame[0, 0]) > 0.6 or len(frames) == 2 * memory.shape[1]:
                break
        return paddle.stack(frames, 1)

    return layer(forward, fc=nn.Linear(3, 3))


@program("f:n,t,3", "i:n")
def recurrent_encoder_with_lengths():
    def forward(self, x, lengths):
        out, (h, _) = self.rnn(x, sequence_length=lengths.clip(1, x.shape[1]))
        return out, paddle.concat([h[-2], h[-1]], -1)

    return layer(forward, rnn=nn.LSTM(3, 2, direction="bidirect"))


@program("f:n,t,2")
def trend_and_season():
    def f(x):
        padded = paddle.concat([x[:, :1].tile([1, 1, 1]), x, x[:, -1:]], 1)
        trend = F.avg_pool1d(padded.transpose([0, 2, 1]), 3, 1).transpose([0, 2, 1])
        return x - trend, trend

    return f


@program("f:n,t")
def top_lags_by_autocorrelation():
    def f(x):
        k = max(int(math.log(x.shape[1]) * 1.2), 1)
        weights, lags = x.mean(0).topk(k)
        out = paddle.zeros_like(x)
        for i in range(k):
            out = out + paddle.roll(x, -int(lags[i]), 1) * weights[i]
        return out

    return f


@program("f:n,2")
def quantile_heads():
    def forward(self, x):
        return {f"q{int(q * 100)}": head(x) for q, head in zip(self.levels, self.heads)}

    return layer(forward, levels=(0.1, 0.9), heads=nn.LayerList([nn.Linear(2, 1), nn.Linear(2, 1)]))


@program("f:n,2,h,w")
def generator_with_adaptive_norm():
    def forward(self, x):
        gain, shift = self.style(x.mean([2, 3])).unsqueeze([2, 3]).chunk(2, 1)
        return F.pixel_shuffle(self.conv(F.instance_norm(x) * (1 + gain) + shift), 2)

    return layer(forward, style=nn.Linear(2, 4), conv=nn.Conv2D(2, 4, 3, padding=1, padding_mode="reflect"))


@program("f:n,2,h,w")
def modulated_convolution():
    def forward(self, x):
        n, c, h, w = x.shape
        filters = self.weight[None] * x.mean([2, 3])[:, None, :, None, None]
        return paddle.concat([F.conv2d(x[i : i + 1], filters[i], padding=1) for i in range(n)])

    return layer(forward, weight=paddle.create_parameter([3, 2, 3, 3], "float32"))


@program("f:n,2,h,w")
def warped_by_a_flow():
    def f(flow):
        h, w = flow.shape[2:]
        ys, xs = paddle.meshgrid(paddle.linspace(-1, 1, h), paddle.linspace(-1, 1, w))
        scale = paddle.to_tensor([2 / max(w - 1, 1), 2 / max(h - 1, 1)])
        return F.grid_sample(flow, paddle.stack([xs, ys], -1) + flow.transpose([0, 2, 3, 1]) * scale)

    return f


@program("f:1,2,h,w")
def cost_volume():
    def f(x):
        volume = paddle.zeros([1, 2, *x.shape[2:]])
        for d in range(2):
            volume[:, d, :, d:] = (x[..., d:] * x[..., : x.shape[3] - d]).mean(1)
        return volume

    return f


@program("f:n,3")
def points_into_voxels():
    def f(points):
        cells = (points.clip(-1, 0.99) + 1).astype("int64") @ paddle.to_tensor([4, 2, 1])
        found, inverse, counts = paddle.unique(cells, return_inverse=True, return_counts=True)
        sums = paddle.scatter_nd(inverse[:, None], points, [len(found), 3])
        return sums / counts[:, None]

    return f


@program("f:n,3")
def positional_frequencies():
    bands = 2.0 ** np.arange(3)
    return lambda x: paddle.concat(
        [x] + [f(x * band) for band in bands for f in (paddle.sin, paddle.cos)], -1
    )


@program("f:n,t")
def volume_rendering_weights():
    def f(density):
        alpha = 1 - paddle.exp(-F.relu(density))
        clear = paddle.cumprod(paddle.concat([paddle.ones_like(alpha[:, :1]), 1 - alpha + 1e-6], -1), -1)
        return alpha * clear[:, :-1]

    return f


@program("f:3,3")
def rotation_to_quaternion_by_cases():
    def f(m):
        trace = m.trace()
        if trace > 0:
            parts = [trace + 1, m[2, 1] - m[1, 2]]
        elif m[0, 0] > m[1, 1] and m[0, 0] > m[2, 2]:
            parts = [m[2, 1] - m[1, 2], 1 + 2 * m[0, 0] - trace]
        else:
            parts = [m[0, 2] - m[2, 0], m[0, 1] + m[1, 0]]
        return F.normalize(paddle.stack(parts), axis=0)

    return f


@program("i:n,3", "f:n,2")
def factorisation_machine():
    def forward(self, ids, dense):
        fields = paddle.stack([table(ids[:, i]) for i, table in enumerate(self.tables)] + [dense], 1)
        return 0.5 * (fields.sum(1) ** 2 - (fields**2).sum(1)).sum(1)

    return layer(forward, tables=nn.LayerList([nn.Embedding(5, 2) for _ in range(3)]))


@program("f:n,3,2")
def capsule_routing():
    def f(votes):
        logits = paddle.zeros(votes.shape[:2])
        for round_ in range(3):
            out = (F.softmax(logits, 1)[..., None] * votes).sum(0)
            if round_ != 2:
                logits += (votes * out).sum(-1)
        return out

    return f


@program("f:n,3")
def guidance_only_for_early_steps():
    def forward(self, x):
        for t in paddle.linspace(1, 0.1, 4):
            batch = paddle.concat([x, x * 0]) if t > 0.5 else x
            noise = self.net(batch)
            if t > 0.5:
                guided, plain = noise.chunk(2)
                noise = plain + 3 * (guided - plain)
            x = x - t * noise
        return x

    return layer(forward, net=nn.Linear(3, 3))


@program("i:t", "f:m,2")
def image_tokens_spliced_into_text():
    def forward(self, ids, image):
        pieces, start = [], 0
        for position in (ids == 4).nonzero().flatten():
            pieces += [self.embed(ids[start:position]), image]
            start = position + 1
        return paddle.concat([*[], paddle.concat(pieces + [self.embed(ids[start:])])])

    return layer(forward, embed=nn.Embedding(5, 2))


@program("f:t,4")
def text_and_confidence():
    def f(logits):
        best, labels = F.softmax(logits).max(-1), logits.argmax(-1)
        keep = paddle.ones([len(labels)], "bool")
        keep[1:] = labels[1:] != labels[:-1]
        keep &= labels != 0
        return labels[keep], best[keep].mean() if keep.any() else 0.0

    return f


@program("f:n,4")
def tokens_over_capacity_are_dropped():
    def f(logits):
        hot = F.one_hot(logits.argmax(-1), 4)
        capacity = math.ceil(len(logits) / 4 * 1.25)
        return hot * (hot.cumsum(0) <= capacity)

    return f


@program("f:n,4")
def blockwise_quantisation():
    def f(x):
        peak = x.abs().max().item()
        scale = 1.0 if peak == 0 else 2 ** math.floor(math.log2(127 / peak))
        return (x * scale).round().astype("int8"), 1 / scale

    return f
