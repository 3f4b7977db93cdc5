"""ONNX decoders whose caches become state, against ONNX Runtime with the caches passed around."""

import numpy as np
import onnx
import pytest
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

import pumice
from support.compare import find_mismatch
from support.onnx_model import OnnxModel
from support.tools import PUMICE, succeed

STATE = "past_key_values.*=present.*"
HEADS, GROUPS, DEPTH, HIDDEN, VOCABULARY, CAPACITY = 4, 2, 16, 64, 40, 24
DIMS = {"batch": 1, "sequence": (1, 8), "total": (1, CAPACITY)}
PAST_DIMS = {"batch": 1, "sequence": (1, 8), "past": (0, 16)}


class Decoder(OnnxModel):
    """Two layers of attention, with the inputs that exporters give a decoder."""

    def __init__(self):
        super().__init__(21)
        self.proto.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
        tokens = self.input("batch", "sequence", dtype=np.int64, name="input_ids")
        self.input("batch", "total", dtype=np.int64, name="attention_mask")
        x = self.node("Gather", self.weight(VOCABULARY, HIDDEN, low=-1, high=1), tokens)
        for layer in range(2):
            names = [f"{layer}.key", f"{layer}.value"]
            pasts = [f"past_key_values.{name}" for name in names]
            presents = [f"present.{name}" for name in names]
            for name in pasts:
                self.input("batch", GROUPS, "past", DEPTH, name=name)
            qkv = [self.linear(x, count * DEPTH) for count in (HEADS, GROUPS, GROUPS)]
            x = self.node("Add", x, self.linear(self.attend(*qkv, pasts, presents), HIDDEN))
            self.output(*presents)
        self.output(self.node("Identity", self.linear(x, VOCABULARY), outputs=["logits"]))

    def linear(self, x, columns):
        return self.node("MatMul", x, self.weight(HIDDEN, columns, low=-0.25, high=0.25))

    def size(self, x, axis):
        return self.node("Gather", self.node("Shape", x), axis)

    def step(self, tokens, position):
        """Gives the inputs without the caches, and ONNX Runtime's logits."""
        total = position + len(tokens)
        inputs = {"input_ids": np.array([tokens]), "attention_mask": np.ones((1, total), np.int64)}
        pasts = [info.name for info in self.graph.input[2:]]
        empty = np.zeros((1, GROUPS, 0, DEPTH), np.float32)
        self.feeds = inputs | {x: self.feeds.get(x, empty)[:, :, :position].copy() for x in pasts}
        *presents, logits = self.run_reference()
        self.feeds |= zip(pasts, presents, strict=True)
        return inputs, logits


