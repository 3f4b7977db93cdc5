"""Which models are timed, and the speeds that Pumice is held to."""

from dataclasses import dataclass

LENGTHS = [128, 200, 256, 384, 512]
SMALL_LENGTHS = [5, 16]


@dataclass(frozen=True)
class Classifier:
    """A timm model, on square images."""

    name: str
    pixels: int = 224

    @property
    def sample_shape(self) -> tuple[int, ...]:
        return 3, self.pixels, self.pixels


@dataclass(frozen=True)
class Encoder:
    """The layers of a BERT model, on embeddings."""

    width: int
    layers: int
    heads: int = 12
    tokens: int = 128
    # If set, the model is exported for any number of tokens up to this.
    max_tokens: int | None = None

    @property
    def sample_shape(self) -> tuple[int, ...]:
        return self.tokens, self.width


@dataclass(frozen=True)
class Case:
    name: str
    network: Classifier | Encoder
    batch: int = 1
    # The floor and the goal for Pumice's speed on the device, over PyTorch's graph replay.
    target: tuple[float, float] | None = None
    # Whether to also time Pumice's second load, and what the host adds to a run.
    times_loading: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self.batch, *self.network.sample_shape

    @property
    def max_tokens(self) -> int | None:
        return self.network.max_tokens if isinstance(self.network, Encoder) else None


def list_cases(small: bool) -> list[Case]:
    if small:
        return [
            Case("classifier", Classifier("test_resnet", 64), 2, (1.2, 2.0), times_loading=True),
            Case("encoder", Encoder(32, 1, 2, 8), 2, (0.8, 1.3)),
            *(Case(f"encoder-s{n}", Encoder(32, 1, 2, n, 16)) for n in SMALL_LENGTHS),
        ]
    resnet, bert = Classifier("resnet50"), Encoder(768, 12)
    return [
        Case("resnet50-b1", resnet, 1, (1.2, 2.0), times_loading=True),
        Case("mobilenetv2-b1", Classifier("mobilenetv2_100"), 1, (1.8, 3.0)),
        Case("minilm-b1", Encoder(384, 6), 1, (0.9, 1.5)),
        Case("bert-b1", bert, 1, (0.8, 1.3)),
        Case("resnet50-b32", resnet, 32, (0.8, 1.4)),
        Case("bert-b32", bert, 32, (0.55, 0.8)),
        *(Case(f"bert-s{n}", Encoder(768, 12, tokens=n, max_tokens=512)) for n in LENGTHS),
    ]
