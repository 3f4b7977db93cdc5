"""Which networks are timed, and the speeds that Pumice is held to."""

from dataclasses import replace
from typing import Any

from cases import Case, Network, Target
from results import FASTEST
from tensors import Tensor

LENGTHS, SMALL_LENGTHS = [128, 200, 256, 384, 512], [5, 16]


def floats(*shape: int, name: str = "x") -> Tensor:
    return Tensor(name, shape, "float")


def integers(*shape: int, name: str = "ids") -> Tensor:
    return Tensor(name, shape, "i64", deviation=100)


def images(batch: int, pixels: int = 224) -> Tensor:
    return floats(batch, 3, pixels, pixels)


def network(builder: str, *inputs: Tensor, **options: Any) -> Network:
    return Network(builder, inputs, options)


def library(maker: str, *inputs: Tensor, **options: Any) -> Network:
    return network("library", *inputs, maker=maker, **options)


def timm(name: str, x: Tensor, **options: Any) -> Network:
    return library("timm.create_model", x, model_name=name, **options)


def transformers(model: str, x: Tensor, **config: Any) -> Network:
    return network("transformers", x, model=model, **config)


def layers(count: int, width: int = 768, heads: int = 12) -> dict[str, Any]:
    """A transformer's size, under the names that most configurations share."""
    sizes = {"hidden_size": width, "intermediate_size": 4 * width}
    return sizes | {"num_hidden_layers": count, "num_attention_heads": heads}


def bert(batch: int, tokens: int, size: dict[str, Any]) -> Network:
    """The layers alone, on embeddings."""
    x = floats(batch, tokens, size["hidden_size"])
    return transformers("BertModel", x, part="encoder", vocab_size=1, **size)


def over_replay(floor: float, goal: float) -> Target:
    return Target("graph replay", floor, goal, "graph")


def over_fastest(floor: float, goal: float) -> Target:
    return Target("torch.compile or graph replay", floor, goal, FASTEST)


def list_models(small: bool) -> list[Case[Network]]:
    base, lengths = (layers(1, 32, 2), SMALL_LENGTHS) if small else (layers(12), LENGTHS)
    stem = "encoder" if small else "bert"
    by_length = [
        Case(f"{stem}-s{n}", replace(bert(1, n, base), max_tokens=lengths[-1])) for n in lengths
    ]
    resnet = timm("test_resnet", images(2, 64)) if small else timm("resnet50", images(1))
    resnet = replace(resnet, times_loading=True)
    if small:
        return [
            Case("classifier", resnet, over_replay(1.2, 2.0)),
            Case("encoder", bert(2, 8, base), over_replay(0.8, 1.3)),
            Case("encoder-w8a8", replace(bert(2, 8, base), quantize="w8a8")),
            *by_length,
        ]
    return [
        Case("resnet50-b1", resnet, over_replay(1.2, 2.0)),
        Case("mobilenetv2-b1", timm("mobilenetv2_100", images(1)), over_replay(1.8, 3.0)),
        Case("minilm-b1", bert(1, 128, layers(6, 384)), over_replay(0.9, 1.5)),
        Case("bert-b1", bert(1, 128, base), over_replay(0.8, 1.3)),
        Case("resnet50-b32", timm("resnet50", images(32)), over_replay(0.8, 1.4)),
        Case("bert-b32", bert(32, 128, base), over_fastest(0.75, 0.9)),
        Case(
            "bert-b32-w8a8",
            replace(bert(32, 128, base), quantize="w8a8"),
            replace(over_fastest(0.95, 1.2), case="bert-b32"),
        ),
        *by_length,
    ]


