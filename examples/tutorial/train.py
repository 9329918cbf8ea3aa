"""Draws circles, squares and triangles, and trains a network to tell them apart.

It writes data/, shapes.txt and shapes.onnx. docs/tutorial.md goes on from there.
"""

from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import nn

CLASSES = ("circle", "square", "triangle")
SIDE, EPOCHS, BATCH = 32, 12, 32
random = np.random.default_rng(0)


def draw(shape: str) -> Image.Image:
    paper, ink = (tuple(random.integers(low, low + 100, 3).tolist()) for low in (155, 0))
    picture = Image.new("RGB", (SIDE, SIDE), paper)
    pen, radius = ImageDraw.Draw(picture), int(random.integers(8, 14))
    x, y = random.integers(radius, SIDE - radius, 2).tolist()
    if shape == "circle":
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), ink)
    else:
        pen.regular_polygon((x, y, radius), 4 if shape == "square" else 3, fill=ink)
    return picture


def write_pictures(folder: Path, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    pictures, labels = [], []
    for label, shape in enumerate(CLASSES):
        (folder / shape).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            picture = draw(shape)
            picture.save(folder / shape / f"{number}.png")
            pictures.append(np.asarray(picture).transpose(2, 0, 1))
            labels.append(label)
    return torch.tensor(np.stack(pictures)) / 255, torch.tensor(labels)


def block(inputs: int, outputs: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride=2, padding=1)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def train(x: torch.Tensor, y: torch.Tensor) -> nn.Module:
    torch.manual_seed(0)
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, len(CLASSES))
    model = nn.Sequential(block(3, 8), block(8, 16), block(16, 32), *head)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(x)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x[batch]), y[batch]).backward()
            optimizer.step()
        schedule.step()
    return nn.Sequential(model, nn.Softmax(1))


if __name__ == "__main__":
    x, y = write_pictures(Path("data/train"), 200)
    write_pictures(Path("data/test"), 20)
    Path("shapes.txt").write_text("\n".join(CLASSES) + "\n")
    model = train(x, y).eval()
    torch.onnx.export(model, (x[:1],), "shapes.onnx", output_names=["scores"])
