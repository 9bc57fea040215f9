"""Makes test/fixtures/oracle/*.json: loss traces in float64 PyTorch that every backend must reproduce.

Step t trains on the t-th batch of MNIST in file order, without augmentation or dropout, and its loss is taken before
its update. Starting weights come from a linear congruential generator, filled in tfjs's order and layout.

NAME-bf16.json is the same trace with the convolutions' operands rounded to bf16, forward and backward. Its `drift` is how
much each loss and the gradient norms change when the rest is float32, since two runs round some operands differently.

NAME-80.json has batches of 80, which the CPU backends cut into five chunks. It checks that batch normalization uses the
whole batch.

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


def to_bf16(tensor):
    return tensor.float().bfloat16().to(tensor.dtype)


def round_convolutions(model):
    rounded = lambda tensor: tensor + (to_bf16(tensor) - tensor).detach()  # noqa: E731

    def forward(layer, images):
        sums = F.conv2d(rounded(images), rounded(layer.weight), padding=layer.padding)
        sums.register_hook(to_bf16)
        return sums if layer.bias is None else sums + layer.bias.view(-1, 1, 1)

    for layer in model:
        if isinstance(layer, torch.nn.Conv2d):
            layer.forward = forward.__get__(layer)


def trace(name, settings, bf16=False, dtype=torch.float64):
    """`settings` is the existing fixture, whose seed, batch size, rate and length are kept."""
    size, steps = settings["batchSize"], len(settings["losses"])
    model = recipe.build(name, dropout=0).to(dtype)
    if bf16:
        round_convolutions(model)
    fill(model, settings["weightSeed"])
    pixels, labels = recipe.load("train", size * steps, dtype)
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


def save(file, oracle):
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else FIXTURES
    fields = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in oracle.items())
    (folder / f"{file}.json").write_text(f"{{\n{fields}\n}}\n")


for name in ["lenet", "deep"]:
    settings = json.loads((FIXTURES / f"{name}.json").read_text())
    bf16, single = (trace(name, settings, True, dtype) for dtype in [torch.float64, torch.float32])
    bf16["drift"] = dict(
        losses=[abs(a - b) for a, b in zip(single["losses"], bf16["losses"])],
        norms=max(abs(a / b - 1) for a, b in zip(single["firstGradientNorms"], bf16["firstGradientNorms"])),
    )
    save(name, trace(name, settings))
    save(f"{name}-bf16", bf16)
for name in ["deep", "resnet"]:
    save(f"{name}-80", trace(name, json.loads((FIXTURES / f"{name}-80.json").read_text())))
