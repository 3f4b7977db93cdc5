"""The rows of the suite `applications`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from cases import Case, Detection, Target, Transcription, Voice

PIPER = Voice(
    "rhasspy/piper-voices",
    "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    rate=22050,
    durations="/Ceil",
    frames="measured:/Range",
    tokens=144,
    frames_per_token=3,
    max_tokens=256,
)
KOKORO = Voice(
    "onnx-community/Kokoro-82M-v1.0-ONNX",
    "onnx/model.onnx",
    rate=24000,
    durations="/encoder/Round",
    frames="measured:/encoder/Range",
    tokens=100,
    frames_per_token=2,
    max_tokens=512,
    # With a made-up style, its own weights give noise on which no two runs agree. Random ones must
    # not read the phases of silence, which are all rounding, nor be loud before an exponential.
    gains=(("*/noise_convs.*", 0), ("*/conv_post/*", 0.1)),
    # Its graph divides one early sample by 0.0006, which then outweighs all the others together.
    # Random weights also ring at both ends.
    unchecked_share=0.05,
)
WHISPER_SMALL = Transcription(width=768, layers=12, heads=12, vocabulary=51865)
WHISPER_TOY = Transcription(width=32, layers=1, heads=2, vocabulary=300, seconds=1, tokens=6)


def over_real_time(floor: float, goal: float) -> Target:
    return Target("real time", floor, goal, figure="times_real_time")


def over_eager(label: str, floor: float, goal: float) -> Target:
    return Target(f"{label}, host to host", floor, goal, peer="eager", time="host_us")


def list_applications(small: bool, outlines: Path | None) -> list[Case[Any]]:
    voices = (replace(x, tokens=3, max_tokens=4) if small else x for x in (PIPER, KOKORO))
    piper, kokoro = (replace(voice, outlines=outlines) for voice in voices)
    compile_time = Target("seconds to compile", 30, 10, figure="compile_seconds")
    whisper = WHISPER_TOY if small else WHISPER_SMALL
    return [
        Case("piper-medium", piper, over_real_time(300, 1000)),
        Case("kokoro", kokoro, over_real_time(100, 300)),
        Case("kokoro-compile", kokoro, compile_time),
        Case("whisper-small", whisper, over_eager("transformers", 5, 12)),
        Case(
            "ssdlite", Detection(6, 64) if small else Detection(), over_eager("torchvision", 3, 8)
        ),
    ]
