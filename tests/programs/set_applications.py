"""Pieces of vision, language, speech and time-series models."""

import math

import numpy as np

import graphlift as paddle
import graphlift.nn.functional as F
from graphlift import nn
from tests.programs.harness import program
from tests.programs.set_models import layer


@program("f:n,2,h,w")
def unet_skip_connections():
    def forward(self, x):
        skips = []
        for down in self.downs:
            skips.append(x)
            x = down(x)
        for up in self.ups:
            x, skip = up(x), skips.pop()
            if x.shape[2:] != skip.shape[2:]:
                x = x[:, :, : skip.shape[2], : skip.shape[3]]
            x = x + skip
        return x

    downs = nn.LayerList([nn.Conv2D(2, 2, 3, 2, 1) for _ in range(2)])
    return layer(forward, downs=downs, ups=nn.LayerList([nn.Conv2DTranspose(2, 2, 2, 2) for _ in range(2)]))


@program("f:1,1,h,w")
def tiled_inference():
    def forward(self, x):
        out, count = paddle.zeros_like(x), paddle.zeros_like(x)
        for top in range(0, x.shape[2], 2):
            for left in range(0, x.shape[3], 2):
                window = (..., slice(top, top + 3), slice(left, left + 3))
                out[window] += self.conv(x[window])
                count[window] += 1
        return out / count

    return layer(forward, conv=nn.Conv2D(1, 1, 3, padding=1))


@program("f:n,2,h,w")
def flips_as_augmentation():
    def forward(self, x):
        outputs = [self.conv(x.flip(axes)).flip(axes) if axes else self.conv(x) for axes in ([], [2], [2, 3])]
        return sum(outputs) / len(outputs)

    return layer(forward, conv=nn.Conv2D(2, 1, 1))


@program("f:n,2,h,w")
def pyramid_pooling():
    def f(x):
        size = paddle.shape(x)[2:]
        pooled = [F.adaptive_avg_pool2d(x, bins) for bins in (1, 2)]
        return paddle.concat([x, *(F.interpolate(p, size, mode="bilinear") for p in pooled)], axis=1)

    return f


@program("f:n,1,h,w")
def resized_by_the_longer_side():
    def f(x):
        h, w = x.shape[-2:]
        scale = 8 / max(h, w)
        return F.interpolate(x, (round(h * scale), int(w * scale + 0.5)))

    return f


