"""Seeded random ONNX graphs. ONNX Runtime runs each node as it is added, which gives its shape."""

import random

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from support.onnx_model import OnnxModel

# The sizes that a dynamic axis is run at. The first and last are its bounds.
LENGTHS = (4, 13, 22)
ODD_AND_EVEN = (1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 32, 33)
MAX_ELEMENTS = 20_000


class Unsuitable(Exception):
    """This step does not fit the tensors that it drew."""


def require(condition):
    if not condition:
        raise Unsuitable


class RandomGraph:
    """`values` holds each tensor's elements, once for each length."""

    def __init__(self, seed, steps, count):
        self.random = random.Random(seed)
        self.model = OnnxModel(23)
        self.model.rng = np.random.default_rng(seed)
        self.lengths = LENGTHS if seed % 2 else LENGTHS[:1]
        self.dims = [f"n={LENGTHS[0]}..{LENGTHS[-1]}"] if seed % 2 else []
        self.values, self.floats = {}, []
        self._add_input()
        while len(self.floats) <= count:
            self._attempt(self.random.choice(steps))
        read = {name for node in self.model.graph.node for name in node.input}
        self.outputs = [x for x in self.floats[1:] if x not in read or self.random.random() < 0.15]
        self.model.output(*self.outputs)

    def _add_input(self):
        shape = [MAX_ELEMENTS]
        while np.prod(shape) > 2000:
            shape = self.random.choices(ODD_AND_EVEN, k=self.random.randint(2, 4))
        if self.dims:
            shape[shape.index(self.random.choice(sorted(shape)[-2:]))] = "n"
        name = self.model.input(*shape)
        shapes = [[n if size == "n" else size for size in shape] for n in self.lengths]
        self.values[name] = [self.model.rng.standard_normal(s, np.float32) for s in shapes]
        self.floats.append(name)

    def _attempt(self, step):
        graph = self.model.graph
        nodes, weights = len(graph.node), len(graph.initializer)
        # Mostly a chain, with branches from earlier tensors.
        x = self.floats[-1] if self.random.random() < 0.7 else self.random.choice(self.floats)
        try:
            y = step(self, x)
            require(all(0 < a.size <= MAX_ELEMENTS and 0 < a.ndim <= 5 for a in self.values[y]))
            require(all(a.std() > 0.01 and np.abs(a).max() < 50 for a in self.values[y]))
            self.floats.append(y)
        except Unsuitable:
            del graph.node[nodes:], graph.initializer[weights:]

    def node(self, op, *inputs, **attributes):
        result = self.model.node(op, *inputs, **attributes)
        graph = self.model.graph
        node = graph.node[-1]
        weights = [tensor for tensor in graph.initializer if tensor.name in node.input]
        names = {name for name in node.input if name in self.values}
        infos = [self._describe(name) for name in names]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output]
        alone = onnx.ModelProto(ir_version=10, opset_import=self.model.proto.opset_import)
        alone.graph.CopyFrom(helper.make_graph([node], "node", infos, outputs, weights))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(alone.SerializeToString(), options)
        feeds = ({x: self.values[x][i] for x in names} for i in range(len(self.lengths)))
        results = zip(*(session.run(None, feed) for feed in feeds), strict=True)
        self.values.update(zip(node.output, results, strict=True))
        return result

    def _describe(self, name):
        array = self.values[name][0]
        code = helper.np_dtype_to_tensor_dtype(array.dtype)
        return helper.make_tensor_value_info(name, code, [None] * array.ndim)

    def shape(self, x):
        """A dynamic size is the tuple of its values."""
        columns = zip(*(array.shape for array in self.values[x]), strict=True)
        return [sizes[0] if len(set(sizes)) == 1 else sizes for sizes in columns]

    def least(self, x, axis):
        return self.values[x][0].shape[axis]

    def fixed(self, x, axis):
        require(isinstance(size := self.shape(x)[axis], int))
        return size

    def rank(self, x, *allowed):
        require(not allowed or len(self.shape(x)) in allowed)
        return len(self.shape(x))

    def axis(self, x):
        return self.random.randrange(self.rank(x))

    def pick(self, *choices):
        return self.random.choice(choices)

    def weight(self, *shape, depth=3):
        """Sums of `depth` products keep their variance."""
        bound = (3 / depth) ** 0.5
        return self.model.weight(*shape, low=-bound, high=bound)

    def partner(self, x):
        """Another tensor that broadcasts to `x`: a computed one, or else a weight."""
        shape = self.shape(x)

        def fits(other):
            pairs = zip(other[::-1], shape[::-1], strict=False)
            return len(other) <= len(shape) and all(a in (1, b) for a, b in pairs)

        computed = [y for y in self.floats if y != x and fits(self.shape(y))]
        if computed and self.random.random() < 0.7:
            return self.random.choice(computed)
        sizes = [self.pick(1, size, size) if isinstance(size, int) else 1 for size in shape]
        return self.weight(*sizes[self.axis(x) :])

    def run_on_extremes(self, extremes):
        """Feeds in which some elements are from `extremes`, and the wanted outputs."""
        [x] = self.model.graph.input
        array = self.values[x.name][-1].copy()
        count = min(len(extremes), array.size)
        array.flat[self.model.rng.choice(array.size, count, replace=False)] = extremes[:count]
        self.model.feeds = {x.name: array}
        return self.model.feeds, dict(zip(self.outputs, self.model.run_reference(), strict=True))

    def hinges_on_order(self):
        """Whether the order of a product's terms decides an output, on the last feeds.

        It does if terms of both signs overflow, or if the sum becomes a large angle.
        """
        model = onnx.ModelProto()
        model.CopyFrom(self.model.proto)
        names = [node.output[0] for node in model.graph.node]
        del model.graph.output[:]
        model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
        results = onnxruntime.InferenceSession(model.SerializeToString()).run(
            None, self.model.feeds
        )
        weights = {x.name: onnx.numpy_helper.to_array(x) for x in model.graph.initializer}
        values = weights | self.model.feeds | dict(zip(names, results, strict=True))
        summed = set()
        for node in model.graph.node:
            if node.op_type == "MatMul" or summed.intersection(node.input):
                summed.update(node.output)
            if node.op_type not in ("MatMul", "Sin", "Cos") or node.output[0] not in summed:
                continue
            a, *others = (
                np.nan_to_num(values[x].astype(float), posinf=0, neginf=0) for x in node.input
            )
            if others:
                both, net = abs(a) @ abs(others[0]), a @ others[0]
                if ((both - abs(net)) / 2 > np.finfo(np.float32).max).any():
                    return True
            elif abs(a).max() > 1000:
                return True
        return False

    def runs(self):
        """The feeds and the wanted outputs, for each length."""
        [x] = self.model.graph.input
        for index, array in enumerate(self.values[x.name]):
            yield {x.name: array}, {name: self.values[name][index] for name in self.outputs}
