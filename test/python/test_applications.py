"""Whole applications: the examples for speech and detection, and clients of ONNX Runtime."""

import json
import logging
import re
import sys

import numpy as np
import onnxruntime
import pytest
import scipy.signal
import soundfile
from huggingface_hub import hf_hub_download
from PIL import Image, ImageDraw, ImageFont

import pumice
from support.tools import ROOT, execute, succeed

CLIENTS = [
    *("rapidocr-onnxruntime==1.4.4", "opencv-python-headless==5.1.0.95", "pyclipper==1.4.0"),
    *("shapely==2.2.0", "six==1.17.0", "silero-vad==6.3"),
]
SENTENCE = "The quick brown fox jumps over the lazy dog."


def run_example(name, *arguments):
    return succeed(sys.executable, ROOT / "examples" / name, *arguments)


def list_words(text):
    return re.findall(r"\w+", text.lower())


@pytest.mark.parametrize(
    ("rate", "channels", "encoding"),
    [(8000, 1, "ULAW"), (11025, 2, "PCM_U8"), (44100, 2, "PCM_24"), (96000, 6, "FLOAT")],
)
def test_any_wav_file_becomes_one_channel_at_whispers_rate(tmp_path, rate, channels, encoding):
    from transcribe import read_sound

    def tone(rate):
        return 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)

    gains = np.linspace(1, 0, channels)
    soundfile.write(tmp_path / "tone.wav", np.outer(tone(rate), gains), rate, encoding)
    wanted = tone(16000) * gains.mean()
    np.testing.assert_allclose(read_sound(tmp_path / "tone.wav")[99:-99], wanted[99:-99], atol=0.02)

    (tmp_path / "tone.wav").write_bytes(b"RIFF and nothing else")
    with pytest.raises(pumice.FileError, match=r"cannot read .*tone\.wav"):
        read_sound(tmp_path / "tone.wav")


def test_long_sound_is_cut_at_a_pause():
    from transcribe import split_at_pauses

    sound = np.ones(50_000, np.float32)
    sound[27_000:29_000] = 0
    first, second = split_at_pauses(sound, 32_000)
    assert first.shape == second.shape == (32_000,)
    assert (first.sum(), second.sum()) == (27_000, 21_000)
    assert not list(split_at_pauses(sound[:0], 32_000))


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    path = tmp_path_factory.mktemp("speech") / "speech.wav"
    run_example("speak.py", SENTENCE, "-o", path)
    return soundfile.read(path, dtype="float32")


@pytest.fixture
def in_place_of_onnx_runtime(monkeypatch):
    folder = ROOT / "build" / "clients"
    if not (folder / "silero_vad").exists():
        succeed(sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, *CLIENTS)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setitem(sys.modules, "onnxruntime", pumice)


@pytest.mark.long
def test_whisper_writes_down_what_piper_said(tmp_path, speech):
    sound, rate = speech
    stereo = np.outer(scipy.signal.resample_poly(sound, 48000, rate), [0.9, 0.3])
    soundfile.write(tmp_path / "stereo.wav", stereo, 48000, "PCM_24")
    options = "--model=openai/whisper-tiny", "--precision=f16"
    heard = run_example("transcribe.py", tmp_path / "stereo.wav", *options)
    # Piper draws its noise with a fixed seed, but another device may still round a word away.
    assert len(set(list_words(heard)) ^ set(list_words(SENTENCE))) <= 2, heard


@pytest.mark.long
def test_detr_draws_a_box_around_a_cat(tmp_path):
    import skimage.data

    photograph, drawn = tmp_path / "cat.jpg", tmp_path / "boxes.png"
    Image.fromarray(skimage.data.chelsea()).save(photograph)
    printed = run_example("detect.py", photograph, "-o", drawn, "--size=160")
    [corners] = re.findall(r"^cat [\d.]+ at (.*)$", printed, re.MULTILINE)
    left, top, right, bottom = map(int, corners.split())
    assert right - left > 300 and bottom - top > 250
    assert Image.open(drawn).getpixel((right, (top + bottom) // 2)) == (255, 255, 0)


@pytest.mark.long
def test_piper_speaks_sentences_of_many_lengths_after_one_compile(in_place_of_onnx_runtime, caplog):
    from piper import PiperVoice, SynthesisConfig

    path = "en/en_US/john/medium/en_US-john-medium.onnx"
    model, config = (hf_hub_download("rhasspy/piper-voices", x) for x in (path, f"{path}.json"))
    voice, reference = PiperVoice.load(model, config), PiperVoice.load(model, config)
    assert isinstance(voice.session, pumice.InferenceSession)
    reference.session = onnxruntime.InferenceSession(model)
    text, steady = (
        "Good day to you. Hi. Yes, please.",
        SynthesisConfig(noise_scale=0, noise_w_scale=0),
    )
    with caplog.at_level(logging.INFO, "pumice"):
        pairs = list(zip(*(x.synthesize(text, steady) for x in (voice, reference)), strict=True))
    assert len(pairs) == 3
    assert caplog.messages.count("compiling") == 1
    for got, wanted in pairs:
        np.testing.assert_allclose(got.audio_float_array, wanted.audio_float_array, atol=2e-3)


@pytest.mark.long
def test_rapidocr_reads_a_picture(in_place_of_onnx_runtime):
    from rapidocr_onnxruntime import RapidOCR

    picture = Image.new("RGB", (320, 64), "white")
    ImageDraw.Draw(picture).text((10, 12), "Pumice floats 42", "black", ImageFont.load_default(32))
    reader = RapidOCR(det_limit_side_len=96)
    assert isinstance(reader.text_rec.session.session, pumice.InferenceSession)
    lines, _ = reader(np.array(picture))
    assert "".join(text for _, text, _ in lines).replace(" ", "") == "Pumicefloats42"


@pytest.mark.long
def test_silero_finds_speech_between_silences(speech, in_place_of_onnx_runtime):
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    sound = scipy.signal.resample_poly(speech[0], 16000, speech[1])
    model = load_silero_vad(onnx=True)
    assert isinstance(model.session, pumice.InferenceSession)
    found = get_speech_timestamps(torch.from_numpy(np.pad(sound, 16000)), model)
    assert found[0]["start"] == pytest.approx(16000, abs=4000)
    assert found[-1]["end"] == pytest.approx(16000 + len(sound), abs=8000)


@pytest.mark.long
def test_the_benchmark_checks_a_voice_and_a_transcription(tmp_path):
    cases = ["kokoro", "whisper-small"]
    result = execute(
        *(sys.executable, ROOT / "benchmarks/run.py", "--suite=applications", "--cases", *cases),
        *("--small", "--precision=f32", "--warmup=0", "--work", tmp_path, "--output", tmp_path),
        "--measure-limit=600",  # A software device builds its pipelines in the first run.
    )
    assert result.returncode == 0, result.stdout + result.stderr
    results = json.loads((tmp_path / "applications.json").read_text())["cases"]
    assert {x["status"] for case in cases for x in results[case]["peers"].values()} == {"ok"}
    assert results["kokoro"]["peers"]["pumice"]["times_real_time"] > 0