@program("f:n,4,h,w")
def channel_shuffle_and_squeeze():
    def forward(self, x):
        n, c, h, w = x.shape
        x = x.reshape([n, 2, c // 2, h, w]).transpose([0, 2, 1, 3, 4]).reshape([0, c, h, w])
        return x * F.hardsigmoid(self.gate(x.mean([2, 3], keepdim=True)))

    return layer(forward, gate=nn.Conv2D(4, 4, 1))


@program("f:n,2,h,w")
def heatmap_peaks_refined():
    def f(maps):
        n, k, h, w = maps.shape
        flat = maps.reshape([n, k, -1]).argmax(-1)
        points = paddle.stack([flat % w, flat // w], -1).astype("float32")
        for i in range(n):
            for j in range(k):
                px, py = int(points[i, j, 0]), int(points[i, j, 1])
                if 0 < px < w - 1:
                    points[i, j, 0] += 0.25 * paddle.sign(maps[i, j, py, px + 1] - maps[i, j, py, px - 1])
        return points

    return f


@program("f:n,2", "f:n")
def soft_suppression():
    def f(centres, scores):
        scores, kept = F.sigmoid(scores), []
        while scores.numel() > 0:
            best = scores.argmax()
            kept.append(scores[best])
            near = paddle.exp(-((centres - centres[best]) ** 2).sum(-1))
            scores = scores * (1 - near)
            alive = scores > 0.2
            centres, scores = centres[alive], scores[alive]
        return paddle.stack(kept)

    return f


@program("f:n,4")
def boxes_sent_to_levels():
    def f(boxes):
        level = paddle.floor(paddle.log2(boxes.abs().sum(1) + 1)).clip(0, 2).astype("int64")
        order = [paddle.nonzero(level == k).squeeze(1) for k in range(3)]
        features = [boxes[index] * (k + 1) for k, index in enumerate(order) if index.shape[0] >= 0]
        return paddle.concat(features)[paddle.argsort(paddle.concat(order))]

    return f


@program("f:n,t,4")
def token_pruning():
    def forward(self, x):
        for block in self.blocks:
            x = block(x)
            keep = max(1, x.shape[1] * 2 // 3)
            index = x.norm(axis=-1).topk(keep, axis=1)[1]
            x = paddle.take_along_axis(x, index.unsqueeze(-1).expand([-1, -1, 4]), 1)
        return x

    return layer(forward, blocks=nn.LayerList([nn.Linear(4, 4) for _ in range(2)]))


@program("f:n,t,4")
def rotary_embedding():
    def f(x):
        inverse = 1.0 / 100 ** (paddle.arange(0, 4, 2, dtype="float32") / 4)
        angles = paddle.outer(paddle.arange(x.shape[1], dtype="float32"), inverse).tile([1, 2])
        a, b = x[..., :2], x[..., 2:]
        return x * angles.cos() + paddle.concat((-b, a), axis=-1) * angles.sin()

    return f


@program("i:n,t")
def encoder_with_optional_outputs():
    def forward(self, ids, mask=None, output_hidden_states=True, return_dict=False):
        if mask is None:
            mask = ((ids == 0).astype("float32") * -1e4).unsqueeze([1, 2])
        x, states = self.embed(ids), () if output_hidden_states else None
        for block in self.blocks:
            x = block(x, mask)
            if output_hidden_states:
                states += (x,)
        return tuple(v for v in (x, None, states) if v is not None)

    blocks = nn.LayerList([nn.TransformerEncoderLayer(4, 2, 8) for _ in range(2)])
    return layer(forward, embed=nn.Embedding(5, 4), blocks=blocks)


@program("f:n,t,4")
def decoder_with_the_library_cache():
    def forward(self, memory):
        cache, x = self.decoder.gen_cache(memory), memory[:, :1]
        outputs = []
        for _ in range(memory.shape[1]):
            x, cache = self.decoder(x, memory, cache=cache)
            outputs.append(x)
        return paddle.concat(outputs, 1)

    return layer(forward, decoder=nn.TransformerDecoder(nn.TransformerDecoderLayer(4, 2, 8), 2))


@program("i:1,t")
def logits_processors_in_a_list():
    class MinLength:
        def __call__(self, ids, logits):
            if ids.shape[-1] < 5:
                logits[:, 0] = -1e9
            return logits

    class Processors(list):
        def __call__(self, ids, logits):
            for processor in self:
                logits = processor(ids, logits)
            return logits

    def forward(self, ids):
        processors = Processors([MinLength(), lambda ids, logits: logits / 0.7])
        while True:
            token = processors(ids, self.head(self.embed(ids[:, -1]))).argmax(-1, keepdim=True)
            ids = paddle.concat([ids, token], 1)
            if token == 0 or ids.shape[1] >= 9:
                return ids

    return layer(forward, embed=nn.Embedding(5, 4), head=nn.Linear(4, 5))


@program("i:n,1")
def model_kwargs_updated_in_a_loop():
    def forward(self, ids):
        kwargs = {"past": None, "mask": paddle.ones_like(ids)}
        unfinished = paddle.ones([ids.shape[0], 1], "bool")
        while unfinished.any() and kwargs["mask"].shape[1] < 6:
            h = self.embed(ids[:, -1])
            if kwargs.get("past") is not None:
                h = h + kwargs["past"].mean(1)
            kwargs["past"] = (
                h[:, None] if kwargs["past"] is None else paddle.concat([kwargs["past"], h[:, None]], 1)
            )
            kwargs["mask"] = F.pad(kwargs["mask"], [0, 0, 0, 1], value=1)
            ids = h.argmax(-1, keepdim=True)
            unfinished &= ids != 0
        return ids, kwargs["mask"]

    return layer(forward, embed=nn.Embedding(5, 4))


@program("i:t")
def banned_bigrams():
    def f(ids):
        scores = paddle.zeros([5])
        for first, second in zip(ids[:-1], ids[1:]):
            if first == ids[-1]:
                scores[second] = -1.0
        return scores

    return f


@program("f:n,5")
def nucleus_filter():
    def f(logits):
        order = logits.argsort(descending=True)
        drop = F.softmax(logits.take_along_axis(order, 1)).cumsum(-1) > 0.8
        drop[:, 1:] = drop[:, :-1].clone()
        drop[:, 0] = False
        return logits.masked_fill(
            paddle.put_along_axis(drop.astype("int64"), order, drop.astype("int64"), 1) > 0, -9.0
        )

    return f


@program("i:t", "i:t")
def speculative_acceptance():
    def f(draft, target):
        accepted = 0
        for a, b in zip(draft, target):
            if a > b:
                break
            accepted += 1
        else:
            return draft
        return paddle.concat([draft[:accepted], target[accepted : accepted + 1]])

    return f


@program("i:t")
def spans_from_tags():
    def f(tags):
        spans, start = [paddle.to_tensor([0, 0])], None
        for i, tag in enumerate(tags):
            if tag > 2 and start is None:
                start = i
            elif tag <= 2 and start is not None:
                spans.append(paddle.to_tensor([start, i]))
                start = None
        return paddle.stack(spans)

    return f


@program("f:t", "f:t")
def best_answer_span():
    def f(start, end):
        best, span = -float("inf"), (0, 0)
        for i in range(len(start)):
            for j in range(i, min(i + 3, len(end))):
                if (score := start[i] + end[j]) > best:
                    best, span = score, (i, j)
        return span

    return f


@program("f:t,4")
def transducer_greedy_decode():
    def forward(self, frames):
        tokens, state, t, emitted = [1], paddle.zeros([4]), 0, 0
        while t < len(frames):
            token = self.joint(paddle.tanh(frames[t] + state)).argmax().item()
            if token == 0 or emitted == 2:
                t, emitted = t + 1, 0
                continue
            tokens.append(token)
            state = self.embed(paddle.to_tensor(tokens[-1]))
            emitted += 1
        return paddle.to_tensor(tokens)

    return layer(forward, joint=nn.Linear(4, 3), embed=nn.Embedding(3, 4))


@program("f:1,2,t")
def streaming_convolution():
    def forward(self, x):
        cache, pieces = paddle.zeros([1, 2, 0]), []
        for start in range(0, x.shape[-1], 2):
            chunk = x[:, :, start : start + 2]
            chunk = (
                F.pad(chunk, [2, 0], data_format="NCL")
                if cache.shape[2] == 0
                else paddle.concat([cache, chunk], 2)
            )
            cache = chunk[:, :, -2:]
            pieces.append(self.conv(chunk))
        return paddle.concat(pieces, -1)

    return layer(forward, conv=nn.Conv1D(2, 2, 3))


@program("f:n,t", "i:n")
def masked_mean_and_variance():
    def f(x, lengths):
        lengths = lengths.clip(1, x.shape[1])
        mask = paddle.arange(int(lengths.max())).unsqueeze(0) < lengths.unsqueeze(1)
        x = x[:, : mask.shape[1]] * mask
        return x.sum(1) / lengths

    return f


@program("f:n,8")
def frames_and_spectrum():
    def f(x):
        window = paddle.to_tensor(np.hanning(4), dtype="float32")
        frames = paddle.stack([x[:, i : i + 4] * window for i in range(0, 5, 2)], 1)
        return paddle.fft.rfft(frames).abs()

    return f


@program("f:n,t,2")
def selective_scan():
    def forward(self, x):
        h, ys = 0, paddle.empty_like(x)
        decay = F.sigmoid(self.gate(x))
        for t in range(x.shape[1]):
            h = decay[:, t] * h + x[:, t]
            ys[:, t] = h
        return ys

    return layer(forward, gate=nn.Linear(2, 2))


@program("f:n,4", "i:")
def autoregressive_forecast():
    def forward(self, window, horizon):
        forecasts = [window[:, -1:]]
        for _ in range(horizon.item()):
            forecasts += [self.net(window)]
            window = paddle.concat([window[:, 1:], forecasts[-1]], 1)
        return paddle.concat(forecasts, 1)

    return layer(forward, net=nn.Linear(4, 1))


@program("f:t,2", "b:t")
def kalman_filter_with_gaps():
    def f(observations, present):
        mean, variance = paddle.zeros([2]), paddle.eye(2)
        for z, seen in zip(observations, present):
            variance = variance + 0.1 * paddle.eye(2)
            if not seen:
                continue
            gain = variance @ paddle.linalg.inv(variance + paddle.eye(2))
            mean, variance = mean + gain @ (z - mean), variance - gain @ variance
        return mean, variance

    return f


@program("f:t")
def dominant_period_folding():
    def f(x):
        period = int(x.argmax()) % 3 + 1
        if len(x) % period != 0:
            x = paddle.concat([x, paddle.zeros([period - len(x) % period])])
        return x.reshape([-1, period]).mean(0)

    return f


@program("f:n,2", "i:m,2")
def message_passing():
    def forward(self, x, edges):
        source, target = (edges % len(x)).t()
        for _ in range(2):
            messages = paddle.zeros_like(x).index_add_(target, 0, self.fc(x[source]))
            x = F.relu(x + messages)
        return x

    return layer(forward, fc=nn.Linear(2, 2))


@program("f:n,4")
def residual_vector_quantiser():
    def forward(self, x):
        codes, total = [], 0.0
        for book in self.books:
            code = paddle.cdist(x, book).argmin(-1)
            x, total = x - book[code], total + book[code]
            codes.append(code)
        return paddle.stack(codes), total

    books = nn.ParameterList([paddle.create_parameter([3, 4], "float32") for _ in range(2)])
    return layer(forward, books=books)


@program("f:n,4")
def flow_in_both_directions():
    class Coupling(nn.Layer):
        def __init__(self):
            super().__init__()
            self.net = nn.Linear(2, 2)

        def forward(self, x, reverse=False):
            a, b = x.split(2, -1)
            return (
                (paddle.concat([a, b - self.net(a)], -1), 0)
                if reverse
                else (paddle.concat([a, b + self.net(a)], -1), a.sum())
            )

    def forward(self, x):
        total = 0
        for flow in self.flows:
            x, term = flow(x)
            total += term
        for flow in list(reversed(self.flows))[:-1]:
            x, _ = flow(x, reverse=True)
        return x, total

    return layer(forward, flows=nn.LayerList([Coupling(), Coupling()]))


@program("f:n,3")
def sphere_tracing():
    def f(directions):
        directions = F.normalize(directions)
        depth, active = paddle.zeros([len(directions)]), paddle.ones([len(directions)], "bool")
        for _ in range(32):
            if not active.any():
                break
            distance = (depth[:, None] * directions - 1).norm(axis=1) - 1
            depth[active] += distance[active]
            active &= (distance > 0.05) & (depth < 4)
        return depth

    return f


@program("f:n,4")
def low_rank_adapter_by_name():
    def forward(self, x):
        out = self.base(x)
        for name in self.active:
            if name not in self.down.keys():
                continue
            out += self.up[name](self.down[name](x)) * self.scaling[name]
        return out

    down, up = nn.LayerDict({"a": nn.Linear(4, 1)}), nn.LayerDict({"a": nn.Linear(1, 4)})
    return layer(
        forward, base=nn.Linear(4, 4), down=down, up=up, active=["a", "b"], scaling={"a": 1 / math.sqrt(2)}
    )


@program("f:n,4")
def named_children_as_stages():
    def forward(self, x):
        found = {}
        for name, child in self.named_children():
            x = child(x)
            if name.startswith("stage") and isinstance(child, nn.Linear):
                found[name.split("_")[-1]] = x
        return found

    return layer(forward, stage_a=nn.Linear(4, 3), act=nn.ReLU(), stage_b=nn.Linear(3, 2))
