"""Tiny random language models, as folders and as GGUF files, and their references."""

import json
import re
import string

import gguf
import numpy as np
import safetensors.numpy
import tokenizers
import torch
import transformers
from gguf import GGMLQuantizationType as Type

SIZES = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "vocab_size": 300,
    "max_position_embeddings": 256,
    "initializer_range": 0.15,
    "pad_token_id": None,
    "bos_token_id": 0,
    "eos_token_id": 1,
}
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}"
    "{% if m.role == 'tool' %}{{ raise_exception('no tools here') }}{% endif %}"
    "{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}assistant: "
)
ARCHITECTURES = {"mistral": "llama", "qwen3_moe": "qwen3moe", "gemma3_text": "gemma3"}
# Where a block has its f16 scales, and values that centre its weights.
K_SCALES = {
    Type.Q4_K: (slice(4), [2e-4, 15e-4]),
    Type.Q5_K: (slice(4), [1e-4, 15e-4]),
    Type.Q6_K: (slice(-2, None), [4e-5]),
}
NAMED_KEYS = {
    "block_count": "num_hidden_layers",
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "feed_forward_length": "intermediate_size",
    "attention.head_count": "num_attention_heads",
    "attention.head_count_kv": "num_key_value_heads",
    "attention.key_length": "head_dim",
    "attention.value_length": "head_dim",
    "attention.layer_norm_rms_epsilon": "rms_norm_eps",
    "attention.sliding_window": "sliding_window",
    "expert_count": "num_experts",
    "expert_used_count": "num_experts_per_tok",
    "expert_feed_forward_length": "moe_intermediate_size",
}


def save_folder(folder, kind="llama", dtype=torch.bfloat16, shard="1GB", **settings):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **SIZES | settings)
    model = transformers.AutoModelForCausalLM.from_config(config)
    # Norms start as ones and biases as zeros, which would hide their absence.
    for vector in (x for x in model.parameters() if x.ndim == 1):
        vector.data += 0.3 * torch.randn_like(vector)
    model.to(dtype).save_pretrained(folder, max_shard_size=shard)
    save_tokenizer(folder, config.vocab_size)
    return folder


def save_tokenizer(folder, size):
    """Bytes, and pairs of letters."""
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    merges = [(a, b) for a in string.ascii_letters for b in string.ascii_letters][: size - 258]
    words = ["<s>", "</s>", *alphabet, *map("".join, merges)]
    vocabulary = {word: index for index, word in enumerate(words)}
    special = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": None}
    tokenizer = transformers.GPT2Tokenizer(vocabulary, merges, chat_template=TEMPLATE, **special)
    tokenizer.save_pretrained(folder)


def load_reference(folder, replaced=()):
    """In f32. `replaced` has other weights, by the names that they have in the folder."""
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    for name, array in dict(replaced).items():
        if match := re.fullmatch(r"(.*\.experts)\.(gate|up|down)_proj\.weight", name):
            experts = model.get_submodule(match[1])
            gate, up = experts.gate_up_proj.data.chunk(2, 1)
            target = {"gate": gate, "up": up, "down": experts.down_proj.data}[match[2]]
        else:
            target = model.get_parameter(name).data
        target.copy_(torch.from_numpy(np.array(array, np.float32)))
    return model.requires_grad_(False)


def find_logits(reference, tokens):
    return reference(torch.tensor([list(tokens)])).logits[0].numpy()


def find_greedy(reference, prompt, count):
    tokens = list(prompt)
    for _ in range(count):
        tokens.append(int(find_logits(reference, tokens)[-1].argmax()))
    return tokens[len(prompt) :]


def worst_error(got, want):
    assert got.shape == want.shape
    return (np.linalg.norm(got - want, axis=1) / np.linalg.norm(want, axis=1)).max()


def make_tokens(count, seed=0):
    return np.random.default_rng(seed).integers(2, 300, count).tolist()


