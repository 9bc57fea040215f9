"""Makes test/fixtures/oracle/*.json: loss traces in float64 PyTorch that every backend must reproduce.

Step t trains on the t-th batch of MNIST in file order, without augmentation or dropout, and its loss is taken before
its update. Starting weights come from a linear congruential generator, filled in tfjs's order and layout.

Usage: python scripts/make-oracle.py [FOLDER]
"""

import json
import math
import sys
from pathlib import Path

import torch
import torch.nn.functional as F

ROOT = Path(__file__).resolve().parents[1]
FIXTURES = ROOT / "test/fixtures/oracle"
sys.path.insert(0, str(ROOT / "bench/peers"))
import torch_recipe as recipe  # noqa: E402


def in_tfjs_layout(tensor):
    return tensor.permute(2, 3, 1, 0) if tensor.dim() == 4 else tensor.t()


def fill(model, state):
    for name, tensor in model.named_parameters():
        view = in_tfjs_layout(tensor.data)
        centre, scale = float(name.endswith("weight") and view.dim() == 1), 0.05
        if view.dim() > 1:
            scale = math.sqrt(6 / (view.numel() / view.shape[-1] + view.numel() / view.shape[-2]))
        values = []
        for _ in range(view.numel()):
            state = (state * 1664525 + 1013904223) % 2**32
            values.append(centre + (state / 2**31 - 1) * scale)
        view.copy_(torch.tensor(values, dtype=torch.float32).view(view.shape))


def trace(name, settings):
    """`settings` is the fixture as it stands, whose seed, batch size, rate and length are kept."""
    size, steps = settings["batchSize"], len(settings["losses"])
    model = recipe.build(name, dropout=0).double()
    fill(model, settings["weightSeed"])
    pixels, labels = recipe.load("train", size * steps, torch.float64)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=recipe.WEIGHT_DECAY)
    rates = recipe.learning_rates(settings["peakLearningRate"], steps)
    losses, norms = [], None
    for rate, images, targets in zip(rates, recipe.normalize(pixels).split(size), labels.split(size)):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(images), targets, label_smoothing=recipe.LABEL_SMOOTHING)
        loss.backward()
        losses.append(loss.item())
        norms = norms or [tensor.grad.norm().item() for tensor in model.parameters()]
        optimizer.param_groups[0]["lr"] = rate
        optimizer.step()
    shapes = [list(in_tfjs_layout(tensor.data).shape) for tensor in model.parameters()]
    results = dict(shapes=shapes, firstGradientNorms=norms, learningRates=rates, losses=losses)
    return {**settings, "torch": torch.__version__, **results}


folder = Path(sys.argv[1]) if len(sys.argv) > 1 else FIXTURES
for name in ["lenet", "deep"]:
    oracle = trace(name, json.loads((FIXTURES / f"{name}.json").read_text()))
    fields = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in oracle.items())
    (folder / f"{name}.json").write_text(f"{{\n{fields}\n}}\n")
