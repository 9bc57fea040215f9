"""Makes test/fixtures/oracle/*.json: loss traces in float64 PyTorch that every backend must reproduce.

Step t trains on the t-th batch of MNIST in file order, without augmentation or dropout, and its loss is taken before
its update. Starting weights come from a linear congruential generator, filled in tfjs's order and layout.

NAME-bf16.json is the same trace with the convolutions' operands rounded to bf16, forward and backward. Its `drift` is how
much each loss and the gradient norms change when the rest is float32, since two runs round some operands differently.

NAME-80.json has batches of 80, which the CPU backends cut into five chunks. It checks that batch normalization uses the
whole batch.

lenet-mixup.json and lenet-distill.json use those plugins. The teacher is the model at the end of lenet.json.

Usage: python scripts/make-oracle.py [FOLDER]
"""

import itertools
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


def draw(key, *indices):
    """The engine's generator, in src/engine/core/random.ts."""
    for index in indices:
        key = (key + (index + 1) * 0x9E3779B9) % 2**32
        key = (key ^ key >> 16) * 0x85EBCA6B % 2**32
        key = (key ^ key >> 13) * 0xC2B2AE35 % 2**32
        key ^= key >> 16
    return key


def beta(alpha, uniforms):
    """Cheng's algorithm BA, as the paper has it. `alpha` is at most 1."""
    for u, v in zip(uniforms, uniforms):
        exponent = math.log(u / (1 - u)) / alpha
        w = alpha * math.exp(exponent)
        if 2 * alpha * math.log(2 * alpha / (alpha + w)) + 2 * alpha * exponent - math.log(4) >= math.log(u * u * v):
            return w / (alpha + w)


def plain_loss(model, images, labels, step):
    return F.cross_entropy(model(images), labels, label_smoothing=recipe.LABEL_SMOOTHING)


def mixup_loss(model, images, labels, step, seed=5, alpha=0.8):
    shares, partners = [], []
    for first in range(0, len(images), 16):
        key = draw(0, seed, 7, step, first, 0)
        uniforms = ((draw(key, index) >> 8) / 2**24 for index in itertools.count())
        half = [round(4096 * max(drawn, 1 - drawn)) / 4096 for drawn in (beta(alpha, uniforms) for _ in range(8))]
        shares += half + half[::-1]
        partners += range(first + 15, first - 1, -1)
    own = torch.tensor(shares, dtype=images.dtype)
    logits = model(torch.lerp(images[partners], images, own.view(-1, 1, 1, 1)))
    against = lambda answers: F.cross_entropy(logits, answers, label_smoothing=recipe.LABEL_SMOOTHING, reduction="none")  # noqa: E731
    return (own * against(labels) + (1 - own) * against(labels[partners])).mean()


def distillation_loss(teacher, temperature=3, weight=0.7):
    def loss(model, images, labels, step):
        logits, soft = model(images), F.softmax(teacher(images).detach() / temperature, dim=1)
        return weight * F.cross_entropy(logits, soft) + (1 - weight) * F.cross_entropy(logits, labels)

    return loss


def trace(name, settings, bf16=False, dtype=torch.float64, loss_of=plain_loss, models=None):
    """`settings` is the existing fixture, whose seed, batch size, rate and length are kept. `models` collects the model."""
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
        loss = loss_of(model, images, targets, len(losses) + 1)
        loss.backward()
        losses.append(loss.item())
        norms = norms or [tensor.grad.norm().item() for tensor in model.parameters()]
        optimizer.param_groups[0]["lr"] = rate
        optimizer.step()
    if models is not None:
        models.append(model)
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

settings, teachers = json.loads((FIXTURES / "lenet.json").read_text()), []
trace("lenet", settings, models=teachers)
short = {**settings, "losses": settings["losses"][:6]}
save("lenet-mixup", trace("lenet", short, loss_of=mixup_loss))
save("lenet-distill", trace("lenet", short, loss_of=distillation_loss(teachers[0])))
