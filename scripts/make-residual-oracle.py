"""Makes test/fixtures/oracle/residual.json: a residual network on colour images, in float64 PyTorch.

test/engine/backends/residual-oracle.ts builds the same network and images. Step t trains on the t-th batch, and its loss is
taken before its update. Weights and gradients are stored whole, in tfjs's names and layouts. `steered` is the same run with
clipping, class weights and augmentation.

Usage: python scripts/make-residual-oracle.py [FOLDER]
"""

import json
import math
import sys
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "bench/peers"))
import torch_recipe as recipe  # noqa: E402

SEED, BATCH_SIZE, STEPS, PEAK_RATE = 1, 16, 20, 0.002
HEIGHT, WIDTH = 14, 12
STEERING = dict(clipNorm=7, classWeights=[1, 4, 0.5, 2, 0, 1, 3, 1, 0.25, 2], rotate=25, scale=0.2, shift=1.5, flip=True)
AUGMENT_PURPOSE = 3


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.stem_norm = nn.Conv2d(3, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8)
        self.first = nn.Conv2d(8, 8, 3, padding=1)
        self.second, self.second_norm = nn.Conv2d(8, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8)
        self.strided, self.shortcut = nn.Conv2d(8, 12, 3, stride=2, padding=1), nn.Conv2d(8, 12, 1, stride=2)
        self.head = nn.Linear(40, 10)

    def forward(self, images):
        stem = self.stem_norm(self.stem(images)).relu()
        block = (stem + self.second_norm(self.second(self.first(stem).relu()))).relu()
        halved = (self.strided(block) + self.shortcut(block)).relu()
        joined = torch.cat([halved, F.max_pool2d(block, 2)], 1)
        return self.head(torch.cat([joined.mean((2, 3)), F.adaptive_max_pool2d(joined, 1).flatten(1)], 1))


def random_bytes():
    state = SEED
    while True:
        state = (state * 1664525 + 1013904223) % 2**32
        yield state >> 24


def coloured_digits():
    """Every second pixel of the first digits, each in a colour of its own, on noise that leaves few ties."""
    digits, labels = recipe.load("train", BATCH_SIZE * STEPS, torch.float64)
    lots, values = random_bytes(), []
    for digit in (255 * digits[:, 0, ::2, 2:26:2]).round().int():
        tint = [next(lots) >> shift for shift in range(3)]
        values += [min(255, (intensity * part >> 8) + (next(lots) >> 2)) for intensity in digit.flatten().tolist() for part in tint]
    return torch.tensor(values, dtype=torch.float64).view(-1, HEIGHT, WIDTH, 3).permute(0, 3, 1, 2) / 255, labels


def draw(key, index):
    """The engine's random generator."""
    bits = (key + (index + 1) * 0x9E3779B9) % 2**32
    bits = (bits ^ bits >> 16) * 0x85EBCA6B % 2**32
    bits = (bits ^ bits >> 13) * 0xC2B2AE35 % 2**32
    return bits ^ bits >> 16


def augmented(image, row):
    """As the engine does in epoch 1."""
    key = draw(draw(draw(draw(0, SEED), AUGMENT_PURPOSE), 1), row)
    turn, growth, right, down, side = ((draw(key, index) >> 8) / 2**23 - 1 for index in range(5))
    angle, scale = math.radians(STEERING["rotate"]) * turn, 1 + STEERING["scale"] * growth
    cos, sin = math.cos(angle), math.sin(angle)
    forward = scale * torch.tensor([[cos, -sin], [sin, cos]], dtype=torch.float64)
    half = torch.tensor([WIDTH - 1, HEIGHT - 1], dtype=torch.float64) / 2
    places = torch.stack(torch.meshgrid(torch.arange(WIDTH), torch.arange(HEIGHT), indexing="xy"), -1) - half
    sources = (places - STEERING["shift"] * torch.tensor([right, down], dtype=torch.float64)) @ forward.inverse().T
    moved = F.grid_sample(image[None], (sources / half)[None], align_corners=True)[0]
    return moved.flip(-1) if side < 0 else moved


def as_tfjs(model, values_of):
    def entry(name, tensor):
        layer, kind = name.split(".")
        leaf = {"weight": "gamma", "bias": "beta"}[kind] if layer.endswith("norm") else kind.replace("weight", "kernel")
        values = values_of(tensor)
        ordered = values.permute(2, 3, 1, 0) if values.dim() == 4 else values.t()
        return f"{layer}/{leaf}", [float(f"{value:.9g}") for value in ordered.flatten().tolist()]

    return dict(entry(*parameter) for parameter in model.named_parameters())


def starting_model():
    """Its weights are multiples of 1/256, which are exact in every precision, and none starts at a plain 0 or 1."""
    torch.manual_seed(SEED)
    model = Network().double()
    for tensor in model.parameters():
        tensor.data = ((tensor.data + 0.1 * torch.randn_like(tensor)) * 256).round() / 256
    return model


def trace(inputs, labels, weight=None, clip_norm=math.inf):
    model = starting_model()
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=recipe.WEIGHT_DECAY)
    losses, norms, gradients = [], [], None
    for rate, images, targets in zip(recipe.learning_rates(PEAK_RATE, STEPS), inputs.split(BATCH_SIZE), labels.split(BATCH_SIZE)):
        optimizer.zero_grad()
        each = F.cross_entropy(model(images), targets, reduction="none", label_smoothing=recipe.LABEL_SMOOTHING)
        # A sample's whole loss has its label's weight. PyTorch's own `weight` would weight the smoothing terms by class.
        loss = each.mean() if weight is None else (each * weight[targets]).sum() / weight[targets].sum()
        loss.backward()
        losses.append(loss.item())
        gradients = gradients or as_tfjs(model, lambda tensor: tensor.grad)
        norms.append(nn.utils.clip_grad_norm_(model.parameters(), clip_norm).item())
        optimizer.param_groups[0]["lr"] = rate
        optimizer.step()
    return dict(losses=losses, norms=norms, firstGradients=gradients)


pixels, labels = coloured_digits()
deviations, means = torch.std_mean(pixels, (0, 2, 3), correction=0, keepdim=True)
inputs = (pixels - means) / deviations
moved = (torch.stack([augmented(image, row) for row, image in enumerate(pixels)]) - means) / deviations
class_weights = torch.tensor(STEERING["classWeights"], dtype=torch.float64)
oracle = dict(
    torch=torch.__version__,
    seed=SEED,
    batchSize=BATCH_SIZE,
    peakLearningRate=PEAK_RATE,
    moments=list(zip(means.flatten().tolist(), deviations.flatten().tolist())),
    start=as_tfjs(starting_model(), lambda tensor: tensor.data),
    **trace(inputs, labels),
    steered=dict(options=STEERING, **trace(moved, labels, class_weights, STEERING["clipNorm"])),
)
folder = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "test/fixtures/oracle"
fields = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in oracle.items())
(folder / "residual.json").write_text(f"{{\n{fields}\n}}\n")
