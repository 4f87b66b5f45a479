"""Seeded random ONNX graphs, each with several feeds of different shapes.

A size is a tuple with one number for each feed. The graphs are kept well conditioned: values stay small,
and only values that no rounding has touched are compared with each other.
"""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np
from onnx import TensorProto as T
from onnx_graph import INT64_MAX, INT64_MIN, Graph

FEEDS = 3
MOST_ELEMENTS = 100_000
MOST_AXES = 5
USUAL_SIZES = [1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 8, 12, 16, 17, 24, 32, 33, 64, 70, 130]


def fixed(size):
    return (int(size),) * FEEDS


def is_fixed(size):
    return len(set(size)) == 1


def each(function, *sizes):
    return tuple(function(*numbers) for numbers in zip(*sizes, strict=True))


def count(shape):
    return each(lambda *numbers: math.prod(numbers), fixed(1), *shape)


ONE = fixed(1)


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple
    bound: float = 2  # On its magnitude.
    exact: bool = False

    @property
    def rank(self):
        return len(self.shape)

    def resized(self, name, axis, *sizes):
        return replace(self, name=name, shape=(*self.shape[:axis], *sizes, *self.shape[axis + 1 :]))


class Generator:
    """Each `add_` method makes a float tensor from `x`, or gives None if it cannot."""

    def __init__(self, seed):
        self.g = Graph(f"random_{seed}")
        self.rng = self.g.rng
        self.feeds = [{} for _ in range(FEEDS)]
        self.symbols = {}
        lowest = 0 if self.chance(0.2) else 1
        self.dynamic = [tuple(self.rng.randint(lowest, top, FEEDS).tolist()) for top in (4, 10, 40)]
        self.tensors = []

    def generate(self):
        shape = [self.size() for _ in range(self.pick([0, 1, 2, 2, 3, 3, 4, 4, 4]))]
        while max(count(shape)) > MOST_ELEMENTS // 4:
            shape[self.rng.randint(len(shape))] = fixed(3)
        self.tensors.append(self.source(shape, is_input=True))
        makers = [name for name in dir(self) if name.startswith("add_")]
        makers += ["add_unary", "add_binary", "add_binary", "add_conv", "add_linear"] * 2
        wanted = self.rng.randint(2, 14)
        while len(self.tensors) <= wanted:
            y = getattr(self, self.pick(makers))(
                self.tensors[-1] if self.chance(0.7) else self.pick(self.tensors)
            )
            if y is not None and y.rank <= MOST_AXES and max(count(y.shape)) <= MOST_ELEMENTS:
                self.tensors.append(
                    y if y.bound <= 8 else Tensor(self.g.Div(y.name, float(y.bound / 2)), y.shape)
                )
        outputs = [x for x in self.tensors[1:-1] if self.chance(0.25)] + self.tensors[-1:]
        self.g.outs(*dict.fromkeys(x.name for x in outputs))
        return self.g.model(19), self.feeds

    # ---- Choices

    def chance(self, probability):
        return self.rng.rand() < probability

    def pick(self, choices):
        return choices[self.rng.randint(len(choices))]

    def size(self):
        return self.pick(self.dynamic) if self.chance(0.35) else fixed(self.pick(USUAL_SIZES))

    def axis(self, x):
        return int(self.rng.randint(x.rank))

    def source(self, shape, is_input=False, divisor=1):
        """An input, or a weight."""

        def values(feed):
            sizes = [size[feed] for size in shape]
            return np.array(self.rng.randint(-16, 17, sizes) / (8 * divisor), np.float32)

        if not is_input and all(map(is_fixed, shape)) and self.chance(0.75):
            return Tensor(self.g.const(values(0)), tuple(shape), exact=True)
        declared = [
            s[0] if is_fixed(s) else self.symbols.setdefault(s, f"n{len(self.symbols)}") for s in shape
        ]
        name = self.g.inp(f"x{len(self.g.inputs)}", declared)
        for number, feed in enumerate(self.feeds):
            feed[name] = values(number)
        return Tensor(name, tuple(shape), exact=True)

    def partner(self, x):
        """A tensor that broadcasts to the shape of x: an earlier one if possible."""

        def fits(y):
            pairs = zip(y.shape[::-1], x.shape[::-1], strict=False)
            return y.rank <= x.rank and all(a in (b, ONE) for a, b in pairs)

        if self.chance(0.5):
            return self.pick([y for y in [*self.tensors, x] if fits(y)])
        shape = [size if self.chance(0.6) else ONE for size in x.shape[self.rng.randint(x.rank + 1) :]]
        if shape and self.chance(0.1):
            shape[-1] = each(
                lambda size: size if self.chance(0.5) else 1, shape[-1]
            )  # Broadcasts only at times.
        return self.source(shape)

    def reshaped(self, x, first, last, sizes):
        """Replaces axes [first, last) with `sizes`, each a size and the vector that holds it in the graph."""
        g = self.g
        parts = [g.Shape(x.name, end=first), *(vector for _, vector in sizes), g.Shape(x.name, start=last)]
        shape = (*x.shape[:first], *(size for size, _ in sizes), *x.shape[last:])
        return replace(x, name=g.Reshape(x.name, g.Concat(*parts, axis=0), allowzero=1), shape=shape)

    # ---- Elementwise

    def add_unary(self, x):
        op = self.pick(
            [
                "Relu",
                "Neg",
                "Abs",
                "Tanh",
                "Sigmoid",
                "Erf",
                "Sin",
                "Softplus",
                "HardSwish",
                "Elu",
                "LeakyRelu",
            ]
        )
        return Tensor(
            getattr(self.g, op)(x.name), x.shape, x.bound + 1, x.exact and op in ("Relu", "Neg", "Abs")
        )

    def add_activation(self, x):
        g, v = self.g, x.name
        name = self.pick(
            [
                lambda: g.silu(v),
                lambda: g.Clip(v, self.pick([0.0, -1.0]), self.pick([6.0, 0.5])),
                lambda: g.Mul(g.Mul(v, g.Add(g.Erf(g.Div(v, 2**0.5)), 1.0)), 0.5),
                lambda: g.Div(g.Pow(v, self.pick([2.0, 3.0])), x.bound**2.0),
                lambda: g.Sqrt(g.Add(g.Mul(v, v), 0.5)),
                lambda: g.Div(v, g.Add(g.Abs(v), 1.0)),
            ]
        )()
        return Tensor(name, x.shape, x.bound + 1)

    def add_binary(self, x):
        y = self.partner(x)
        op = self.pick(["Add", "Add", "Sub", "Mul", "Max", "Min"])
        name = getattr(self.g, op)(*self.pick([(x.name, y.name), (y.name, x.name)]))
        return Tensor(name, x.shape, x.bound * y.bound if op == "Mul" else x.bound + y.bound)

    def add_where(self, x):
        test, other = self.partner(x), self.partner(x)
        if not test.exact:
            return None
        condition = getattr(self.g, self.pick(["Less", "GreaterOrEqual", "Equal"]))(test.name, 0.25)
        name = self.g.Where(condition, x.name, other.name)
        return Tensor(name, x.shape, max(x.bound, other.bound), x.exact and other.exact)

    def add_integers(self, x):
        if not x.exact:
            return None
        g = self.g
        to, dtype = self.pick([(T.INT32, np.int32), (T.INT64, np.int64), (T.INT8, np.int8)])
        whole = g.Cast(g.Mul(x.name, 4.0), to=to)
        result = getattr(g, self.pick(["Mod", "Div", "Sub"]))(whole, dtype(self.pick([3, -2])))
        return replace(x, name=g.Div(g.Cast(result, to=T.FLOAT), 4.0), bound=x.bound + 1)

    # ---- Views and placement

    def add_transpose(self, x):
        if x.rank < 2:
            return None
        order = self.rng.permutation(x.rank).tolist()
        return replace(
            x, name=self.g.Transpose(x.name, perm=order), shape=tuple(x.shape[axis] for axis in order)
        )

    def add_merge(self, x):
        if x.rank < 2:
            return None
        axis = int(self.rng.randint(x.rank - 1))
        size = self.g.Mul(self.g.dim(x.name, axis), self.g.dim(x.name, axis + 1))
        return self.reshaped(x, axis, axis + 2, [(count(x.shape[axis : axis + 2]), size)])

    def add_unmerge(self, x):
        if x.rank == 0:
            return None
        axis = self.axis(x)
        factor = self.pick([f for f in (1, 2, 3, 4, 8) if all(n % f == 0 for n in x.shape[axis])])
        rest = each(lambda n: n // factor, x.shape[axis])
        sizes = [(fixed(factor), [factor]), (rest, self.g.Div(self.g.dim(x.name, axis), factor))]
        return self.reshaped(x, axis, axis + 1, sizes[:: self.pick([1, -1])])

    def add_expand(self, x):
        axis = int(self.rng.randint(x.rank + 1))
        sizes = [1] * (x.rank + 1)
        sizes[axis] = self.pick([1, 2, 5])
        name = self.g.Expand(self.g.Unsqueeze(x.name, [axis]), sizes)
        return replace(x, name=name, shape=(*x.shape[:axis], fixed(sizes[axis]), *x.shape[axis:]))

    def add_slice(self, x):
        if x.rank == 0:
            return None
        axis, step = self.axis(x), self.pick([1, 1, 1, 2, 3, -1, -2])
        start, end = self.pick([(0, -1), (1, INT64_MAX), (0, 4), (-3, INT64_MAX), (2, 9)])
        if step < 0:
            start, end = self.pick([(-1, INT64_MIN), (5, 0)])
        size = each(lambda n: len(range(n)[start:end:step]), x.shape[axis])
        return x.resized(self.g.Slice(x.name, [start], [end], [axis], [step]), axis, size)

    def add_concat(self, x):
        if x.rank == 0:
            return None
        axis = self.axis(x)
        matching = [
            y
            for y in self.tensors
            if y.rank == x.rank and y.resized("", axis).shape == x.resized("", axis).shape
        ]
        parts = [x]
        for _ in range(self.pick([1, 1, 2])):
            fresh = x.resized("", axis, fixed(self.pick([1, 3, 8]))).shape
            parts.insert(self.pick([0, 1]), self.pick(matching) if self.chance(0.7) else self.source(fresh))
        size = each(lambda *numbers: sum(numbers), *(y.shape[axis] for y in parts))
        y = x.resized(self.g.Concat(*(y.name for y in parts), axis=axis), axis, size)
        return replace(y, bound=max(y.bound for y in parts), exact=all(y.exact for y in parts))

    def add_pad(self, x):
        if x.rank == 0 or min(count(x.shape)) == 0:
            return None
        axis = self.axis(x)
        before, after = self.rng.randint(0, 3, 2).tolist()
        mode = self.pick(["constant", "constant", "edge"] + ["reflect"] * (min(x.shape[axis]) > 2))
        name = self.g.Pad(x.name, [before, after], self.pick([0.0, 0.5]), [axis], mode=mode)
        return x.resized(name, axis, each(lambda n: n + before + after, x.shape[axis]))

    def add_gather(self, x):
        if x.rank == 0 or min(x.shape[axis := self.axis(x)]) == 0:
            return None
        shape, limit = self.pick([(), (1,), (5,), (2, 3)]), min(x.shape[axis])
        indices = np.array(self.rng.randint(-limit, limit, shape), np.int64)
        return x.resized(self.g.Gather(x.name, indices, axis=axis), axis, *map(fixed, shape))

    # ---- Reductions

    def add_reduce(self, x):
        axes = [axis for axis in range(x.rank) if self.chance(0.4)]
        if not axes:
            return None
        total = count([x.shape[axis] for axis in axes])
        op = self.pick(["ReduceMean", "ReduceMax", "ReduceMin", "ReduceSum"]) if min(total) else "ReduceSum"
        keeps = self.chance(0.6)
        shape = tuple(
            ONE if axis in axes else s for axis, s in enumerate(x.shape) if keeps or axis not in axes
        )
        bound = x.bound * (max(1, *total) ** 0.75 if op == "ReduceSum" else 1)
        return Tensor(getattr(self.g, op)(x.name, axes, keepdims=int(keeps)), shape, bound)

    def add_normalization(self, x):
        if x.rank == 0 or min(x.shape[-1]) == 0:
            return None
        g, v = self.g, x.name
        name = self.pick(
            [
                lambda: g.Softmax(v, axis=self.axis(x)),
                lambda: g.LogSoftmax(v, axis=self.axis(x)),
                lambda: g.LayerNormalization(
                    v, *(self.source(x.shape[-1:]).name for _ in range(2)), epsilon=0.5
                ),
                lambda: g.Sub(v, g.ReduceMean(v, [-1])),
                lambda: g.Tanh(g.Mul(g.CumSum(v, self.axis(x)), 0.1)),
            ]
        )()
        return Tensor(name, x.shape, 8)

    # ---- Products

    def add_linear(self, x):
        if x.rank == 0:
            return None
        batch = [s if self.chance(0.7) else ONE for s in x.shape[:-2]] if self.chance(0.25) else []
        columns = self.size()
        if max(count([*batch, x.shape[-1], columns])) > MOST_ELEMENTS:
            return None
        weights = self.source([*batch, x.shape[-1], columns], divisor=2 * max(1, *x.shape[-1]) ** 0.5)
        return Tensor(self.g.MatMul(x.name, weights.name), (*x.shape[:-1], columns), x.bound * 1.5)

    def add_attention(self, x):
        if x.rank < 2 or max(count([*x.shape[:-1], x.shape[-2]])) > MOST_ELEMENTS:
            return None
        g = self.g
        keys, values = (self.pick([y for y in self.tensors if y.shape == x.shape]) for _ in range(2))
        turned = g.Transpose(keys.name, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])
        scores = g.Mul(g.MatMul(x.name, turned), 2 / (max(1, *x.shape[-1]) * x.bound * keys.bound))
        if self.chance(0.5):
            scores = g.Add(scores, self.partner(Tensor(scores, (*x.shape[:-1], x.shape[-2]))).name)
        return Tensor(g.MatMul(g.Softmax(scores, axis=-1), values.name), x.shape, values.bound)

    def window(self, x, dilates=True):
        """Attributes for a window that fits, and the result's spatial sizes."""
        attributes = {"kernel_shape": [], "strides": [], "dilations": []}
        pads, sizes = [], []
        square = self.pick([1, 2, 3, 3, 3, 5]), self.pick([1, 1, 1, 2])
        for size in x.shape[2:]:
            kernel, stride = square if self.chance(0.8) else (self.pick([1, 2, 3, 7]), self.pick([1, 2, 3]))
            dilation = 2 if dilates and self.chance(0.1) else 1
            pad = [kernel // 2] * 2 if self.chance(0.7) else self.rng.randint(0, kernel, 2).tolist()
            slack = sum(pad) - (kernel - 1) * dilation - 1
            if min(size) == 0 or min(size) + slack < 0:
                return None
            for name, value in zip(attributes, (kernel, stride, dilation), strict=True):
                attributes[name].append(value)
            pads.append(pad)
            sizes.append(tuple((n + slack) // stride + 1 for n in size))
        return attributes | {"pads": list(itertools.chain(*zip(*pads, strict=True)))}, sizes

    def add_conv(self, x):
        if x.rank < 3 or not is_fixed(x.shape[1]) or x.shape[1][0] == 0 or not (found := self.window(x)):
            return None
        (attributes, sizes), channels = found, x.shape[1][0]
        groups = self.pick([1, 1, 1, channels, 2 if channels % 2 == 0 else 1])
        filters = groups * self.pick([1, 1, 2] if groups == channels > 1 else USUAL_SIZES[:-1])
        shape = [filters, channels // groups, *attributes["kernel_shape"]]
        if (
            math.prod(shape) * max(count([x.shape[0], *sizes])) > 200 * MOST_ELEMENTS
            or math.prod(shape) > MOST_ELEMENTS
        ):
            return None
        weights = self.source([*map(fixed, shape)], divisor=2 * math.prod(shape[1:]) ** 0.5)
        bias = [self.source([fixed(filters)]).name] * self.chance(0.7)
        name = self.g.Conv(x.name, weights.name, *bias, group=groups, **attributes)
        return Tensor(name, (x.shape[0], fixed(filters), *sizes), x.bound * 1.5 + 2)

    def add_conv_transpose(self, x):
        if (
            x.rank not in (3, 4)
            or not is_fixed(x.shape[1])
            or not 0 < x.shape[1][0] < 200
            or min(count(x.shape[2:])) == 0
        ):
            return None
        kernel, stride, pad = self.pick([(2, 2, 0), (4, 2, 1), (3, 2, 1), (3, 1, 1), (1, 2, 0), (5, 3, 0)])
        rank, filters = x.rank - 2, fixed(self.pick([1, 3, 16]))
        weights = self.source(
            [x.shape[1], filters, *[fixed(kernel)] * rank], divisor=2 * kernel * x.shape[1][0] ** 0.5
        )
        name = self.g.ConvTranspose(x.name, weights.name, strides=[stride] * rank, pads=[pad] * 2 * rank)
        sizes = [tuple((n - 1) * stride + kernel - 2 * pad for n in size) for size in x.shape[2:]]
        return Tensor(name, (x.shape[0], filters, *sizes), x.bound * 1.5)

    def add_pool(self, x):
        if x.rank < 3 or min(x.shape[1]) == 0 or not (found := self.window(x, dilates=False)):
            return None
        attributes, sizes = found
        if self.chance(0.5):
            name = self.g.MaxPool(x.name, **attributes)
        else:
            name = self.g.AveragePool(x.name, count_include_pad=self.pick([0, 1]), **attributes)
        return Tensor(name, (*x.shape[:2], *sizes), x.bound)

    def add_resize(self, x):
        if x.rank != 4 or min(count(x.shape)) == 0:
            return None
        scales = np.array([1, 1, 2, self.pick([1, 2, 3])], np.float32)
        name = self.g.Resize(x.name, "", scales, mode=self.pick(["nearest", "linear"]))
        shape = tuple(
            tuple(n * int(scale) for n in size) for size, scale in zip(x.shape, scales, strict=True)
        )
        return Tensor(name, shape, x.bound)


def random_graph(seed):
    """The model and its feeds."""
    return Generator(seed).generate()
