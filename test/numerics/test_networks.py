"""Whole networks, as PyTorch exports them and as published, against ONNX Runtime."""

import functools
import importlib.metadata
import tempfile
from pathlib import Path

import huggingface_hub
import numpy as np
import onnxruntime
import pytest
import xxhash

import pumice
from support.compare import find_mismatch, relative_l2
from support.samples import normal, pixels, tokens
from support.tools import ROOT, schedule_kind

TOLERANCES = {"f32": 1e-4, "f16": 1e-2}
TEXT = {"batch": (1, 4), "sequence": (1, 64)}, [tokens([37, 5, 20]), tokens([3])]


def batches(name, *shape):
    return {"batch": (1, 4)}, [{name: normal(count, *shape)} for count in (3, 1)]


def images(step):
    bounds = (step, 128, step)
    sizes = [(5 * step, 3 * step), (step, 8 * step)]
    return {"height": bounds, "width": bounds}, [{"image": normal(1, 3, *size)} for size in sizes]


# Each network's opset, bounds and inputs.
NETWORKS = {
    "bert": (20, *TEXT),
    "gpt2": (20, *TEXT),
    "vit": (23, *batches("pixel_values", 3, 64, 64)),
    "whisper_encoder": (20, *batches("input_features", 80, 100)),
    "resnet": (17, *batches("image", 3, 64, 64)),
    "mobilenet_v2": (17, *batches("image", 3, 64, 64)),
    "unet": (17, *images(step=4)),
    "detector": (20, *images(step=8)),
}


@pytest.fixture(scope="session")
def export(pytestconfig):
    """Exporting takes longer than the tests, so the files are kept between runs."""
    sources = [path.read_text() for path in sorted(ROOT.glob("test/support/*networks.py"))]
    versions = [importlib.metadata.version(name) for name in ("torch", "timm", "transformers")]
    cache = pytestconfig.cache.mkdir("networks")

    def export(name, opset, **options):
        folder = cache / xxhash.xxh64_hexdigest(
            repr([sources, versions, name, opset, options]).encode()
        )
        if not (folder / "model.onnx").exists():
            from support import networks

            folder.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=cache) as draft:
                networks.build(getattr(networks, name), **options).export(
                    f"{draft}/model.onnx", opset
                )
                # The model goes last, as it says that its data is there.
                for path in sorted(Path(draft).iterdir(), reverse=True):
                    path.replace(folder / path.name)
        return folder / "model.onnx"

    return export


@pytest.fixture(scope="session")
def minilm():
    return Path(huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


@pytest.fixture
def build(device, checked_device):
    return functools.partial(pumice.compile, target=device.flag, device=checked_device, cache=False)


def run_reference(path, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options).run(None, feeds)


def check(module, path, runs, precision="f32"):
    for feeds in runs:
        results = zip(module.run(feeds).items(), run_reference(path, feeds), strict=True)
        for (name, got), want in results:
            assert relative_l2(got, want) < TOLERANCES[precision], name
            # Small elements, such as a detector's scores, hardly count in the norm.
            assert precision == "f16" or find_mismatch(got, want, tolerance=1e-3) is None, name


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("name", NETWORKS)
def test_network(export, build, name, precision, large):
    opset, dims, runs = NETWORKS[name]
    # Another size may take other kernels, and lavapipe is slow to build those with matrices.
    runs = runs if large or precision == "f32" else runs[:1]
    path = export(name, opset)
    check(build(path, dims=dims, precision=precision), path, runs, precision)


@pytest.mark.parametrize(("name", "opset"), [("bert", 14), ("gpt2", 23)])
def test_a_fixed_size_on_the_portable_target(export, build, name, opset):
    path = export(name, opset)
    module = build(path, dims={"batch": 2, "sequence": 19}, target="portable")
    check(module, path, [tokens([19, 4])])


@pytest.mark.parametrize(("precision", "share"), [("f32", 0.001), ("f16", 0.1)])
def test_upscaler(export, build, precision, share):
    """A `share` of the bytes may be rounded the other way."""
    path = export("upscaler", 17)
    module = build(path, dims={"height": (1, 64), "width": (1, 64)}, precision=precision)
    for image in (pixels(1, 21, 13, 3), pixels(1, 1, 64, 3)):
        got, [want] = module(image), run_reference(path, {"image": image})
        assert (got.dtype, got.shape) == (np.uint8, want.shape) and want.std() > 5
        error = np.abs(got.astype(int) - want)
        assert error.max() <= 1 and error.mean() <= share


@pytest.mark.parametrize("precision", TOLERANCES)
def test_minilm_as_published(minilm, build, precision):
    dims = {"batch_size": (1, 4), "sequence_length": (1, 128)}
    runs = [tokens(lengths, vocabulary=30522) for lengths in ([17, 4, 9], [6])]
    runs = [feeds | {"token_type_ids": feeds["input_ids"] % 2} for feeds in runs]
    check(build(minilm, dims=dims, precision=precision), minilm, runs, precision)


def test_the_output_of_onnx_runtimes_optimizer(minilm, build, tmp_path):
    from onnxruntime.transformers import optimizer

    optimized = optimizer.optimize_model(str(minilm), "bert", 12, 384, opt_level=0)
    fused = {"EmbedLayerNormalization", "Attention", "SkipLayerNormalization", "BiasGelu"}
    assert fused <= {node.op_type for node in optimized.nodes()}
    optimized.save_model_to_file(str(tmp_path / "model.onnx"))
    feeds = tokens([7, 4], vocabulary=30522)
    feeds["token_type_ids"] = feeds["input_ids"] % 2
    module = build(tmp_path / "model.onnx", dims={"batch_size": 2, "sequence_length": 7})
    check(module, minilm, [feeds])


@pytest.mark.parametrize(("attention", "opset"), [("eager", 14), ("sdpa", 20), ("sdpa", 23)])
def test_a_bert_layer_takes_at_most_7_dispatches(export, build, attention, opset):
    base = {"hidden_size": 768, "num_attention_heads": 12, "intermediate_size": 3072}
    path = export("bert", opset, attention=attention, num_hidden_layers=2, **base)
    module = build(path, dims={"batch": 1, "sequence": 128}, precision="f16", target="nvidia-h100")
    [plan] = module.describe()["programs"][0]["entry_plans"]
    kinds = list(map(schedule_kind, plan["dispatches"]))
    first, second = (index for index, kind in enumerate(kinds) if kind == "matrix_attention")
    assert second - first <= 7
    # The rest are the embeddings, the mask and the pooler.
    assert len(kinds) <= 2 * 7 + 3
