"""Trains with mnist-train's recipe in PyTorch, and prints one line of JSON for each seed.

All seeds share one model, which is compiled and warmed up once, outside `trainSeconds`.
"""

import argparse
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
    parser.add_argument("--bf16", action="store_true", help="autocast")
    parser.add_argument("--compile", action="store_true", help="torch.compile")
    parser.add_argument("--graph", action="store_true", help="on a GPU, replay the whole step as a CUDA graph")
    parser.add_argument("--augment", action="store_true")
    parser.add_argument("--no-warm-up", action="store_true", help="for timing the whole process")
    parser.add_argument("--seed", type=int, nargs="+", default=[1])
    parser.add_argument("--threads", type=int)
    for name, default in dict(samples=60000, valid_samples=10000, epochs=1, batch_size=128).items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, default=default)
    return parser.parse_args()


def augment(pixels):
    """Rotates by up to 10 degrees, scales by up to a tenth and shifts by up to 2 pixels."""
    draws = 2 * torch.rand(4, len(pixels), device=pixels.device) - 1
    angle, scale, shift = math.radians(10) * draws[0], 1 + 0.1 * draws[1], draws[2:] * 2 / 14
    along, across = angle.cos() / scale, angle.sin() / scale
    matrices = torch.stack([along, across, shift[0], -across, along, shift[1]], dim=1).view(-1, 2, 3)
    return F.grid_sample(pixels, F.affine_grid(matrices, pixels.shape, align_corners=False), align_corners=False)


def replayed(step, rows):
    """`step` as a CUDA graph, for batches of as many samples as `rows`."""
    rows = rows.clone()
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(4):
            step(rows)
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step(rows)

    def replay(batch):
        rows.copy_(batch)
        graph.replay()

    return replay


class Trainer:
    def __init__(self, args):
        self.args, self.on_gpu = args, args.device == "cuda"
        pixels, labels = (tensor.to(args.device) for tensor in recipe.load("train", args.samples))
        inputs = None if args.augment else recipe.normalize(pixels)
        self.valid = [tensor.to(args.device) for tensor in recipe.load("t10k", args.valid_samples)]
        self.model = recipe.build(args.model).to(args.device, memory_format=torch.channels_last)
        self.rate = torch.tensor(0.0, device=args.device)
        is_graphed = args.graph and self.on_gpu
        self.optimizer = torch.optim.AdamW(
            self.model.parameters(), lr=self.rate, weight_decay=recipe.WEIGHT_DECAY, fused=True, capturable=is_graphed
        )

        def loss_of(images, answers):
            with torch.autocast(args.device, torch.bfloat16, enabled=args.bf16, cache_enabled=False):
                logits = self.model(images.contiguous(memory_format=torch.channels_last))
            return F.cross_entropy(logits.float(), answers, label_smoothing=recipe.LABEL_SMOOTHING)

        loss = torch.compile(loss_of, dynamic=False) if args.compile else loss_of

        def step(rows):
            images = recipe.normalize(augment(pixels[rows])) if args.augment else inputs[rows]
            self.optimizer.zero_grad()
            loss(images, labels[rows]).backward()
            self.optimizer.step()

        in_order = self.batches(torch.arange(args.samples, device=args.device))
        self.steps_per_epoch = len(in_order)
        self.step = replayed(step, in_order[0]) if is_graphed else step
        for rows in [] if args.no_warm_up else in_order[-WARM_UP_STEPS:]:
            self.step(rows)

    def batches(self, order):
        """A short last batch would need a second compilation and a second graph, so those modes leave it out."""
        parts = order.split(self.args.batch_size)
        is_fixed = self.args.compile or self.args.graph
        return [rows for rows in parts if not is_fixed or len(rows) == len(parts[0])]

    def restart(self, seed):
        """In place, since a graph holds the addresses of the weights and of the optimizer's state."""
        torch.manual_seed(seed)
        self.model.load_state_dict(recipe.build(self.args.model).state_dict())
        for state in self.optimizer.state.values():
            for tensor in state.values():
                tensor.zero_()

    def now(self):
        if self.on_gpu:
            torch.cuda.synchronize()
        return time.perf_counter()

    def accuracy(self):
        pixels, labels = self.valid
        self.model.eval()
        with torch.no_grad():
            guesses = torch.cat([self.model(recipe.normalize(part)).argmax(1) for part in pixels.split(128)])
        self.model.train()
        return (guesses == labels).float().mean().item()

    def fit(self, seed):
        args = self.args
        self.restart(seed)
        rates = recipe.learning_rates(recipe.PEAK_RATES[args.model], args.epochs * self.steps_per_epoch)
        upcoming = iter(rates)
        seconds = 0
        for _ in range(args.epochs):
            started = self.now()
            for rows in self.batches(torch.randperm(args.samples, device=args.device)):
                self.rate.fill_(next(upcoming))
                self.step(rows)
            seconds += self.now() - started
            accuracy = self.accuracy()
        device = f"PyTorch {torch.__version__} on {torch.cuda.get_device_name() if self.on_gpu else 'the CPU'}"
        return dict(trainSeconds=seconds, steps=len(rates), validAccuracy=accuracy, device=device)


def main():
    args = parse()
    if args.threads:
        torch.set_num_threads(args.threads)
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high" if args.device == "cuda" else "highest")
    trainer = Trainer(args)
    for seed in args.seed:
        print(json.dumps(trainer.fit(seed)), flush=True)


if __name__ == "__main__":
    main()