def list_networks(small: bool) -> list[Case[Network]]:
    def pick[T](full: T, tiny: T) -> T:
        return tiny if small else full

    one, many = images(1, pick(224, 32)), pick(images(32), images(2, 32))
    latent, steps = pick(64, 8), integers(2, name="timestep")
    swin = pick({}, {"img_size": 32, "depths": (2, 2), "num_heads": (3, 6), "window_size": 4})
    whisper = transformers(
        "WhisperModel",
        floats(1, 80, pick(3000, 40)),
        part="encoder",
        **{"d_model": pick(768, 96), "encoder_ffn_dim": pick(3072, 64), "decoder_layers": 0},
        **{"encoder_layers": pick(12, 1), "encoder_attention_heads": 12},
        max_source_positions=pick(1500, 20),
    )
    dit = library(
        "diffusers.DiTTransformer2DModel",
        *(floats(2, 4, latent, latent), steps, integers(2, name="labels")),
        **{"num_layers": pick(14, 1), "num_attention_heads": pick(16, 1), "sample_size": latent},
    )
    tiny_unet = {
        "down_block_types": ["CrossAttnDownBlock2D", "DownBlock2D"],
        "up_block_types": ["UpBlock2D", "CrossAttnUpBlock2D"],
        "block_out_channels": [64, 64],
        "layers_per_block": 1,
    }
    unet = library(
        "diffusers.UNet2DConditionModel",
        *(floats(2, 4, latent, latent), steps, floats(2, 77, 768, name="text")),
        **{"cross_attention_dim": 768} | pick({}, tiny_unet),
    )
    widths = pick([128, 256, 512, 512], [32, 64])
    vae = library(
        "diffusers.models.autoencoders.vae.Decoder",
        floats(1, 4, latent, latent),
        **{"in_channels": 4, "block_out_channels": widths, "layers_per_block": pick(2, 0)},
        up_block_types=["UpDecoderBlock2D"] * len(widths),
    )
    width = pick(256, 16)
    lstm = library(
        "torch.nn.LSTM",
        floats(1, pick(128, 3), width),
        **{"input_size": width, "hidden_size": width, "num_layers": 2},
        **{"bidirectional": True, "batch_first": True},
    )
    efficientnet = timm(pick("efficientnet_b0", "test_efficientnet"), many)
    vit = timm("vit_base_patch16_224", one, **pick({}, {"img_size": 32, "depth": 1}))
    convnext = timm(pick("convnext_tiny", "test_convnext"), many)
    esrgan = network("esrgan", images(1, pick(256, 8)), blocks=pick(18, 1))
    return [
        Case("efficientnet-b32", efficientnet, over_fastest(1.2, 1.6)),
        Case("swin-b1", timm("swin_tiny_patch4_window7_224", one, **swin), over_fastest(1.05, 1.4)),
        Case("vit-b1", vit, over_fastest(1.05, 1.4)),
        Case("convnext-b32", convnext, over_fastest(0.95, 1.2)),
        Case("esrgan", esrgan, over_fastest(0.95, 1.2)),
        Case("whisper-encoder", whisper, over_fastest(0.9, 1.1)),
        Case("dit", dit, over_fastest(0.75, 1.0)),
        Case("sd-unet", unet, over_fastest(0.75, 1.0)),
        Case("sd-vae", vae, over_fastest(0.75, 1.0)),
        Case("lstm", lstm, over_fastest(1.0, 2.0)),
    ]


def list_architectures(small: bool) -> list[Case[Network]]:
    """Networks of many kinds, with no targets. Their profiles show which kernels are slow."""

    def pick[T](full: T, tiny: T) -> T:
        return tiny if small else full

    batch, photo = pick(images(16), images(2, 64)), images(1, pick(512, 64))
    size, text = pick(layers(12), layers(1, 32, 2)), pick(integers(4, 512), integers(2, 9))
    dense = pick({}, {"block_config": (2, 2)})
    video = pick(floats(4, 3, 16, 112, 112), floats(1, 3, 4, 16, 16))
    deeplab = "torchvision.models.segmentation.deeplabv3_resnet50"
    gpt = {"n_layer": pick(12, 1), "n_embd": pick(768, 48), "use_cache": False}
    vocoder = {"width": pick(512, 32), "rates": pick([8, 8, 2, 2], [8, 2]), "bands": 80}
    rows = {
        "regnet": timm(pick("regnety_032", "regnety_002"), batch),
        "densenet": library("torchvision.models.DenseNet", batch, **dense),
        "mobilenetv3": timm(pick("mobilenetv3_large_100", "mobilenetv3_small_050"), batch),
        "mobilevit": timm(pick("mobilevit_s", "mobilevit_xxs"), pick(images(16, 256), batch)),
        "inception": timm("inception_v3", pick(images(16, 299), images(2, 96))),
        "mixer": timm("mixer_b16_224", batch, **pick({}, {"img_size": 64, "num_classes": 8})),
        "r3d": library("torchvision.models.video.r3d_18", video),
        "deeplabv3": library(deeplab, photo, weights_backbone=None),
        "segformer": transformers(
            "SegformerForSemanticSegmentation", photo, **pick({}, {"depths": [1] * 4})
        ),
        "unet": network("unet", photo, widths=pick([3, 32, 64, 128, 256, 512], [3, 8, 16])),
        "dcgan": network(
            "dcgan",
            floats(pick(64, 2), 100, 1, 1),
            widths=pick([100, 512, 256, 128, 64, 3], [100, 16, 8, 3]),
        ),
        "hifigan": network(
            "hifigan", floats(1, 80, pick(400, 6)), windows=pick([3, 7, 11], [3]), **vocoder
        ),
        "wav2vec2": transformers("Wav2Vec2Model", floats(1, pick(160000, 2000)), **size),
        "gpt2": transformers("GPT2Model", text, **gpt),
        "t5-encoder": transformers("T5EncoderModel", text, num_layers=pick(6, 1)),
        "clip": transformers("CLIPVisionModel", batch, image_size=batch.shape[-1], **size),
    }
    return [Case(name, work) for name, work in rows.items()]
