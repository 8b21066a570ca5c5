"""A seeded generator of small networks, with the corners that real ones have.

Every node is run in ONNX Runtime as it is added, so the generator knows the shape of each tensor
for each sample without shape rules of its own.
"""

import random

import numpy as np
from onnx import helper

from graphs import Graph, declare, run_ort

SAMPLES = 3


class RandomGraph(Graph):
    """`size` scales channel counts and image sides. From 4 on, steps are cut into several tasks."""

    def __init__(self, seed, size=1):
        self.random = random.Random(seed)
        super().__init__(seed, opset=self.pick(13, 17, 19, 21))
        self.size = size
        self.values = {}  # by name, a list with an array for each sample
        self.live = []  # the results of whole layers, on which others may build
        self.filters = {}  # by shape, so that layers can share them
        self.add_image()
        for _ in range(self.between(4, 12)):
            self.add_layer()

    # ---- Chance ----

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def between(self, low, high):
        return self.random.randint(low, high)

    def channel_count(self):
        return self.pick(1, 2, 3, 4, 6, 8, 16, self.between(5, 20 * self.size))

    # ---- Bookkeeping ----

    def __call__(self, op, *inputs, **attributes):
        first = len(self.constants)
        result = super().__call__(op, *inputs, **attributes)
        node = self.nodes[-1]
        fed = {name: self.values[name] for name in node.input if name in self.values}
        graph = helper.make_graph(
            [node],
            "node",
            [declare(name, arrays[0].dtype) for name, arrays in fed.items()],
            [helper.make_empty_tensor_value_info(name) for name in node.output],
            self.constants[first:] + [t for t in self.constants[:first] if t.name in node.input],
        )
        opsets = [helper.make_opsetid("", self.opset)]
        feeds = [{name: arrays[i] for name, arrays in fed.items()} for i in range(SAMPLES)]
        outputs = run_ort(helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds)
        self.values.update({name: [each[name] for each in outputs] for name in node.output})
        return result

    def shapes(self, x):
        return [array.shape for array in self.values[x]]

    def shape(self, x):
        """The least size of each axis."""
        return [int(size) for size in np.min(self.shapes(x), axis=0)]

    def is_fixed(self, x, axis):
        return len({shape[axis] for shape in self.shapes(x)}) == 1

    def add_image(self):
        sides = [self.between(5, 12 * self.size) for _ in range(self.pick(1, 2, 2, 2))]
        fixed = [self.pick(1, 1, 2), self.channel_count(), *sides]
        names = [self.pick("n", None), None] + [self.pick(f"s{a}", None, None) for a in (0, 1)]
        x = self.input([name or size for name, size in zip(names, fixed, strict=False)])
        self.values[x] = [
            self.normal(*(n + i * bool(name) for name, n in zip(names, fixed, strict=False)))
            for i in (0, 2, 1)
        ]
        self.live.append(x)

    def add_layer(self):
        """A layer returns None if it does not suit its input."""
        while True:
            x = self.live[-1] if self.chance(0.8) else self.pick(*self.live)
            layers = IMAGE_LAYERS if len(self.shape(x)) > 2 and self.is_fixed(x, 1) else ANY_LAYERS
            y = self.pick(*layers)(self, x)
            if y:
                self.live.append(y)
                return

    def feeds(self):
        return [{"x0": array} for array in self.values["x0"]]

    def finish(self, path):
        """Saves the model. Its outputs are what nothing reads, and now and then an inner one."""
        read = {name for node in self.nodes for name in node.input}
        floats = [x for x, arrays in self.values.items() if arrays[0].dtype == np.float32]
        names = [x for x in floats if x not in read or (x != "x0" and self.chance(0.06))]
        return self.save(
            path, *(declare(x, np.float32, [None] * len(self.shape(x))) for x in names)
        )

    # ---- Parts of layers ----

    def shared_filters(self, *shape):
        if shape not in self.filters or self.chance(0.3):
            self.filters[shape] = self.constant(self.weights(*shape))
        return self.filters[shape]

    def bias(self, count):
        return [self.normal(count) / 2] if self.chance(0.7) else []

    def by_channel(self, x):
        """Numbers of either sign, away from zero, in a shape that broadcasts along axis 1."""
        shape = self.shape(x)
        numbers = self.rng.uniform(0.5, 1.5, shape[1]) * self.rng.choice([1, 1, -1], shape[1])
        return numbers.reshape([1] * self.pick(0, 1) + [-1] + [1] * (len(shape) - 2))

    def epilogue(self, y):
        if self.chance(0.3):
            y = self.batch_norm(y, self.by_channel(y).ravel())
        if self.chance(0.15):
            y = self(self.pick("Add", "Sub", "Mul", "Div"), y, self.by_channel(y))
        return self.activation(y) if self.chance(0.6) else y

    def window(self, x, dilated):
        """Attributes of a window that fits the input, whose padding is narrower than the kernel."""
        sides = self.shape(x)[2:]
        kernel = [min(self.pick(1, 2, 3, 3, 5), side) for side in sides]
        attributes = {"kernel_shape": kernel, "strides": [self.pick(1, 1, 2, 3) for _ in sides]}
        if self.chance(0.15):
            attributes["strides"] = list(map(min, attributes["strides"], kernel))
            return attributes | {"auto_pad": self.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
        if dilated and self.chance(0.3):
            fits = [2 * k <= side for k, side in zip(kernel, sides, strict=True)]
            attributes["dilations"] = [self.pick(1, 2) if room else 1 for room in fits]
        return attributes | {"pads": [self.pick(0, k // 2, k - 1) for k in kernel * 2]}

    def grouping(self, x):
        """The number of groups, and the input and output channels of each."""
        channels = self.shape(x)[1]
        divisors = [d for d in range(1, channels + 1) if channels % d == 0]
        groups = self.pick(1, 1, channels, self.pick(*divisors))
        filters = (
            self.pick(channels, self.channel_count()) if groups == 1 else self.pick(1, 1, 2, 3)
        )
        return groups, channels // groups, filters

    def partner(self, x, axis=None):
        """A tensor of the same shape, except along `axis`. It may be `x` itself."""

        def outline(y):
            return [[n for a, n in enumerate(shape) if a != axis] for shape in self.shapes(y)]

        rank = len(self.shape(x))
        alike = [y for y in self.values if len(self.shape(y)) == rank and outline(y) == outline(x)]
        return self.pick(*alike)

    def is_large(self, x):
        return self.values[x][1].size > 3000 * self.size**3

    # ---- Layers ----

    def convolution(self, x):
        groups, channels, filters = self.grouping(x)
        window = self.window(x, dilated=True)
        weights = self.shared_filters(groups * filters, channels, *window["kernel_shape"])
        y = self("Conv", x, weights, *self.bias(groups * filters), group=groups, **window)
        return self.epilogue(y)

    def transposed_convolution(self, x):
        if self.is_large(x):
            return None
        groups, channels, filters = self.grouping(x)
        axes = range(len(self.shape(x)) - 2)
        kernel, strides = [self.between(1, 4) for _ in axes], [self.pick(1, 2) for _ in axes]
        y = self(
            "ConvTranspose",
            x,
            self.shared_filters(groups * channels, filters, *kernel),
            *self.bias(groups * filters),
            group=groups,
            strides=strides,
            dilations=[self.pick(1, 1, 2) for _ in axes],
            pads=[self.between(0, (k - 1) // 2) for k in kernel * 2],
            output_padding=[self.between(0, stride - 1) for stride in strides],
        )
        return self.epilogue(y)

    def pointwise(self, x, filters):
        shape = self.shape(x)
        weights = self.shared_filters(filters, shape[1], *[1] * (len(shape) - 2))
        return self("Conv", x, weights, *self.bias(filters))

    def residual(self, x):
        y = self.epilogue(self.pointwise(x, self.shape(x)[1]))
        y = self(self.pick("Add", "Add", "Sum"), *self.pick((x, y), (y, x)))
        return self("Relu", y) if self.chance(0.5) else y

    def squeeze_excite(self, x):
        y = self("Relu", self.pointwise(self.global_pool(x), self.channel_count()))
        gate = self(self.pick("Sigmoid", "HardSigmoid"), self.pointwise(y, self.shape(x)[1]))
        return self("Mul", *self.pick((x, gate), (gate, x)))

    def spatial_gate(self, x):
        return self(self.pick("Add", "Mul"), x, self("Sigmoid", self.pointwise(x, 1)))

    def pool(self, x):
        op = self.pick("MaxPool", "AveragePool")
        window = self.window(x, dilated=op == "MaxPool")
        if op == "AveragePool":
            window["count_include_pad"] = self.pick(0, 1)
        # Runtimes disagree on a last window that hangs over the padding, or starts past the input.
        covers = all(map(int.__ge__, window["kernel_shape"], window["strides"]))
        if covers and not any(window.get("pads", [1])) and not window.get("count_include_pad"):
            window["ceil_mode"] = self.pick(0, 1)
        return self(op, x, **window)

    def global_pool(self, x):
        if len(self.shape(x)) != 4 or self.chance(0.6):
            return self("GlobalAveragePool", x)
        axes = self.pick([2, 3], [-1, -2])
        return self("ReduceMean", x, axes) if self.opset >= 18 else self("ReduceMean", x, axes=axes)

    def pad(self, x):
        sides = self.shape(x)[2:]
        widths = [[0, 0] + [self.between(0, min(2, side - 1)) for side in sides] for _ in range(2)]
        mode = self.pick("constant", "constant", "reflect", "edge")
        fill = [self.pick(0.0, 0.75)] if mode == "constant" and self.chance(0.4) else []
        return self("Pad", x, np.ravel(widths), *fill, mode=mode)

    def resize(self, x):
        if self.is_large(x):
            return None
        sides = self.shape(x)[2:]
        scales = [1.0, 1.0] + [self.pick(2.0, 2.0, 0.5 if side > 1 else 1.0) for side in sides]
        if len(sides) == 2 and self.chance(0.25):
            return self("Resize", x, "", scales, mode="linear")
        style = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self("Resize", x, "", scales, **style)

    def shuffle(self, x):
        shape = self.shape(x)
        if shape[1] % 2 or not all(self.is_fixed(x, axis) for axis in range(2, len(shape))):
            return None
        y = self("Reshape", x, [0, 2, shape[1] // 2, *shape[2:]])
        y = self("Transpose", y, perm=[0, 2, 1, *range(3, len(shape) + 1)])
        return self("Reshape", y, [-1, *shape[1:]])

    def depth_to_space(self, x):
        shape = self.shape(x)
        if len(shape) != 4 or shape[1] % 4:
            return None
        return self("DepthToSpace", x, blocksize=2, mode=self.pick("DCR", "CRD"))

    def head(self, x):
        return self.dense(self("Flatten", self.global_pool(x)))

    def dense(self, x):
        shape = self.shape(x)
        if not self.is_fixed(x, -1):
            return None
        depth, count = shape[-1], self.channel_count()
        if len(shape) > 2 or self.chance(0.3):
            y = self("MatMul", x, self.weights(count, depth).T)
            y = self("Add", y, self.normal(count)) if self.chance(0.6) else y
            return self.activation(y) if self.chance(0.5) else y
        transposed = self.pick(0, 1)
        weights = self.shared_filters(*((count, depth) if transposed else (depth, count)))
        factors = {"alpha": 0.5, "beta": 2.0} if self.chance(0.2) else {}
        y = self("Gemm", x, weights, *self.bias(count), transB=transposed, **factors)
        return self.epilogue(y)

    def attention(self, x):
        shape = self.shape(x)
        if not self.is_fixed(x, -2) or shape[-2] > 4 * shape[-1]:
            return None
        rank = len(shape)
        keys = self("Transpose", self.partner(x), perm=[*range(rank - 2), rank - 1, rank - 2])
        return self("Mul", self("MatMul", x, keys), 1 / shape[-1])

    def activation(self, x):
        op = self.pick(*["Relu"] * 4, "Clip", "Clip", "LeakyRelu", "HardSwish", "SiLU", "Tanh")
        if op == "Clip":
            return self("Clip", x, *self.pick((0.0, 6.0), (-0.5, 1.25), ("", 0.5)))
        if op == "SiLU" or (op == "HardSwish" and self.opset < 14):
            return self("Mul", x, self("Sigmoid" if op == "SiLU" else "HardSigmoid", x))
        return self(op, x)

    def arithmetic(self, x):
        op = self.pick("Add", "Mul")
        if self.chance(0.5):
            return self(op, x, self.partner(x))
        axes = range(self.between(0, len(self.shape(x))), len(self.shape(x)))
        dims = [self.shape(x)[a] if self.is_fixed(x, a) and self.chance(0.6) else 1 for a in axes]
        return self(op, *self.random.sample([x, self.rng.uniform(-1.5, 1.5, dims)], 2))

    def concat(self, x):
        rank = len(self.shape(x))
        axis = self.pick(1, 1, self.between(0, rank - 1))
        parts = [x] + [self.partner(x, axis) for _ in range(self.pick(1, 1, 2))]
        if self.is_large(x):
            return None
        return self("Concat", *parts, axis=axis - self.pick(0, rank))

    def split(self, x):
        axis = self.pick(1, self.between(0, len(self.shape(x)) - 1))
        size = self.shape(x)[axis]
        if size < 2 or not self.is_fixed(x, axis):
            return None
        first = self.between(1, size - 1)
        a, b = self("Split", x, [first, size - first], axis=axis, outputs=2)
        self.live.append(a)
        return b

    def slice(self, x):
        axis = self.between(1, len(self.shape(x)) - 1)
        start = self.between(0, self.shape(x)[axis] // 2)
        if self.chance(0.2):
            return self("Slice", x, [-1], [-(2**31)], [axis], [-1])
        return self("Slice", x, [start], [2**31], [axis], [self.pick(1, 1, 2)])

    def transpose(self, x):
        rank = len(self.shape(x))
        return self("Transpose", x, perm=[0, *self.random.sample(range(1, rank), rank - 1)])

    def normalization(self, x):
        return self("Relu", self.batch_norm(x, self.by_channel(x).ravel()))

    def float_operator(self, x):
        """One that the target has no integer form of."""
        op = self.pick("Softmax", "PRelu", "Sub")
        if op == "Softmax":
            return self(op, x, axis=self.pick(1, -1))
        return self(op, x, self.by_channel(x))

    def tokens(self, x):
        """Pixels become a sequence, by a shape that the graph computes."""
        if len(self.shape(x)) != 4:
            return None
        sizes = self("Concat", self("Slice", self("Shape", x), [0], [2]), [-1], axis=0)
        return self("Transpose", self("Reshape", x, sizes), perm=[0, 2, 1])

    def idle(self, x):
        op = self.pick("Identity", "Dropout", "Cast")
        return self("Cast", x, to=1) if op == "Cast" else self(op, x)


R = RandomGraph
ANY_LAYERS = [R.dense, R.dense, R.attention, R.activation, R.arithmetic, R.arithmetic]
ANY_LAYERS += [R.concat, R.split, R.slice, R.transpose, R.idle]
IMAGE_LAYERS = ANY_LAYERS + [R.convolution] * 8 + [R.transposed_convolution, R.pool, R.pad] * 2
IMAGE_LAYERS += [R.residual, R.squeeze_excite, R.spatial_gate, R.pool, R.resize, R.shuffle]
IMAGE_LAYERS += [R.depth_to_space, R.concat, R.head, R.normalization, R.float_operator, R.tokens]
