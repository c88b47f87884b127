"""Random Programs for the native fuzzer: op graphs with branches, loops, lists and symbolic sizes.

Rounding may differ between backends, and a comparison or a subtraction could blow that up. So a value
that is only right within rounding is `loose`: it is moved about and returned, but never computed with.
"""

import math

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.builder import Builder
from graphlift_runtime.ir import BOOL, INT64, Block, ListType, TensorType, dims

DTYPES = [
    np.dtype(name)
    for name in ["float32"] * 8
    + ["int64"] * 3
    + "bool bool float64 float64 int32 int16 int8 uint8 float16".split()
]
SIZES = [1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 12, 16, 17, 33, 64, 70, 130, 300, 2500]
MOST_ELEMENTS = 200_000
EXACT = """Neg Abs Sign Floor Ceil Round Trunc Sqrt Not Add Add Add Sub Sub Mul Mul Mul Div Maximum Minimum
    And Or Xor ShiftLeft ShiftRight Equal NotEqual Less LessEqual FloorDiv Mod Pow""".split()
ROUNDED = "Exp Expm1 Log Log1p Sin Cos Tan Asin Acos Tanh Erf Sigmoid Atan2 Pow".split()


class Generator:
    def __init__(self, seed):
        self.rng, self.builder = np.random.default_rng(seed), Builder()
        self.emit = self.builder.emit
        self.values, self.lists, self.loose, self.counters, self.depth = [], [], set(), [], 0
        self.typical = {self.builder.symbol(): self.pick(SIZES) for _ in range(self.pick([0, 0, 1, 2, 3]))}
        self.sizes = [*(symbol.dim for symbol in self.typical), *(self.pick(SIZES) for _ in range(3))]
        self.sizes += [0] * self.chance(0.05)

    def program(self):
        for symbol in self.typical:
            self.source(self.pick(DTYPES), (symbol.dim,))
        for _ in range(self.pick([1, 2, 3])):
            self.source(self.pick(DTYPES), self.shape())
        self.steps(self.pick([2, 4, 8, 12, 24]))
        outputs = [*self.values[-2:], *(self.pick(self.values) for _ in range(2)), *self.lists[-1:]]
        program = self.builder.finish(outputs)
        for position, output in enumerate(outputs):
            root = output
            while root.node and isinstance(root.node.op, ops.Write):
                root = root.node.inputs[0]
            if root.node and self.chance(0.7):
                root = next((x for x in program.inputs if x.type == output.type), root)
            if root in program.inputs and program.inputs.index(root) not in program.updates.values():
                program.updates[position] = program.inputs.index(root)
        return program

    def arrays(self, values, sizes):
        """Arrays for inputs or weights, some of them strided, unaligned or read-only."""
        return [
            self.disguised(self.data(value.dtype, [dims.substitute(size, sizes) for size in value.shape]))
            for value in values
        ]

    def run_sizes(self):
        return {
            symbol: self.pick([size] * 4 + [0, 1, size // 2 + 1]) for symbol, size in self.typical.items()
        }

    # Choices

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def chance(self, probability):
        return bool(self.rng.random() < probability)

    def likely(self, dim):
        return dims.substitute(dim, {s: self.typical.get(s, 8) for s in dims.symbols_of(dim)})

    def shape(self):
        while True:
            shape = tuple(self.pick(self.sizes) for _ in range(self.pick([0, 1, 1, 2, 2, 2, 3, 3, 4])))
            if math.prod(max(self.likely(size), 1) for size in shape) <= MOST_ELEMENTS:
                return shape

    def axis(self, x):
        return self.pick([*range(x.ndim), x.ndim - 1])

    def data(self, dtype, shape):
        if dtype.kind == "b":
            return np.asarray(self.rng.random(shape) < self.pick([0.05, 0.5, 0.95]))
        if dtype.kind == "f":
            array, edges = (
                self.rng.normal(0, 3, shape),
                [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e4, -100.0, 1e-40],
            )
            array = np.round(array) if self.chance(0.3) else array
        else:
            array, edges = self.rng.integers(-9, 10, shape), [np.iinfo(dtype).min, np.iinfo(dtype).max]
        special = self.rng.random(shape) < self.pick([0, 0, 0.002, 0.2])
        return np.where(special, self.rng.choice(edges, shape), array).astype(dtype)

    def disguised(self, array):
        match self.pick(range(8)):
            case 0 if array.ndim:
                return np.flip(np.flip(array).copy())
            case 1 if array.ndim:
                return np.asfortranarray(array)
            case 2:
                return np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1).reshape(array.shape)
        return array

    def source(self, dtype, shape):
        """A new value from outside, of this type."""
        if all(isinstance(size, int) for size in shape) and self.chance(0.4):
            if self.chance(0.5):
                return self.builder.constant(self.data(dtype, shape))
            value = self.builder.weight(TensorType(dtype, shape))
        elif all(isinstance(size, int) or dims.as_symbol(size) in self.typical for size in shape):
            value = self.builder.input(TensorType(dtype, shape))
        else:
            positions = self.emit(ops.Reshape(shape), self.emit(ops.Iota(dims.product(shape))))
            return self.emit(ops.Cast(dtype), self.binary(ops.Mod, positions, 7))
        self.values.append(value)
        return value

    def operand(self, exact=True):
        recent = self.values[-3:] if self.chance(0.7) else self.values
        return self.pick([value for value in recent if not (exact and value in self.loose)])

    def partner(self, dtype, shape, stretches=True):
        """An exact value that has, or broadcasts to, `shape`."""
        alike = [v for v in self.values if v.shape == shape and v not in self.loose]
        if alike and self.chance(0.6):
            value = self.pick(alike)
            return value if value.dtype == dtype else self.emit(ops.Cast(dtype), value)
        if stretches and self.chance(0.6):
            shape = tuple(
                1 if self.chance(0.3) else size for size in shape[self.pick(range(len(shape) + 1)) :]
            )
        return self.source(dtype, shape)

    def binary(self, op, x, number):
        return self.emit(op(), x, self.builder.constant(number, x.dtype))

    def whole(self, x):
        """`x` as small whole numbers, whose sums are exact in any order."""
        if x.dtype.kind != "f":
            return x
        return self.emit(ops.Round(), self.binary(ops.Maximum, self.binary(ops.Minimum, x, 4), -4))

    def unsigned_zero(self, x):
        return self.binary(ops.Add, x, 0) if x.dtype.kind == "f" else x

    def indices(self, size, shape):
        index = self.partner(INT64, shape, stretches=False)
        if self.chance(0.03):
            return index
        limit = self.emit(ops.DimValue(dims.maximum(size, 1)))
        index = self.emit(ops.Mod(), index, limit)
        return self.emit(ops.Sub(), index, limit) if self.chance(0.3) else index

    def index(self, x):
        entries = []
        for size in x.shape:
            counter = self.pick(self.counters) if self.counters else 2
            third, every_other = size // 3, (size + 1) // 2
            spans = [(0, size), (0, size), (third, size - third), (0, every_other, 2), (size - 1, size, -1)]
            spans += [
                (0, dims.minimum(size, counter)),
                (size - third, third),
                *[(1, dims.maximum(size - 2, 0))] * 2,
            ]
            positions = [0, -1, dims.mod(counter, dims.maximum(size, 1))]
            entries.append(self.pick([*(ops.Span(*span) for span in spans), *positions]))
        return tuple(entries)

    def test(self):
        x = self.partner(INT64, ()) if self.chance(0.5) else self.operand()
        flags = self.emit(ops.Cast(BOOL), x) if x.dtype.kind != "i" else self.binary(ops.Less, x, 0)
        return self.emit(self.pick([ops.AnyTrue, ops.AllTrue])(tuple(range(x.ndim))), flags)

    # Steps

    def steps(self, count):
        kinds = [self.elementwise] * 6 + [self.view] * 4 + [self.reduction] * 3 + [self.write] * 2
        kinds += [self.rounded, self.join, self.gather, self.along, self.windows, self.list_step]
        kinds += [self.branch, self.loop] * (self.depth < 2)
        while count:
            state = len(self.builder.block.nodes), list(self.values), list(self.lists), self.depth
            try:
                results = self.pick(kinds)()
                if any(self.likely(dims.product(value.shape)) > MOST_ELEMENTS for value in results):
                    raise ValueError("too large")
            except (TypeError, ValueError, IndexError):  # the op's type rule refused
                kept, self.values, self.lists, self.depth = state
                del self.builder.block.nodes[kept:]
                continue
            self.values += results
            count -= 1

    def elementwise(self):
        x, kind = self.operand(), self.pick([*EXACT, *["Cast", "Where"] * 3])
        if kind == "Cast":
            return [self.emit(ops.Cast(self.pick(DTYPES)), x)]
        if kind == "Where":
            return [self.emit(ops.Where(), self.partner(BOOL, x.shape), x, self.partner(x.dtype, x.shape))]
        op = getattr(ops, kind)()
        if kind == "Pow" and x.dtype.kind == "f":
            raise TypeError("not exact")
        other = self.operand() if self.chance(0.2) else self.partner(x.dtype, x.shape)
        if kind in ("FloorDiv", "Mod") and x.dtype.kind != "f" and self.chance(0.9):
            other = self.binary(ops.Or, other, 1)
        result = (
            self.emit(op, *self.pick([[x, other], [other, x]])[: op.arity])
            if op.arity > 1
            else self.emit(op, x)
        )
        return [self.unsigned_zero(result) if kind in ("Maximum", "Minimum") else result]

    def rounded(self):
        x = self.operand()
        if self.chance(0.5):
            op = getattr(ops, self.pick(ROUNDED))()
            result = self.emit(op, *[x, self.partner(x.dtype, x.shape)][: op.arity])
        elif self.chance(0.6):
            result = self.emit(ops.Softmax(self.axis(x)), x)
        else:
            result = self.emit(ops.Normalize(tuple(range(self.axis(x), x.ndim)), 1e-2), self.whole(x))
        self.loose.add(result)
        return [result]

    def view(self):
        x = self.operand(exact=False)
        cut = self.pick(range(x.ndim + 1))
        before, after = x.shape[:cut], x.shape[cut:]
        shapes = [(dims.product(before), dims.product(after)), (*before, 1, *after), x.shape[::-1]]
        result = self.emit(
            self.pick(
                [
                    ops.Transpose(tuple(self.rng.permutation(x.ndim).tolist())),
                    ops.Reshape(self.pick(shapes)),
                    ops.Slice(self.index(x)),
                    ops.Slice(self.index(x)),
                    ops.Expand(
                        (self.pick(self.sizes), *(self.pick(self.sizes) if n == 1 else n for n in x.shape))
                    ),
                ]
            ),
            x,
        )
        self.loose.update([result] * (x in self.loose))
        return [result]

    def reduction(self):
        x, keepdim = self.operand(), self.chance(0.6)
        axes = (self.axis(x),) if self.chance(0.5) else tuple(a for a in range(x.ndim) if self.chance(0.7))
        op = self.pick(
            [ops.Sum, ops.Sum, ops.Prod, ops.Max, ops.Min, ops.Peak, ops.AnyTrue, ops.AllTrue, None, None]
        )
        if op is None:
            return [self.emit(self.pick([ops.ArgMax, ops.ArgMin])(self.axis(x), keepdim), x)]
        operand = self.whole(x) if op is ops.Sum else self.emit(ops.Sign(), x) if op is ops.Prod else x
        result = self.emit(op(axes, keepdim), operand)
        result = result if op in (ops.Sum, ops.Prod) else self.unsigned_zero(result)
        if keepdim and x.dtype != BOOL and self.chance(0.6):
            return [self.emit(self.pick([ops.Sub, ops.Mul])(), x, result)]
        return [result]

    def along(self):
        x = self.operand()
        axis = self.axis(x)
        if self.chance(0.4):
            return [
                self.unsigned_zero(self.emit(ops.Cumulate(axis, self.pick(["add", "mul", "max", "min"])), x))
            ]
        if self.chance(0.2):
            return [self.emit(ops.Uniform(x.shape), self.partner(INT64, ()))]
        count = self.pick([x.shape[axis], dims.minimum(x.shape[axis], 3)])
        return [self.emit(ops.Argsort(axis, count, self.chance(0.5)), x)]

    def join(self):
        x = self.operand()
        if self.chance(0.4):
            pads = tuple((self.pick([0, 1, 2]), self.pick([0, 1])) for _ in x.shape)
            return [self.emit(ops.Pad(pads), x, self.partner(x.dtype, ()))]
        axis = self.axis(x)
        shape = (*x.shape[:axis], self.pick(self.sizes), *x.shape[axis + 1 :])
        parts = [x, self.partner(x.dtype, shape, False), self.partner(x.dtype, x.shape, False)]
        return [self.emit(ops.Concat(axis), *parts[: self.pick([2, 3])])]

    def windows(self):
        x, rank = self.operand(), self.pick([1, 2])
        size, strides, dilations = (tuple(self.pick([1, 2, 3]) for _ in range(rank)) for _ in range(3))
        if self.chance(0.5) or x.dtype == np.float16:
            return [self.emit(ops.Windows(size, strides, dilations), x)]
        windows = self.emit(ops.Windows(size, strides, dilations), self.whole(x))
        return [self.emit(ops.Fold(x.shape[-rank:], strides, dilations), windows)]

    def picks(self, x):
        axis, shape = self.axis(x), self.shape()[:2]
        return axis, [self.indices(size, shape) for size in x.shape[axis : axis + self.pick([1, 1, 2])]]

    def gather(self):
        x = self.operand()
        if self.chance(0.25):
            return [
                self.emit(ops.Gather(0), x, self.emit(ops.Nonzero(), self.partner(BOOL, x.shape[:1], False)))
            ]
        axis, indices = self.picks(x)
        return [self.emit(ops.Gather(axis), x, *indices)]

    def write(self, x=None):
        x = x or self.operand()
        if self.chance(0.6):
            index = self.index(x)
            old = self.emit(ops.Slice(index), x)
            value = (
                self.emit(ops.Maximum(), old, old) if self.chance(0.3) else self.partner(x.dtype, old.shape)
            )
            return [old] * self.chance(0.3) + [self.emit(ops.SetValue(index), x, value)]
        axis, indices = self.picks(x)
        shape = (*x.shape[:axis], *indices[0].shape, *x.shape[axis + len(indices) :])
        if self.likely(dims.product(shape)) > MOST_ELEMENTS:
            raise ValueError("too large")
        combine = self.pick(["set", "set", "add", "mul", "max", "min"])
        result = self.emit(ops.Scatter(axis, combine), x, self.partner(x.dtype, shape), *indices)
        return [self.unsigned_zero(result) if combine in ("max", "min") else result]

    def list_step(self):
        if not self.lists or self.chance(0.15):
            x = self.operand()
            self.lists.append(self.emit(ops.ListOf(x.dtype, x.shape), *[x] * self.pick([0, 1, 2, 3])))
        items = self.pick(self.lists)
        if self.chance(0.6):
            self.lists.append(self.edited(items))
            return []
        if self.chance(0.4):
            return [self.emit(ops.ListGet(), items, self.position()), self.emit(ops.ListLength(), items)]
        stack = self.chance(0.5)
        return [self.emit(ops.ListConcat(self.pick(range(items.ndim + stack)), stack), items)]

    def position(self):
        return (
            self.builder.constant(self.pick([0, -1, -1, 1]), INT64)
            if self.chance(0.6)
            else self.indices(1, ())
        )

    def edited(self, items, keeps_type=False):
        is_free = [size is None or not keeps_type and self.chance(0.1) for size in items.shape]
        shape = tuple(self.pick([1, 2, 3]) if free else size for size, free in zip(items.shape, is_free))
        item = self.partner(items.dtype, shape, stretches=False)
        if self.chance(0.7):
            return self.emit(ops.ListAppend(), items, item)
        if self.chance(0.5):
            return self.emit(ops.ListSet(), items, self.position(), item)
        return self.emit(ops.ListDelete(), items, self.position())

    def successor(self, value, may_grow):
        """A value to take the place of `value` after a branch or a trip."""
        if isinstance(value.type, ListType):
            return self.edited(value, keeps_type=True)
        if may_grow and value.ndim:
            head = self.emit(
                ops.Slice(tuple(ops.Span(0, n) for n in (value.shape[0] // 2, *value.shape[1:]))), value
            )
            return self.emit(ops.Concat(0), value, head) if self.chance(0.7) else head
        if self.chance(0.4) and value.ndim:
            return self.write(value)[-1]
        return value if self.chance(0.2) else self.partner(value.dtype, value.shape, stretches=False)

    def nested(self, block, params, results):
        saved = list(self.values), list(self.lists), list(self.counters)
        self.depth += 1
        try:
            with self.builder.inside(block):
                self.values += [param for param in params if isinstance(param.type, TensorType)]
                block.results = results()
        finally:
            self.values, self.lists, self.counters = saved
            self.depth -= 1
        return block

    def joined(self, results):
        self.lists += [value for value in results if isinstance(value.type, ListType)]
        return [value for value in results if isinstance(value.type, TensorType)]

    def carried(self):
        return [self.operand() for _ in range(self.pick([1, 2, 3]))] + self.lists[-1:]

    def branch(self):
        test, carried = self.test(), self.carried()

        def results():
            self.steps(self.pick([0, 1, 3]))
            return [self.successor(value, self.chance(0.2)) for value in carried]

        return self.joined(self.builder.cond(test, *(self.nested(Block(), [], results) for _ in range(2))))

    def loop(self):
        first = [self.builder.constant(0, INT64), *self.carried()]
        grows = [isinstance(v.type, TensorType) and v.ndim > 0 and self.chance(0.25) for v in first]
        types = [TensorType(v.dtype, (None, *v.shape[1:])) if g else v.type for v, g in zip(first, grows)]
        body, trips = self.builder.loop_body(types), self.pick([0, 1, 2, 3, 4])

        def results():
            counter = self.emit(ops.Bind(self.pick([0, None])), body.params[0]).type.data[0]
            self.counters.append(counter)
            self.steps(self.pick([0, 2, 5]))
            following = self.emit(ops.DimValue(counter + 1))
            successors = [self.successor(param, grow) for param, grow in zip(body.params[1:], grows[1:])]
            return [self.binary(ops.Less, following, trips), following, *successors]

        self.nested(body, body.params, results)
        return self.joined(self.builder.loop(self.builder.constant(trips > 0), first, body))
