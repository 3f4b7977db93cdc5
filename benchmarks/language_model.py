"""Times a model of Llama-3-8B's shape with random 4-bit weights, and checks what it computes."""

import argparse
import functools
import math
import shutil
import sys
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np

import pumice
from commands import Failure, execute
from device import find_device
from pumice import graph as g
from pumice._commands.inspect.kernels import write_kernels
from tensors import relative_error
from timing import time_on_host

sys.path.append(str(Path(__file__).parents[1] / "examples"))

import llama
from llama import Array, Config

type Weights = dict[str, Array | g.Quantized]

GROUP_SIZE = 128
FIELDS = "hidden_size intermediate_size num_attention_heads num_key_value_heads vocab_size"
SHAPES = {"8b": (4096, 14336, 32, 8, 128256), "tiny": (128, 256, 4, 2, 256)}
# Relative L2 of the logits against f32, which every layer adds to. PyTorch's kernels take bf16.
TOLERANCES = {"Pumice": 1e-2, "PyTorch": 1e-1}


def make_weights(config: Config) -> Weights:
    rng = np.random.default_rng(0)
    hidden, inner = config["hidden_size"], config["intermediate_size"]
    keys = config["num_key_value_heads"] * llama.head_size(config)

    def noise(rows: int, row_bytes: int) -> Array:
        return rng.integers(2**64, size=(rows, row_bytes // 8), dtype=np.uint64).view(np.uint8)

    def matrix(n: int, k: int, gain: float = 1) -> g.Quantized:
        """Keeps its input's magnitude, times `gain`. The scales are exact in f16 and in bf16."""
        deviation = gain / math.sqrt(k * np.mean(np.arange(-8, 8) ** 2))
        scales = rng.normal(0, deviation, (k // GROUP_SIZE, n)).astype(np.float16)
        scales.view(np.uint16)[...] &= 0xFFF8
        return g.Quantized(noise(n, k // 2), scales, k, 4, GROUP_SIZE)

    def vector() -> Array:
        return rng.uniform(0.8, 1.2, int(hidden)).astype(np.float32)

    # Either sign, and magnitudes from 0.5 to 1.
    table = noise(config["vocab_size"], 2 * hidden).view(np.uint16)
    table &= 0x83FF
    table |= 0x3800
    weights: Weights = {
        "model.embed_tokens.weight": table.view(np.float16),
        "model.norm.weight": vector(),
        "lm_head.weight": matrix(config["vocab_size"], hidden),
    }
    for index in range(config["num_hidden_layers"]):
        layer: Weights = {
            "input_layernorm": vector(),
            # Attention then picks out some keys, so that a fault in it shows in the logits.
            "self_attn.q_proj": matrix(hidden, hidden, gain=1.5),
            "self_attn.k_proj": matrix(keys, hidden),
            "self_attn.v_proj": matrix(keys, hidden),
            "self_attn.o_proj": matrix(hidden, hidden),
            "post_attention_layernorm": vector(),
            "mlp.gate_proj": matrix(inner, hidden),
            "mlp.up_proj": matrix(inner, hidden),
            "mlp.down_proj": matrix(hidden, inner, gain=0.5),
        }
        weights |= {f"model.layers.{index}.{name}.weight": x for name, x in layer.items()}
    return weights


def list_steps(tokens: Array) -> list[tuple[str, Array, int]]:
    """Each entry point, its tokens, and the first one's position."""
    return [("prefill", tokens[:-1], 0), ("decode", tokens[-1:], len(tokens) - 1)]


def driver_bytes() -> int | None:
    """The device memory in use, where NVIDIA's driver can say."""
    if not shutil.which("nvidia-smi"):
        return None
    printed = execute("nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits")
    return sum(int(word) for word in printed.split() if word.isdigit()) << 20


def show(label: str, text: str) -> None:
    print(f"{label:34}{text}", flush=True)


def show_speed(engine: str, entry: str, tokens: int, seconds: float, note: str = "") -> None:
    speed = f"{tokens / seconds:,.0f} tokens/s, {seconds * 1e3:.3f} ms host to host"
    show(f"{engine} {entry}", speed + note)


def show_profile(entry: str, profile: list[tuple[pumice.Dispatch, float]]) -> None:
    timed = [asdict(dispatch) | {"time_us": seconds * 1e6} for dispatch, seconds in profile]
    total = sum(seconds for _, seconds in profile)
    print(f"\n{entry}, with a barrier after each dispatch: {total * 1e6:,.0f} us")
    print(write_kernels({"dispatches": timed}), flush=True)


def load(config: Config, weights: Weights, options: argparse.Namespace) -> pumice.Module:
    device = pumice.Device(options.device)
    show("device", device.info.name)
    idle, start = driver_bytes(), time.perf_counter()
    model = llama.Llama(config, weights, capacity=2 * options.context, chunk=options.context)
    module = pumice.compile(
        model, precision="f16", target=options.target, device=device, cache=False
    )
    compiled = time.perf_counter()
    program = module.program
    module.run([np.zeros(1, np.int32)] * 2, "decode")
    loaded = time.perf_counter()
    show("program", program.name)
    parts = f"{compiled - start:.1f} + {loaded - compiled:.1f}"
    show("compile + first load", f"{loaded - start:.1f} s ({parts})")

    module.run([np.zeros(options.context, np.int32), np.zeros(1, np.int32)], "prefill")
    state = sum(math.prod(map(int, x.shape)) * x.dtype.itemsize for x in module.states)
    least = sum(x.nbytes for x in weights.values()) + state
    show("packed weights + cache", f"{least / 1e9:.3f} GB")
    held = {"allocated": device.allocated_bytes}
    if idle is not None and (busy := driver_bytes()):
        held["by nvidia-smi"] = busy - idle
    for source, count in held.items():
        show(f"device memory, {source}", f"{count / 1e9:.3f} GB, {count / least:.3f} of that")
    return module


def run_pumice(module: pumice.Module, tokens: Array, options: argparse.Namespace) -> list[Array]:
    """Gives the logits after the prompt, and after the last token."""
    logits = []
    for entry, new, position in list_steps(tokens):
        inputs = [new, np.array([position], np.int32)]
        step = functools.partial(module.run, inputs, entry)
        outputs, seconds = time_on_host(step, options.seconds, options.seconds)
        token = outputs["token"].item()
        logits.append(module.run(entry="logits")["logits"][0])
        timing = module.benchmark(inputs, entry, warmup=0, limit=options.seconds)
        count = len(module.program.dispatches[entry])
        note = f", {timing.device_seconds * 1e3:.3f} on the device in {count} dispatches"
        show_speed("Pumice", entry, len(new), seconds, note)
        if token != logits[-1].argmax():
            sys.exit(f"{entry} chose token {token}, but its best logit is {logits[-1].argmax()}")
        if options.profile:
            show_profile(entry, module.profile(inputs, entry, warmup=0, limit=options.seconds))
    return logits


def run_peer(
    config: Config, weights: Weights, tokens: Array, options: argparse.Namespace
) -> list[Array]:
    import llama_torch

    keys = config["num_hidden_layers"] * config["num_key_value_heads"] * llama.head_size(config)
    read = sum(x.nbytes for x in weights.values() if isinstance(x, g.Quantized))
    read += 2 * 2 * keys * options.context
    bandwidth = llama_torch.measure_bandwidth()
    basis = f"{read / 1e9:.3f} GB a token, at a copy's {bandwidth / 1e9:,.0f} GB/s"
    show("bandwidth limit", f"{bandwidth / read:,.0f} tokens/s: {basis}")

    model = llama_torch.Llama(config, weights, len(tokens), int4=True)
    logits = []
    for entry, new, position in list_steps(tokens):
        step = llama_torch.Replay(model, new, position)
        _, seconds = time_on_host(step.run, options.seconds, options.seconds)
        show_speed("PyTorch", entry, len(new), seconds)
        logits.append(step.logits())
    return logits


def check(engine: str, got: list[Array], want: list[Array]) -> bool:
    errors = [relative_error(a, b) for a, b in zip(got, want, strict=True)]
    right = all(error <= TOLERANCES[engine] for error in errors)
    found = f"prefill {errors[0]:.1e}, decode {errors[1]:.1e} (limit {TOLERANCES[engine]:.0e})"
    show(f"{engine} logits against f32", f"{'right' if right else 'WRONG'}: {found}")
    return right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, default="8b")
    parser.add_argument("--layers", type=int, default=32)
    parser.add_argument("--context", type=int, default=512, help="the prompt's length")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each timing")
    parser.add_argument("--target", default="auto")
    parser.add_argument("--device")
    parser.add_argument("--profile", action="store_true", help="also time each kernel")
    parser.add_argument("--no-peer", action="store_true", help="do not time PyTorch on CUDA")
    parser.add_argument("--no-check", action="store_true", help="skip the f32 reference")
    options = parser.parse_args()
    if options.layers < 1 or options.context < 1 or not options.seconds > 0:
        parser.error("--layers, --context and --seconds must be positive")
    find_device(options.shape == "tiny", options.device)
    if not options.no_peer:
        import torch

        if not torch.cuda.is_available():
            parser.error("PyTorch has no CUDA device; give --no-peer")

    config: dict[str, object] = {"model_type": "llama", "rope_theta": 5e5, "rms_norm_eps": 1e-5}
    config |= dict(zip(FIELDS.split(), SHAPES[options.shape], strict=True))
    config["num_hidden_layers"] = options.layers
    weights = make_weights(config)
    vocabulary = SHAPES[options.shape][-1]
    tokens = np.random.default_rng(1).integers(vocabulary, size=options.context + 1, dtype=np.int32)
    results = {"Pumice": run_pumice(load(config, weights, options), tokens, options)}
    if not options.no_peer:
        results["PyTorch"] = run_peer(config, weights, tokens, options)
    if options.no_check:
        return 0

    import llama_torch

    want = llama_torch.reference_logits(config, weights, tokens)
    wrong = [engine for engine, got in results.items() if not check(engine, got, want)]
    return 1 if wrong else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failure, pumice.Error) as error:
        sys.exit(f"error: {error}")
