"""Checks the Llama example against `transformers`, and measures what quantization costs."""

import argparse
import itertools
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

import llama
import pumice
from generate import generate
from pumice import graph as g
from pumice._language.sources import find_model

PROMPT = "The capital of France is Paris. Its history began"
CAPACITY, NEW_TOKENS, TOLERANCE = 64, 32, 1e-2


def load_reference(folder: Path, bits: int | None = None, group_size: int = 32) -> Any:
    """PyTorch's model in f32, with the weights that quantization leaves if `bits` is given."""
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    for layer in model.modules():
        if bits and isinstance(layer, torch.nn.Linear):
            rounded = g.quantize(layer.weight.detach().numpy(), bits, group_size).dequantize()
            # A new parameter, so that a tied embedding keeps the old one.
            layer.weight = torch.nn.Parameter(torch.from_numpy(rounded))
    return model.requires_grad_(False)


def compile_model(folder: Path, precision: str, **options: Any) -> pumice.Module:
    cache_type = "float16" if precision == "f16" else "float32"
    model = llama.Llama(*llama.read_checkpoint(folder), capacity=CAPACITY, cache_type=cache_type)
    return pumice.compile(model, precision=precision, **options)


def logit_errors(module: pumice.Module, reference: Any, tokens: list[int]) -> list[float]:
    """Relative L2, after a prefill of all but three tokens and after decoding each of those."""
    wanted = reference(torch.tensor([tokens])).logits[0].numpy()
    errors = []
    for start, end in itertools.pairwise([0, *range(len(tokens) - 3, len(tokens) + 1)]):
        inputs = [np.array(tokens[start:end], np.int32), np.array([start], np.int32)]
        module.run(inputs, "decode" if start else "prefill")
        got, want = module.run(entry="logits")["logits"][0], wanted[end - 1]
        errors.append(float(np.linalg.norm(got - want) / np.linalg.norm(want)))
    return errors


def greedy_tokens(reference: Any, prompt: list[int], count: int) -> list[int]:
    """Goes on past the end of the text."""
    tokens = torch.tensor([prompt])
    for _ in range(count):
        tokens = torch.cat([tokens, reference(tokens).logits[:, -1:].argmax(-1)], 1)
    return list(tokens[0, len(prompt) :].tolist())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    folder = find_model(parser.parse_args().model)
    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    prompt = tokenizer.encode(PROMPT)

    want = greedy_tokens(load_reference(folder), prompt, NEW_TOKENS)
    stream = generate(compile_model(folder, "f32"), prompt, CAPACITY)
    got = list(itertools.islice(stream, NEW_TOKENS))
    right = got == want
    print(f"f32: {PROMPT + tokenizer.decode(got)!r}")
    print(f"f32: {NEW_TOKENS} greedy tokens {'equal' if right else 'DIFFER FROM'} transformers'")

    reference = load_reference(folder, 4)
    for precision in ("f32", "f16"):
        module = compile_model(folder, precision, quantize="int4")
        errors = logit_errors(module, reference, prompt + want[:3])
        right &= all(error <= TOLERANCE for error in errors)
        found = ", ".join(f"{error:.1e}" for error in errors)
        print(f"int4 with {precision}: logits within {found} of PyTorch's (limit {TOLERANCE:.0e})")

    text = torch.tensor([tokenizer.encode(Path(__file__).with_name("perplexity.txt").read_text())])
    print(f"perplexity over {text.numel()} tokens, by PyTorch on the dequantized weights:")
    for bits, group_size in [(None, 0), (8, 32), (4, 32), (4, 128)]:
        loss = load_reference(folder, bits, group_size)(text, labels=text).loss
        label = f"int{bits} in groups of {group_size}" if bits else "as published"
        print(f"  {label:24}{loss.exp().item():.2f}", flush=True)
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
