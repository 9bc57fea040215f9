"""Trains with mnist-train's recipe in PyTorch, and prints one line of JSON. Warm-up is outside `trainSeconds`."""

import argparse
import copy
import json
import math
import time

import torch
import torch.nn.functional as F

import torch_recipe as recipe

WARM_UP_STEPS = 10


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=recipe.PEAK_RATES, default="lenet")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--best", action="store_true", help="on a GPU: torch.compile inside a CUDA graph, in bf16")
    parser.add_argument("--augment", action="store_true")
    parser.add_argument("--no-warm-up", action="store_true", help="for timing the whole process")
    for name, default in dict(samples=60000, valid_samples=10000, epochs=1, batch_size=128, seed=1).items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, default=default)
    return parser.parse_args()


def augment(pixels):
    """Rotates by up to 10 degrees, scales by up to a tenth and shifts by up to 2 pixels."""
    draws = 2 * torch.rand(4, len(pixels), device=pixels.device) - 1
    angle, scale, shift = math.radians(10) * draws[0], 1 + 0.1 * draws[1], draws[2:] * 2 / 14
    along, across = angle.cos() / scale, angle.sin() / scale
    matrices = torch.stack([along, across, shift[0], -across, along, shift[1]], dim=1).view(-1, 2, 3)
    return F.grid_sample(pixels, F.affine_grid(matrices, pixels.shape, align_corners=False), align_corners=False)


def replayed(step, batch_size, device):
    """`step` as a CUDA graph for full batches. Whatever it does to the model while being captured is undone later."""
    rows = torch.arange(batch_size, device=device)
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step(rows)
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step(rows)

    def replay(batch):
        rows.copy_(batch)
        graph.replay()

    return replay


def main():
    args = parse()
    on_gpu = args.device == "cuda"
    torch.manual_seed(args.seed)
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high" if on_gpu else "highest")
    pixels, labels = (tensor.to(args.device) for tensor in recipe.load("train", args.samples))
    inputs = None if args.augment else recipe.normalize(pixels)
    model = recipe.build(args.model).to(args.device, memory_format=torch.channels_last)
    start = copy.deepcopy(model.state_dict())
    rate = torch.tensor(0.0, device=args.device)
    optimizer = torch.optim.AdamW(
        model.parameters(), lr=rate, weight_decay=recipe.WEIGHT_DECAY, fused=True, capturable=args.best
    )

    def loss_of(rows):
        images = recipe.normalize(augment(pixels[rows])) if args.augment else inputs[rows]
        with torch.autocast(args.device, torch.bfloat16, enabled=args.best, cache_enabled=False):
            logits = model(images.contiguous(memory_format=torch.channels_last))
        return F.cross_entropy(logits.float(), labels[rows], label_smoothing=recipe.LABEL_SMOOTHING)

    compiled_loss = torch.compile(loss_of, dynamic=False) if args.best else loss_of

    def step(rows):
        optimizer.zero_grad()
        compiled_loss(rows).backward()
        optimizer.step()

    in_order = torch.arange(args.samples, device=args.device).split(args.batch_size)
    steps_by_size = {len(rows): step for rows in in_order}
    if args.best:
        steps_by_size = {size: replayed(step, size, args.device) for size in steps_by_size}
    for rows in [] if args.no_warm_up else in_order[-WARM_UP_STEPS:]:
        steps_by_size[len(rows)](rows)
    model.load_state_dict(start)
    for state in optimizer.state.values():
        for tensor in state.values():
            tensor.zero_()

    rates = recipe.learning_rates(recipe.PEAK_RATES[args.model], args.epochs * len(in_order))
    upcoming = iter(rates)
    seconds = 0
    valid_pixels, valid_labels = (tensor.to(args.device) for tensor in recipe.load("t10k", args.valid_samples))
    for _ in range(args.epochs):
        model.train()
        if on_gpu:
            torch.cuda.synchronize()
        started = time.perf_counter()
        for rows in torch.randperm(args.samples, device=args.device).split(args.batch_size):
            rate.fill_(next(upcoming))
            steps_by_size[len(rows)](rows)
        if on_gpu:
            torch.cuda.synchronize()
        seconds += time.perf_counter() - started
        model.eval()
        with torch.inference_mode():
            guesses = torch.cat([model(recipe.normalize(part)).argmax(1) for part in valid_pixels.split(128)])
        accuracy = (guesses == valid_labels).float().mean().item()
    print(json.dumps(dict(trainSeconds=seconds, steps=len(rates), validAccuracy=accuracy, version=torch.__version__)))


if __name__ == "__main__":
    main()
