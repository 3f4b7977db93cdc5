"""What a row of a suite holds: some work, and the speed that Pumice is held to on it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from operations import Operation
from tensors import Tensor, fingerprint


@dataclass(frozen=True)
class Network:
    """A PyTorch model: what `builder` in networks/architectures.py makes of `options`."""

    builder: str
    # The first axis of each is the batch. Floats have the type "float", which --precision sets.
    inputs: tuple[Tensor, ...]
    options: dict[str, Any] = field(hash=False)
    # If set, the model is exported for any number of tokens up to this.
    max_tokens: int | None = None
    # Whether to also time Pumice's second load, and what the host adds to a run.
    times_loading: bool = False
    # What Pumice is asked to quantize to. Only Pumice runs such a case.
    quantize: str | None = None


@dataclass(frozen=True)
class LanguageModel:
    """One step of a Llama with 4-bit weights: the prompt, or the token after it."""

    entry: Literal["prefill", "decode"]
    config: dict[str, Any] = field(hash=False)
    context: int


@dataclass(frozen=True)
class Voice:
    """One sentence, spoken by an ONNX file from Hugging Face."""

    repository: str
    file: str
    rate: int
    # The node that predicts each token's frames, and the dimension that measures their sum.
    durations: str
    frames: str
    tokens: int
    frames_per_token: int
    max_tokens: int
    # If any, it always has random weights, and those of the nodes in each glob are scaled.
    gains: tuple[tuple[str, float], ...] = ()
    # Of the sound, at each end.
    unchecked_share: float = 0
    # The folder of its outline, if it is to have random weights.
    outlines: Path | None = None


@dataclass(frozen=True)
class Transcription:
    """A Whisper hears some sound, and writes so many tokens."""

    width: int
    layers: int
    heads: int
    vocabulary: int
    seconds: int = 30
    tokens: int = 100


@dataclass(frozen=True)
class Detection:
    """An SSDlite finds the objects in one square image."""

    classes: int = 91
    side: int = 320
    # The images that its batch norms are fitted to.
    fitted: int = 8


@dataclass(frozen=True)
class GgufModel:
    """The shape of a GGUF file whose matrices are random blocks of one encoding."""

    architecture: str
    encoding: str
    layers: int
    width: int
    inner: int
    heads: int
    groups: int
    depth: int
    vocabulary: int
    experts: int = 0
    chosen: int = 0


@dataclass(frozen=True)
class Generation:
    """A prompt of `context` tokens, a token of each sequence after one, or a second start."""

    step: Literal["prefill", "decode", "start"]
    model: GgufModel
    context: int
    sequences: int = 1
    # If not, every engine runs as on a device without cooperative matrices.
    matrices: bool = True

    @property
    def tokens(self) -> int:
        return self.context if self.step == "prefill" else self.sequences


@dataclass(frozen=True)
class Target:
    """Pumice's speed over that of `peer`, on `case` or else on the same one."""

    label: str
    floor: float
    goal: float
    peer: str = "pytorch"
    case: str | None = None
    per: Literal["calls", "flops", "bytes"] = "calls"
    time: Literal["microseconds", "host_us"] = "microseconds"
    # A figure in Pumice's own record, in place of a ratio. Less is better if the goal is lower.
    figure: str | None = None


@dataclass(frozen=True)
class Case[Work]:
    name: str
    work: Work
    target: Target | None = None
    # Sets of weights that take turns, so that they come from memory and not from the cache.
    copies: int = 1
    # In a sweep, the curve that the case lies on, and where.
    series: str | None = None
    point: str | None = None
    suite: str = ""

    @property
    def stem(self) -> str:
        """Names files, so that what was prepared for other work is never used."""
        return f"{self.name}-{fingerprint((self.work, self.copies)):08x}"


def list_layers(case: Case[Operation]) -> list[list[Tensor]]:
    """The operands of each copy. They share the first."""
    x, *weights = case.work.operands
    return [
        [x, *(replace(weight, name=f"{weight.name}{copy}") for weight in weights)]
        for copy in range(case.copies)
    ]


def list_tensors(case: Case[Operation]) -> list[Tensor]:
    return list(dict.fromkeys(tensor for layer in list_layers(case) for tensor in layer))
