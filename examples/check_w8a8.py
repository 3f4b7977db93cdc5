"""Measures what `quantize="w8a8"` costs MiniLM and ViT, against PyTorch in f32."""

import argparse
import sys
from typing import Any

import numpy as np
import skimage.data
import torch
import transformers

import pumice

SENTENCES = [
    "The ferry leaves the harbour at six, if the fog has lifted by then.",
    "Boats do not sail until the weather clears.",
    "Fold the egg whites into the batter, and bake for half an hour.",
    "The committee put off its vote on the budget.",
]


def load_minilm() -> tuple[Any, dict[str, Any]]:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokenize = transformers.AutoTokenizer.from_pretrained(name)
    inputs = tokenize(SENTENCES, padding=True, return_tensors="pt")
    return transformers.AutoModel.from_pretrained(name, add_pooling_layer=False), dict(inputs)


def load_vit() -> tuple[Any, dict[str, Any]]:
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    cat = torch.from_numpy(skimage.data.chelsea()).permute(2, 0, 1)[None] / 127.5 - 1
    pixels = torch.nn.functional.interpolate(cat, 224, mode="bilinear", antialias=True)
    return model, {"pixel_values": pixels.contiguous()}


# Each with the relative L2 error to allow.
MODELS = {"minilm": (load_minilm, 0.1), "vit": (load_vit, 0.05)}


def check(name: str) -> bool:
    load, tolerance = MODELS[name]
    model, inputs = load()
    want = model.eval().requires_grad_(False)(**inputs)[0].numpy()
    got = pumice.compile(model, inputs, precision="f16", quantize="w8a8")(**inputs)
    if "attention_mask" in inputs:
        # Nothing reads the results for padding.
        got, want = (x * inputs["attention_mask"].numpy()[..., None] for x in (got, want))
        a, b = got.sum(1), want.sum(1)
        cosines = np.vecdot(a, b) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
        note = f"least cosine between a sentence's embeddings {cosines.min():.4f}"
    else:
        note = f"best classes {np.argsort(-got[0])[:3]}, and in f32 {np.argsort(-want[0])[:3]}"
    error = np.linalg.norm(got - want) / np.linalg.norm(want)
    print(f"{name}: relative L2 error {error:.3f}; {note}")
    return bool(error <= tolerance)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    results = [check(name) for name in parser.parse_args().models]
    sys.exit(not all(results))
