"""Prints what is said in a WAV file, with Whisper."""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import safetensors.numpy
import scipy.signal
import soundfile
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

import pumice
from devices import choose_precision
from whisper import HOP, KEEP_F32, RATE, Array, Config, Whisper, count_samples


def read_sound(path: Path) -> Array:
    """One channel, at Whisper's rate."""
    with path.open("rb") as file:
        try:
            channels, rate = soundfile.read(file, dtype="float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            raise pumice.FileError(f"cannot read {path}: {error.error_string}") from error
    sound: Array = scipy.signal.resample_poly(channels.mean(axis=1), RATE, rate)
    return sound


def split_at_pauses(sound: Array, length: int) -> Iterator[Array]:
    """Pieces of `length`, filled with silence. Each ends at the quietest of its last moments."""
    while len(sound) > length:
        loudness = np.square(sound[:length]).reshape(-1, 10 * HOP).sum(axis=1)
        first = len(loudness) * 3 // 4
        end = (first + int(loudness[first:].argmin())) * 10 * HOP + 5 * HOP
        yield np.pad(sound[:end], (0, length - end))
        sound = sound[end:]
    if sound.any():
        yield np.pad(sound, (0, length - len(sound)))


def make_rules(generation: Config, vocabulary: int, language: str | None) -> Array:
    """A text starts with its language, the task, and a token that asks for no timestamps."""
    choices = [[generation["no_timestamps_token_id"]]]
    if generation.get("is_multilingual"):
        languages = {name.strip("<|>"): token for name, token in generation["lang_to_id"].items()}
        if language and language not in languages:
            raise pumice.ArgumentError(f"--language must be one of {', '.join(languages)}")
        allowed = [languages[language]] if language else list(languages.values())
        choices = [allowed, [generation["task_to_id"]["transcribe"]], *choices]
    elif language not in (None, "en"):
        raise pumice.ArgumentError("the model knows only English")
    rules = np.full([len(choices) + 2, vocabulary], -np.inf, np.float32)
    for row, allowed in zip(rules, choices, strict=False):
        row[allowed] = 0
    rules[-2:, : generation["eos_token_id"] + 1] = 0
    rules[-2:, generation["suppress_tokens"]] = -np.inf
    rules[-2, generation["begin_suppress_tokens"]] = -np.inf
    return rules


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sound", type=Path, help="of any length, sample rate and channels")
    parser.add_argument("--model", default="openai/whisper-small", help="a name, or a folder")
    parser.add_argument("--language", help="such as en; by default the model tells")
    parser.add_argument("--precision", choices=["f32", "f16"], help="by default, f16 on a GPU")
    options = parser.parse_args()
    precision = options.precision or choose_precision()

    sound, folder = read_sound(options.sound), Path(options.model)
    if not folder.is_dir():
        files = ["*config.json", "tokenizer.json", "model.safetensors"]
        folder = Path(snapshot_download(options.model, allow_patterns=files))
    config = json.loads((folder / "config.json").read_bytes())
    generation = json.loads((folder / "generation_config.json").read_bytes())
    rules = make_rules(generation, config["vocab_size"], options.language)
    weights = safetensors.numpy.load_file(folder / "model.safetensors")
    cache_type = "float16" if precision == "f16" else "float32"
    model = Whisper(config, weights, rules, cache_type)
    module = pumice.compile(model, precision=precision, keep_f32=KEEP_F32)

    tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text(encoding="utf-8"))
    for piece in split_at_pauses(sound, count_samples(config)):
        tokens, [count] = module(piece)
        print(tokenizer.decode(tokens[: count + 1].tolist()).strip(), flush=True)


if __name__ == "__main__":
    try:
        main()
    except (pumice.Error, OSError, ValueError) as error:
        sys.exit(f"error: {error}")