class GroupQueryDecoder(Decoder):
    """As ONNX Runtime's model builder writes one."""

    def attend(self, q, k, v, pasts, presents):
        count = self.node("ReduceSum", "attention_mask", [1])
        last = self.node("Cast", self.node("Sub", count, 1), to=onnx.TensorProto.INT32)
        total = self.node("Cast", self.size("attention_mask", 1), to=onnx.TensorProto.INT32)
        tables = [self.weight(64, DEPTH // 2, low=-1, high=1) for _ in range(2)]
        return self.node(
            *("GroupQueryAttention", q, k, v, *pasts, last, total, *tables),
            outputs=[f"{q}.attended", *presents],
            domain="com.microsoft",
            num_heads=HEADS,
            kv_num_heads=GROUPS,
            do_rotary=1,
        )[0]


class ConcatDecoder(Decoder):
    """As PyTorch exports one: the caches are joined to, and their length places the mask."""

    def attend(self, q, k, v, pasts, presents):
        def split(x):
            heads = self.node("Reshape", x, [0, 0, -1, DEPTH])
            return self.node("Transpose", heads, perm=[0, 2, 1, 3])

        def repeat(x):
            copies = self.node("Expand", self.node("Unsqueeze", x, [2]), [HEADS // GROUPS, 1, 1])
            return self.node("Reshape", copies, [0, HEADS, -1, DEPTH])

        for past, new, present in zip(pasts, (k, v), presents, strict=True):
            self.node("Concat", past, split(new), axis=-2, outputs=[present])
        start = self.size(pasts[0], 2)
        rows = self.node("Range", start, self.node("Add", start, self.size(q, 1)), 1)
        columns = self.node("Range", 0, self.size(presents[0], 2), 1)
        seen = self.node("LessOrEqual", columns, self.node("Unsqueeze", rows, [1]))
        seen = self.node("And", seen, self.node("Cast", "attention_mask", to=onnx.TensorProto.BOOL))
        keys = self.node("Transpose", repeat(presents[0]), perm=[0, 1, 3, 2])
        scores = self.node("Mul", self.node("MatMul", split(q), keys), np.float32(DEPTH**-0.5))
        scores = self.node("Add", scores, self.node("Where", seen, np.float32(0), np.float32(-1e9)))
        y = self.node("MatMul", self.node("Softmax", scores), repeat(presents[1]))
        return self.node("Reshape", self.node("Transpose", y, perm=[0, 2, 1, 3]), [0, 0, -1])


def quantized(model):
    quantizer = MatMulNBitsQuantizer(model.proto, block_size=32, is_symmetric=False)
    quantizer.process()
    model.proto = quantizer.model.model
    assert sum(node.op_type == "MatMulNBits" for node in model.proto.graph.node) == 9
    return model


@pytest.mark.parametrize(
    ("kind", "dims"), [(GroupQueryDecoder, DIMS), (ConcatDecoder, DIMS), (ConcatDecoder, PAST_DIMS)]
)
def test_four_bit_decoder_prefills_then_decodes(kind, dims, checked_device):
    model = quantized(kind())
    module = pumice.compile(model.proto, state=STATE, dims=dims, device=checked_device)
    assert [state.shape for state in module.states] == [(1, GROUPS, CAPACITY, DEPTH)] * 4
    names = [weight["name"] for weight in module.describe()["weights"]]
    assert sum(".codes" in name for name in names) == 9
    # The last step goes back, over what the cache already holds.
    for position, count in [(0, 5), (5, 1), (6, 1), (7, 3), (10, 1), (3, 1)]:
        inputs, want = model.step(model.rng.integers(VOCABULARY, size=count), position)
        if "past" in dims:
            inputs["past_length"] = np.empty(position, bool)
        got = module.run(inputs, "decode" if count == 1 else "prefill")
        assert list(got) == ["logits"]
        assert find_mismatch(got["logits"], want, 1e-4) is None


def test_a_mask_shorter_than_the_tokens_fails_the_run(checked_device):
    module = pumice.compile(ConcatDecoder().proto, state=STATE, dims=DIMS, device=checked_device)
    with pytest.raises(pumice.ExecutionError):
        module.run([np.zeros((1, 3), np.int64), np.ones((1, 2), np.int64)], "prefill")


@pytest.mark.parametrize("kind", [GroupQueryDecoder, ConcatDecoder])
def test_caches_are_written_in_place(kind, tmp_path):
    flags = ["--state", STATE, "--dim=batch=1", "--dim=sequence=1..8", "--dim=total=1..4096"]
    succeed(*PUMICE, "compile", kind().save(tmp_path), "-o", tmp_path / "m.pumice", *flags)
    plans = pumice.load(tmp_path / "m.pumice").describe()["programs"][0]["entry_plans"]
    [decode] = [plan for plan in plans if plan["entry"] == "decode"]
    assert decode["arena_bytes"] < GROUPS * 4096 * DEPTH * 4


def test_state_of_a_fixed_shape(checked_device):
    model = OnnxModel()
    total = model.node("Add", model.input(3, name="x"), model.input(3, name="h"), outputs=["next"])
    model.output(total, model.node("Neg", total))
    module = pumice.compile(model.proto, state="h=next", device=checked_device)
    x = np.float32([1, 2, 3])
    assert [module(x).tolist() for _ in range(2)] == [[-1, -2, -3], [-2, -4, -6]]
    module.reset()
    assert module(x).tolist() == [-1, -2, -3]


def test_a_merged_decoder_with_its_branch_fixed(checked_device):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 21]>
        merged (float[1, n] x, float[1, p] past, bool[1] use_cache)
            => (float[1, 1] y, float[1, t] present) {
            present = If (use_cache) <
                then_branch = later () => (joined) { joined = Concat <axis = 1> (past, x) },
                else_branch = first () => (alone) { alone = Identity (x) }>
            y = ReduceSum (present)
        }""")
    options = {"state": "past=present", "dims": {"n": 2, "p": (0, 6)}, "device": checked_device}
    module = pumice.compile(model, values={"use_cache": np.array([True])}, **options)
    x = np.float32([[1, 2]])
    assert [module(x, np.empty(past, bool)).item() for past in (0, 2, 3, 0)] == [3, 6, 7, 3]


@pytest.mark.parametrize(
    ("state", "dims", "message"),
    [
        ("past_key_values.*", DIMS, "expected INPUT=OUTPUT"),
        ("cache.*=present.*", DIMS, "no input matches"),
        ("past_key_values.*=new.*", DIMS, "'past_key_values.0.key' needs an output 'new.0.key'"),
        (STATE, {"batch": 1, "sequence": (1, 8)}, "bound 'total' with --dim"),
        (STATE, DIMS | {"batch": (1, 2)}, "give batch one size"),
        (["past_key_values.*.key=present.*.value"], DIMS | {"past": 4}, "but 'present.0.value' is"),
        (["past_key_values.*.key=present.*.value", "past_key_values.*.value=present.*.key"], DIMS,
         "can be a state only if"),
    ],
)  # fmt: skip
def test_refusals(state, dims, message):
    model = ConcatDecoder()
    if "past" in dims:
        dims = dims | {"sequence": 1, "total": 5}
    with pytest.raises(pumice.Error, match=message):
        pumice.compile(model.proto, state=state, dims=dims)


def add_attention(model, count, past, total, lengths, *, packed=False, extra=(), **attributes):
    batch = len(lengths)
    qkv = [model.input(batch, count, n * DEPTH, low=-1, high=1) for n in (HEADS, GROUPS, GROUPS)]
    if packed:
        qkv = [model.node("Concat", *qkv, axis=2), None, None]
    pasts = [model.input(batch, GROUPS, past, DEPTH) for _ in range(2)]
    y, *_ = model.node(
        *("GroupQueryAttention", *qkv, *pasts, np.int32(lengths) - 1, np.int32(total), *extra),
        outputs=3,
        domain="com.microsoft",
        **{"num_heads": HEADS, "kv_num_heads": GROUPS} | attributes,
    )
    model.output(y)


def test_group_query_attention_without_state(tools, device):
    model = OnnxModel(21)
    model.proto.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    tables = [model.weight(16, DEPTH // 2) for _ in range(2)]
    add_attention(model, 3, 4, 7, [7], packed=True, scale=0.5, local_window_size=2)
    add_attention(model, 1, 9, 6, [6, 3], extra=tables, do_rotary=1, rotary_interleaved=1)
    add_attention(model, 2, 9, 6, [6], extra=[None] * 3 + [model.weight(1, HEADS, 2, 6)])
    add_attention(model, 2, 3, 5, [5], extra=[*tables, [[9, 4]]], do_rotary=1, softcap=0.5)
    add_attention(model, 3, 4, 3, [3, 3], extra=[*tables, [[5, 2, 9], [1, 8, 3]]], do_rotary=1)
    model.check(tools, device)

    add_attention(model, 1, 4, 5, [5], smooth_softmax=1)
    with pytest.raises(pumice.UnsupportedError, match="smooth_softmax = 1 is not supported"):
        model.to_module(tools.folder)
