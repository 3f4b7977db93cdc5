"""Streams text from a Llama-family checkpoint, always taking the likeliest token.

This shows the loop around a decoder. To use a model, see `pumice chat` and `pumice.LanguageModel`.
"""

import argparse
import itertools
import sys
from collections.abc import Iterator, Sequence

import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import llama
import pumice
from pumice._language.sources import find_model


def generate(session: pumice.Session, prompt: Sequence[int], capacity: int) -> Iterator[int]:
    """Ends when the context is full."""

    def step(tokens: Sequence[int], position: int) -> int:
        inputs = [np.array(tokens, np.int32), np.array([position], np.int32)]
        return int(session.run(inputs, "prefill" if len(tokens) > 1 else "decode")["token"][0])

    if not 0 < len(prompt) <= capacity:
        raise pumice.ArgumentError(f"expected 1 to {capacity} tokens, found {len(prompt)}")
    for position in range(0, len(prompt), llama.CHUNK):
        token = step(prompt[position : position + llama.CHUNK], position)
    yield token
    for position in range(len(prompt), capacity):
        yield (token := step([token], position))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a folder, or a name on Hugging Face")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=64, help="the most to generate")
    parser.add_argument("--context", type=int, default=2048)
    parser.add_argument("--precision", choices=["f32", "f16"], default="f16")
    parser.add_argument("--quantize", choices=["int4", "int8"])
    parser.add_argument("--group-size", type=int)
    options = parser.parse_args()
    if options.tokens < 1 or options.context < 1:
        parser.error("--tokens and --context must be positive")

    folder = find_model(options.model)
    config, weights = llama.read_checkpoint(folder)
    cache_type = "float16" if options.precision == "f16" else "float32"
    module = pumice.compile(
        llama.Llama(config, weights, capacity=options.context, cache_type=cache_type),
        precision=options.precision,
        quantize=options.quantize,
        group_size=options.group_size,
    )

    tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text(encoding="utf-8"))
    prompt = tokenizer.encode(options.prompt).ids
    # A character may take several tokens, which the stream holds back until it is whole.
    stream = DecodeStream(prompt, skip_special_tokens=True)
    print(options.prompt, end="", flush=True)
    for token in itertools.islice(generate(module, prompt, options.context), options.tokens):
        if token in np.ravel(config.get("eos_token_id", [])):
            break
        print(stream.step(tokenizer, token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    try:
        main()
    except (pumice.Error, OSError) as error:
        sys.exit(f"error: {error}")
