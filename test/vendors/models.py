"""One of each distinct layer of four models, at their real sizes. They are only ever compiled."""

import numpy as np

from pumice import graph as g


class Layers(g.Graph):
    def __init__(self):
        super().__init__()
        self.rng, self.count = np.random.default_rng(0), 0

    def random(self, *shape, bits=None):
        self.count += 1
        values = np.resize(self.rng.normal(0, 0.03, 1021).astype(np.float32), shape)
        return self.weight(f"w{self.count}", g.quantize(values, bits, 32) if bits else values)

    def conv(self, x, channels, side, stride=1, groups=1):
        filters = self.random(channels, x.shape[1] // groups, side, side)
        options = {"stride": stride, "padding": side // 2, "groups": groups}
        return g.conv(x, filters, self.random(channels), **options)

    def dense(self, x, columns):
        return g.linear(x, self.random(columns, x.shape[-1]), self.random(columns))

    def four_bits(self, x, columns):
        return g.linear(x, self.random(columns, x.shape[-1], bits=4))


def convolutional():
    """ResNet-50's stem and three of its blocks, and a block of MobileNet, at batch 8."""
    model = Layers()
    image = model.input("image", [8, 3, 224, 224])
    x = g.relu(model.conv(image, 64, 7, stride=2))
    for width, stride in [(64, 2), (256, 4), (512, 2)]:
        y = g.relu(model.conv(x, width, 1, stride))
        y = model.conv(g.relu(model.conv(y, width, 3)), 4 * width, 1)
        x = g.relu(y + model.conv(x, 4 * width, 1, stride))
    x = g.silu(model.conv(x, 2048, 3, groups=2048))
    model.entry("main", [image], {"classes": g.softmax(model.dense(g.mean(x, axis=[2, 3]), 1000))})
    return model


def transformer():
    """A layer of BERT-base on 8 sequences of 384 tokens, with a mask."""
    model = Layers()
    tokens, mask = model.input("tokens", [8, 384], "int64"), model.input("mask", [8, 1, 1, 384])
    x = g.layer_norm(g.take(model.random(1000, 768), tokens))
    heads = (model.dense(x, 768).reshape(8, 384, 12, 64).transpose(0, 2, 1, 3) for _ in "qkv")
    y = g.attention(*heads, mask=mask).transpose(0, 2, 1, 3).reshape(8, 384, 768)
    x = g.layer_norm(x + model.dense(y, 768)) * model.random(768)
    x = g.layer_norm(x + model.dense(g.gelu(model.dense(x, 3072)), 768))
    model.entry("main", [tokens, mask], {"hidden": x})
    return model


def decoder():
    """A layer of Llama in 4 bits, with heads of 128 and a cache: a prompt of 256, and one token."""
    model = Layers()
    caches = [model.state(name, [1, 4, 2048, 128], "float16") for name in ("keys", "values")]
    table, cos, sin = model.random(1000, 2048), model.random(2048, 64), model.random(2048, 64)
    for name, count in [("prefill", 256), ("decode", 1)]:
        tokens, start = model.input("tokens", [count], "int32"), model.input("start", [1], "int32")
        positions = start + g.arange(count)
        x = g.take(table, tokens)
        y = g.rms_norm(x)
        q, k, v = (
            model.four_bits(y, heads * 128).reshape(1, count, heads, 128).transpose(0, 2, 1, 3)
            for heads in (16, 4, 4)
        )
        q, k = (g.rotary(z, g.take(cos, positions), g.take(sin, positions)) for z in (q, k))
        updates = {
            cache: g.put(cache, positions, new.astype("float16"), axis=2)
            for cache, new in zip(caches, [k, v], strict=True)
        }
        y = g.attention(q.astype("float16"), *updates.values(), causal=True, position=start)
        x += model.four_bits(y.astype("float32").transpose(0, 2, 1, 3).reshape(count, -1), 2048)
        y = g.rms_norm(x)
        x += model.four_bits(g.silu(model.four_bits(y, 4096)) * model.four_bits(y, 4096), 2048)
        token = g.argmax(model.four_bits(g.rms_norm(x[-1:]), 4096))
        model.entry(name, [tokens, start], {"token": token}, updates)
    return model


# With the options of `pumice.compile`.
MODELS = {
    "convolutional": (convolutional, {}),
    "transformer": (transformer, {}),
    "decoder": (decoder, {}),
    "8-bit": (transformer, {"quantize": "w8a8"}),
}
