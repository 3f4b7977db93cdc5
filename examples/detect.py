"""Draws a box around each thing in a photograph, with DETR."""

import argparse
import sys
from pathlib import Path
from types import SimpleNamespace

import torch
from PIL import Image, ImageDraw, ImageFont, ImageOps
from transformers import AutoImageProcessor, AutoModelForObjectDetection

import pumice
from devices import choose_precision


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photograph", type=Path)
    parser.add_argument("-o", "--output", type=Path, default="boxes.png")
    parser.add_argument("--model", default="facebook/detr-resnet-50", help="a name, or a folder")
    parser.add_argument("--size", type=int, default=800, help="of the shorter side, for the model")
    parser.add_argument("--threshold", type=float, default=0.9, help="the least score to draw")
    parser.add_argument("--precision", choices=["f32", "f16"], help="by default, f16 on a GPU")
    options = parser.parse_args()
    precision = options.precision or choose_precision()
    if options.size < 32:
        parser.error("--size must be at least 32")

    # Cameras store a picture as the sensor saw it, with a note of which way is up.
    picture = ImageOps.exif_transpose(Image.open(options.photograph)).convert("RGB")
    processor = AutoImageProcessor.from_pretrained(options.model)
    size = {"shortest_edge": options.size, "longest_edge": options.size * 5 // 3}
    pixels = processor(picture, size=size, return_tensors="pt")["pixel_values"]

    model = AutoModelForObjectDetection.from_pretrained(options.model)
    module = pumice.compile(model, pixels, outputs=["logits", "pred_boxes"], precision=precision)
    outputs = {name: torch.from_numpy(x) for name, x in module.run([pixels]).items()}
    [found] = processor.post_process_object_detection(
        SimpleNamespace(**outputs), options.threshold, [(picture.height, picture.width)]
    )

    pen, stroke = ImageDraw.Draw(picture), max(min(picture.size) // 200, 1)
    font = ImageFont.load_default(10 * stroke)
    for score, label, box in zip(found["scores"], found["labels"], found["boxes"], strict=True):
        caption, corners = f"{model.config.id2label[int(label)]} {score:.2f}", box.int().tolist()
        pen.rectangle(corners, outline="yellow", width=stroke)
        place = [max(x, 0) + 2 * stroke for x in corners[:2]]
        pen.text(place, caption, "yellow", font, stroke_width=stroke, stroke_fill="black")
        print(caption, "at", *corners)
    picture.save(options.output)


if __name__ == "__main__":
    try:
        main()
    except (pumice.Error, OSError, ValueError) as error:
        sys.exit(f"error: {error}")