def save_gguf(folder, path, choose=lambda name: "F32", split=0, tokenizer="gpt-2"):
    """Follows llama.cpp's converter. Gives the matrices as `choose`'s types have rounded them."""
    config = transformers.AutoConfig.from_pretrained(folder)
    architecture = ARCHITECTURES.get(config.model_type, config.model_type)
    [number] = [x for x, name in gguf.MODEL_ARCH_NAMES.items() if name == architecture]
    names = gguf.get_tensor_name_map(number, config.num_hidden_layers)
    writer = gguf.GGUFWriter(path, architecture, split_max_tensors=split)
    describe_model(writer, config)
    describe_tokenizer(writer, folder, tokenizer)
    rounded = {}
    for name, array in read_weights(folder).items():
        kind = Type[choose(name) if array.ndim > 1 and "mlp.gate.weight" not in name else "F32"]
        if architecture == "gemma3" and name.endswith("norm.weight"):
            array = array + 1
        data = make_blocks(array.shape, kind) if kind in K_SCALES else gguf.quantize(array, kind)
        if array.ndim > 1:
            rounded[name] = gguf.dequantize(data, kind)
        if architecture == "llama" and re.search("[qk]_proj", name):
            data = data.reshape(-1, 2, config.head_dim // 2, *data.shape[1:]).swapaxes(1, 2)
            data = data.reshape(len(array), *data.shape[3:])
        writer.add_tensor(names.get_name(name, (".weight", ".bias")), data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return rounded


def make_blocks(shape, kind):
    """Random ones, since the package cannot round into these types."""
    shape, size = gguf.quant_shape_to_byte_shape(shape, kind), gguf.GGML_QUANT_SIZES[kind][1]
    data = np.random.default_rng(shape).integers(256, size=shape, dtype=np.uint8)
    place, scales = K_SCALES[kind]
    data.reshape(-1, size)[:, place] = np.float16(scales).view(np.uint8)
    return data


def write_header(path, architecture, keys):
    """A GGUF file with no tensors."""
    writer = gguf.GGUFWriter(path, architecture)
    for key, value in keys.items():
        writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def read_weights(folder):
    """In f32, with each layer's experts stacked."""
    weights = {}
    for file in folder.glob("*.safetensors"):
        weights |= {k: x.astype(np.float32) for k, x in safetensors.numpy.load_file(file).items()}
    for first in [name for name in weights if ".experts.0." in name]:
        members = (first.replace(".experts.0.", f".experts.{i}.") for i in range(len(weights)))
        stack = np.stack([weights.pop(name) for name in members if name in weights])
        weights[first.replace(".experts.0.", ".experts.")] = stack
    return weights


def describe_model(writer, config):
    def add(key, value):
        if value is not None:
            write = {int: writer.add_uint32, float: writer.add_float32, str: writer.add_string}
            write[type(value)](f"{writer.arch}.{key}", value)

    for key, name in NAMED_KEYS.items():
        add(key, getattr(config, name, None))
    rope = config.rope_parameters.get("full_attention", config.rope_parameters)
    depth = getattr(config, "head_dim", config.hidden_size // config.num_attention_heads)
    add("rope.freq_base", float(rope["rope_theta"]))
    add("rope.dimension_count", int(depth * rope.get("partial_rotary_factor", 1)))
    add("rope.scaling.original_context_length", rope.get("original_max_position_embeddings"))
    if rope["rope_type"] in ("linear", "yarn"):
        add("rope.scaling.type", rope["rope_type"])
        add("rope.scaling.factor", rope["factor"])
    elif rope["rope_type"] == "llama3":
        scaled, _ = transformers.ROPE_INIT_FUNCTIONS["llama3"](config)
        plain = rope["rope_theta"] ** -(np.arange(0, depth, 2) / depth)
        writer.add_tensor("rope_freqs.weight", np.float32(plain / scaled.numpy()))
    elif rope["rope_type"] == "longrope":
        add("rope.scaling.attn_factor", transformers.ROPE_INIT_FUNCTIONS["longrope"](config)[1])
        for length in ("long", "short"):
            writer.add_tensor(f"rope_factors_{length}.weight", np.float32(rope[f"{length}_factor"]))


def describe_tokenizer(writer, folder, splitting):
    if splitting is None:
        return
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    saved = json.loads(tokenizer.backend_tokenizer.to_str())
    special = {token["id"] for token in saved["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitting)
    writer.add_token_list(tokenizer.convert_ids_to_tokens(range(len(tokenizer))))
    kinds = gguf.TokenType.NORMAL, gguf.TokenType.CONTROL
    writer.add_token_types([kinds[index in special] for index in range(len(tokenizer))])
    writer.add_token_merges([" ".join(pair) for pair in saved["model"]["merges"]])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)


def scaling(kind, **settings):
    return {"rope_type": kind, "rope_theta": 100.0, **settings}


ORIGINAL = {"original_max_position_embeddings": 32}
# Between them, they have every kind of rope scaling, window, bias and tied table.
FAMILIES = {
    "llama": {
        "rope_parameters": scaling(
            "llama3", factor=8.0, low_freq_factor=1.0, high_freq_factor=4.0, **ORIGINAL
        ),
        "attention_bias": True,
    },
    "mistral": {"sliding_window": 20, "head_dim": 24, "rope_parameters": scaling("default")},
    "qwen2": {"tie_word_embeddings": True, "rope_parameters": scaling("linear", factor=2.0)},
    "qwen3": {"head_dim": 32, "rope_parameters": scaling("yarn", factor=8.0, **ORIGINAL)},
    "qwen3_moe": {
        "head_dim": 16,
        "num_experts": 12,
        "num_experts_per_tok": 3,
        "moe_intermediate_size": 32,
        "norm_topk_prob": True,
    },
    "gemma3_text": {
        "head_dim": 32,
        "query_pre_attn_scalar": 32,
        "num_hidden_layers": 6,
        "sliding_window": 12,
        "rope_scaling": {"rope_type": "linear", "factor": 8.0},
    },
    "phi3": {
        "original_max_position_embeddings": 72,
        "rope_parameters": scaling(
            "longrope",
            partial_rotary_factor=0.75,
            short_factor=np.linspace(1, 1.5, 6).tolist(),
            long_factor=np.linspace(1.2, 9, 6).tolist(),
        ),
    },
}
