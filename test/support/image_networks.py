"""Narrow, shallow networks in the styles of U-Net, ESRGAN and YOLO."""

import torch
from torch import nn
from torch.nn import functional


def block(channels, filters, kernel=3, stride=1, activation=nn.SiLU):
    conv = nn.Conv2d(channels, filters, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(filters), activation())


class UNet(nn.Module):
    """One way up is a transposed convolution, and the other bilinear."""

    def __init__(self):
        super().__init__()
        widths = [(3, 16), (16, 32), (32, 64), (64, 32), (48, 16)]
        self.blocks = nn.ModuleList(block(a, b, activation=nn.ReLU) for a, b in widths)
        self.up = nn.ConvTranspose2d(64, 32, 2, stride=2)
        self.head = nn.Conv2d(16, 2, 1)

    def forward(self, image):
        full = self.blocks[0](image)
        half = self.blocks[1](functional.max_pool2d(full, 2))
        x = self.up(self.blocks[2](functional.max_pool2d(half, 2)))
        x = self.blocks[3](torch.cat([half, x], 1))
        x = functional.interpolate(x, scale_factor=2, mode="bilinear")
        return self.head(self.blocks[4](torch.cat([full, x], 1))).softmax(1)


class Upscaler(nn.Module):
    """Bytes [1, H, W, 3] to bytes [1, 4H, 4W, 3], through a residual dense block."""

    def __init__(self):
        super().__init__()
        widths = [(3, 16), (16, 8), (24, 8), (32, 16), (16, 16), (16, 12)]
        self.first, *dense, self.merge, self.smooth, self.last = (
            nn.Conv2d(a, b, 3, padding=1) for a, b in widths
        )
        self.dense = nn.ModuleList(dense)

    def forward(self, image):
        features = [self.first(image.permute(0, 3, 1, 2).float() / 255)]
        for conv in self.dense:
            features.append(functional.leaky_relu(conv(torch.cat(features, 1)), 0.2))
        x = features[0] + 0.2 * self.merge(torch.cat(features, 1))
        x = functional.leaky_relu(self.smooth(functional.interpolate(x, scale_factor=2)), 0.2)
        x = functional.pixel_shuffle(self.last(x), 2) + 0.5
        return (x.clamp(0, 1) * 255).round().to(torch.uint8).permute(0, 2, 3, 1)


class Detector(nn.Module):
    """Gives [1, 4 + classes, anchors]: boxes decoded on a grid, then scores, from two scales."""

    BINS, CLASSES = 8, 5

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(block(3, 16, stride=2), block(16, 32, stride=2))
        self.inner = block(16, 16)
        self.fine = block(48, 32, 1)
        self.down = block(32, 16, stride=2)
        self.coarse = block(48, 32, 1)
        self.neck = block(64, 32, 1)
        self.heads = nn.ModuleList(nn.Conv2d(32, 4 * self.BINS + self.CLASSES, 1) for _ in range(2))

    def forward(self, image):
        a, b = self.stem(image).chunk(2, 1)
        fine = self.fine(torch.cat([a, b, b + self.inner(b)], 1))
        pyramid = [self.down(fine)]
        for _ in range(2):
            pyramid.append(functional.max_pool2d(pyramid[-1], 5, 1, 2))
        coarse = self.coarse(torch.cat(pyramid, 1))
        fine = self.neck(torch.cat([fine, functional.interpolate(coarse, scale_factor=2)], 1))
        scales = zip(self.heads, (fine, coarse), (4, 8), strict=True)
        return torch.cat([self.decode(head(x), stride) for head, x, stride in scales], 2)

    def decode(self, x, stride):
        rows, columns = (torch.arange(size, dtype=x.dtype) + 0.5 for size in x.shape[2:])
        centres = torch.stack(torch.meshgrid(rows, columns, indexing="ij")[::-1]).flatten(1)
        bins, scores = x.flatten(2).split([4 * self.BINS, self.CLASSES], 1)
        weights = bins.reshape(1, 4, self.BINS, -1).softmax(2)
        before, after = (weights * torch.arange(self.BINS)[:, None]).sum(2).chunk(2, 1)
        boxes = torch.cat([centres + (after - before) / 2, before + after], 1)
        return torch.cat([boxes * stride, scores.sigmoid()], 1)
