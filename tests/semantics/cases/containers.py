"""Lists, dicts, tuples and objects carried through tensor control flow."""

import collections
import dataclasses

import graphlift as paddle
from graphlift.static import InputSpec
from tests.semantics.scenario import attempt, scenario, t

Bounds = collections.namedtuple("Bounds", "low high")


@dataclasses.dataclass
class Particle:
    position: paddle.Tensor
    speed: paddle.Tensor


@scenario(level="export")
def append_then_stack(convert):
    def f(x, n):
        powers = []
        for _ in range(n):
            powers.append(x)
            x = x * 2
        return paddle.stack(powers)

    g = convert(f)
    return [g(t([1.0, 3.0]), t(n)) for n in (3, 1, 5)]


@scenario(level="export")
def conditional_append_then_concat(convert):
    def f(x):
        kept = [paddle.zeros([1])]
        for row in x:
            if row.sum() > 0:
                kept.append(row)
        return paddle.concat(kept), len(kept)

    g = convert(f)
    return [
        g(t(v)) for v in ([[1.0, 2.0], [-3.0, 1.0]], [[-1.0, 0.0], [-3.0, 1.0]], [[1.0, 2.0], [3.0, 4.0]])
    ]


@scenario(level="export")
def ragged_pieces_then_concat(convert):
    def f(x, n):
        pieces = []
        for i in range(1, n):
            pieces.append(x[:i])
        return paddle.concat(pieces)

    g = convert(f)
    return [g(t([1.0, 2.0, 3.0]), t(n)) for n in (4, 2)]


@scenario(level="export")
def monotonic_stack_with_pop(convert):
    def f(x):
        stack = []
        for value in x:
            while len(stack) > 0 and stack[-1] > value:
                stack.pop()
            stack.append(value)
        return paddle.stack(stack)

    g = convert(f, input_spec=[InputSpec([None], "int64")])
    return [g(t(v)) for v in ([3, 1, 4, 2, 5], [1, 2, 3], [9, 8, 7, 6])]


@scenario(level="export")
def queue_with_pop_from_the_front(convert):
    def f(x, n):
        window = [x, x + 1, x + 2]
        for _ in range(n):
            oldest = window.pop(0)
            window.append(oldest + window[0])
        return paddle.concat(window)

    g = convert(f)
    return [g(t([1.0]), t(n)) for n in (4, 0, 1)]


@scenario(level="export")
def list_read_and_written_at_a_tensor_index(convert):
    def f(x, i):
        slots = [x, x * 2, x * 3]
        slots[i] = slots[i - 1] + 100
        return paddle.stack(slots)

    g = convert(f)
    return [g(t([1.0]), t(i)) for i in (1, 0, -1)]


@scenario(level="export")
def slices_of_a_grown_list(convert):
    def f(x, n):
        history = [x]
        for _ in range(n):
            history.append(history[-1] + 1)
        return paddle.concat(history[-2:]), paddle.concat(history[::-1])

    g = convert(f)
    return [g(t([0.0]), t(n)) for n in (3, 0, 1)]


@scenario(level="export")
def two_names_for_one_list(convert):
    def f(x, n):
        items = [x]
        same = items
        copied = list(items)
        for i in range(n):
            same += [x + i]
        return paddle.concat(items), paddle.concat(copied)

    g = convert(f)
    return [g(t([5.0]), t(n)) for n in (2, 0)]


@scenario(level="export")
def empty_list_is_falsy_after_a_loop(convert):
    def f(x):
        hits = []
        for value in x:
            if value > 2:
                hits.append(value)
        if not hits:
            return x
        return paddle.stack(hits)

    g = convert(f)
    return [g(t([1.0, 3.0, 4.0])), g(t([0.0, 1.0, 2.0]))]


@scenario(level="graph")
def popping_more_than_was_pushed(convert):
    def f(x, n):
        items = [x, x + 1]
        for _ in range(n):
            x = x + items.pop()
        return x

    g = convert(f)
    return [attempt(g, t([1.0]), t(n)) for n in (2, 3, 1)]


@scenario(level="default")
def grown_list_is_returned_as_a_list(convert):
    def f(x):
        trail = []
        while x > 1:
            x = x / 2
            trail.append(x)
        return trail

    g = convert(f)
    return [g(t(v)) for v in (8.0, 1.0, 3.0)]


@scenario(level="export")
def dict_entries_as_loop_state(convert):
    def f(x):
        stats = {"positive": paddle.zeros([]), "negative": paddle.zeros([]), "seen": 0}
        for value in x:
            if value > 0:
                stats["positive"] += value
            else:
                stats["negative"] -= value
            stats["seen"] += 1
        return stats["positive"], stats["negative"], stats["seen"]

    g = convert(f, input_spec=[InputSpec([None], "float32")])
    return [g(t([1.0, -2.0, 3.0])), g(t([-5.0]))]


@scenario(level="default")
def dict_key_added_in_one_branch(convert):
    def f(x):
        out = {"value": x}
        if x.max() > 1:
            out["clipped"] = x.clip(max=1.0)
        return out

    g = convert(f)
    return [g(t([0.5])), g(t([3.0])), g(t([0.25]))]


@scenario(level="graph")
def dict_argument_keeps_its_order(convert):
    def f(parts):
        total = paddle.zeros([])
        for value in parts.values():
            total = total * 10 + value
        return {"total": total, "names": list(parts), "first": next(iter(parts.values()))}

    g = convert(f)
    return [g({"b": t(1.0), "a": t(2.0)}), g({"a": t(2.0), "b": t(1.0)}), g({"c": t(7.0)})]


@scenario(level="export")
def nested_tuple_as_loop_state(convert):
    def f(x, n):
        state = (x, (x * 0, x + 1))
        for _ in range(n):
            a, (b, c) = state
            state = (b + c, (a, b))
        head, *rest = state
        return head, rest[0][0], rest[0][1]

    g = convert(f)
    return [g(t([1.0]), t(n)) for n in (5, 0, 1)]


@scenario(level="graph")
def namedtuple_narrowed_by_bisection(convert):
    def f(target):
        span = Bounds(paddle.zeros([]), target + 1)
        while span.high - span.low > 0.25:
            middle = (span.low + span.high) / 2
            span = span._replace(high=middle) if middle * middle > target else span._replace(low=middle)
        return span

    g = convert(f)
    return [g(t(v)) for v in (7.0, 0.0, 15.0)]


@scenario(level="export")
def local_dataclass_mutated_in_a_loop(convert):
    def f(height):
        p = Particle(height, paddle.zeros([]))
        while p.position > 0:
            p.speed = p.speed + 1
            p.position -= p.speed
        return p.position, p.speed

    g = convert(f)
    return [g(t(v)) for v in (8.0, -1.0, 1.0)]


@scenario(level="graph")
def dataclass_in_and_out(convert):
    def f(p):
        if p.position < 0:
            return Particle(-p.position, -p.speed)
        return dataclasses.replace(p, position=p.position + p.speed)

    g = convert(f)
    return [g(Particle(t(a), t(b))) for a, b in ((1.0, 2.0), (-3.0, -1.0), (5.0, 0.5))]
