"""Reads a text aloud into a WAV file, with a Piper voice."""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
import soundfile
from huggingface_hub import hf_hub_download
from piper import PiperConfig, PiperVoice

import pumice
from devices import choose_precision

PAUSE_SECONDS = 0.2


def find_voice(voice: str) -> list[Path]:
    """The model and its configuration."""
    if voice.endswith(".onnx"):
        return [Path(voice), Path(f"{voice}.json")]
    if voice.count("-") != 2:
        raise pumice.ArgumentError(f"expected an .onnx file or LOCALE-NAME-QUALITY, not {voice!r}")
    path = f"{voice.partition('_')[0]}/{voice.replace('-', '/')}/{voice}.onnx"
    return [Path(hf_hub_download("rhasspy/piper-voices", x)) for x in (path, f"{path}.json")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", help="the words, or @FILE to read them from a file")
    parser.add_argument("-o", "--output", type=Path, default="speech.wav")
    parser.add_argument("--voice", default="en_US-ljspeech-medium", help="a name, or an .onnx file")
    parser.add_argument("--precision", choices=["f32", "f16"], help="by default, f16 on a GPU")
    options = parser.parse_args()
    precision = options.precision or choose_precision()
    text = options.text
    if text.startswith("@"):
        text = Path(text[1:]).read_text(encoding="utf-8")

    model, config = find_voice(options.voice)
    session = pumice.InferenceSession(model, precision=precision)
    voice = PiperVoice(session, PiperConfig.from_dict(json.loads(config.read_bytes())))
    rate = voice.config.sample_rate
    pause = 0, int(PAUSE_SECONDS * rate)
    sentences = [np.pad(sentence.audio_int16_array, pause) for sentence in voice.synthesize(text)]
    if not sentences:
        raise pumice.ArgumentError("the text has nothing to say")
    sound = np.concatenate(sentences)
    with options.output.open("wb") as file:
        soundfile.write(file, sound, rate, format="WAV")
    print(f"wrote {len(sound) / rate:.1f} s of speech to {options.output}")


if __name__ == "__main__":
    try:
        main()
    except (pumice.Error, OSError, ValueError) as error:
        sys.exit(f"error: {error}")
