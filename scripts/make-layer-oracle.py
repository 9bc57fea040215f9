"""Makes test/fixtures/oracle/layers.json: one step of each layer in float64 PyTorch, which every backend must reproduce.

A case's model gives the layer each of its inputs from a dense layer on a 2 x 2 image, and takes twice the layer's output as
the logits. So the logits show each element of the output, and the dense biases' gradients each element of the inputs'.
The step is plain gradient descent at a rate of 1. Tensors are channels last, and weights are in tfjs's layout.

Usage: python scripts/make-layer-oracle.py
"""

import json
import math
from pathlib import Path

import torch
import torch.nn.functional as F

SEED, SAMPLES = 7, 3
IMAGE, SEQUENCE = [5, 4, 3], [6, 5]
cases = []


def case(layer, settings, function, inputs=(IMAGE,), weights=(), penalty=None, constraint=None):
    cases.append((layer, settings, function, list(inputs), list(weights), penalty, constraint))


def draw(key, index):
    bits = (key + (index + 1) * 0x9E3779B9) % 2**32
    bits = (bits ^ bits >> 16) * 0x85EBCA6B % 2**32
    bits = (bits ^ bits >> 13) * 0xC2B2AE35 % 2**32
    return bits ^ bits >> 16


def uniform(key, count):
    return torch.tensor([(draw(key, i) >> 8) / 2**24 for i in range(count)], dtype=torch.float64)


def noise(shape, normal=False):
    """The first random layer's numbers in epoch 1, as src/engine/core/random.ts defines them."""
    stream, size = draw(draw(draw(0, SEED), 16), 1), math.prod(shape)
    values = torch.stack([uniform(draw(stream, row), 2 * size if normal else size) for row in range(SAMPLES)])
    if normal:
        values = torch.sqrt(-2 * torch.log(1 - values[:, ::2])) * torch.cos(2 * math.pi * values[:, 1::2])
    return values.view(SAMPLES, *shape)


def channels_first(function):
    return lambda x, *weights: function(x.movedim(-1, 1), *weights).movedim(1, -1)


def same(x, sizes, strides, dilations=(1, 1), value=0):
    """TensorFlow's padding, which puts an odd pixel after the input."""
    pads = []
    for side, size, stride, dilation in zip(x.shape[2:], sizes, strides, dilations):
        total = max(0, (math.ceil(side / stride) - 1) * stride + (size - 1) * dilation + 1 - side)
        pads = [total // 2, total - total // 2] + pads
    return F.pad(x, pads, value=value)


def depthwise(x, kernel, bias=None, strides=(1, 1), dilations=(1, 1), padded=True):
    x = same(x, kernel.shape[:2], strides, dilations) if padded else x
    filters = kernel.flatten(2).permute(2, 0, 1).unsqueeze(1)
    return F.conv2d(x, filters, bias, strides, dilation=dilations, groups=kernel.shape[2])


def convolution(x, kernel, bias=None, strides=(1, 1), dilations=(1, 1), padded=True):
    x = same(x, kernel.shape[:2], strides, dilations) if padded else x
    return F.conv2d(x, kernel.permute(3, 2, 0, 1), bias, strides, dilation=dilations)


def transposed(x, kernel, bias, strides, padded):
    """By definition: the gradient of a convolution whose input has the output's size."""
    sides = [n * s + (0 if padded else max(k - s, 0)) for n, s, k in zip(x.shape[2:], strides, kernel.shape)]
    image = torch.zeros(SAMPLES, kernel.shape[2], *sides, dtype=x.dtype, requires_grad=True)
    forward = convolution(image, kernel, None, strides, padded=padded)
    return torch.autograd.grad(forward, image, x, create_graph=True)[0] + bias.view(-1, 1, 1)


def bilinear(x, sizes):
    """tfjs's, in which output pixel i lies at input pixel i / size."""
    for axis, size in zip((2, 3), sizes):
        places = torch.arange(x.shape[axis] * size, dtype=x.dtype) / size
        low, share = places.long(), (places % 1).view(-1, *[1] * (3 - axis))
        x = x.index_select(axis, low) * (1 - share) + x.index_select(axis, (low + 1).clamp(max=x.shape[axis] - 1)) * share
    return x


def limited(kernel, axes, low, high, rate=1):
    norms = kernel.square().sum(axes, keepdim=True).sqrt()
    return kernel * (rate * norms.clamp(low, high) + (1 - rate) * norms) / (1e-7 + norms)


def convolutions():
    c, SAME = channels_first, dict(padding="same")
    case("depthwiseConv2d", dict(kernelSize=3, **SAME), c(depthwise), [[4, 3, 20]], [[3, 3, 20, 1], [20]])
    case("depthwiseConv2d", dict(kernelSize=[2, 5], strides=[2, 1], depthMultiplier=2, **SAME),
         c(lambda x, k, b: depthwise(x, k, b, (2, 1))), weights=[[2, 5, 3, 2], [6]])
    case("depthwiseConv2d", dict(kernelSize=3, strides=2, useBias=False),
         c(lambda x, k: depthwise(x, k, None, (2, 2), padded=False)), [[6, 5, 3]], [[3, 3, 3, 1]])
    case("separableConv2d", dict(filters=4, kernelSize=3, depthMultiplier=2, dilationRate=2, **SAME),
         c(lambda x, d, p, b: convolution(depthwise(x, d, dilations=(2, 2)), p, b)), weights=[[3, 3, 3, 2], [1, 1, 6, 4], [4]])
    case("conv2d", dict(filters=4, kernelSize=[3, 2], dilationRate=[2, 3], **SAME),
         c(lambda x, k, b: convolution(x, k, b, dilations=(2, 3))), weights=[[3, 2, 3, 4], [4]])
    case("conv2d", dict(filters=4, kernelSize=3, dilationRate=2),
         c(lambda x, k, b: convolution(x, k, b, dilations=(2, 2), padded=False)), [[7, 6, 1]], [[3, 3, 1, 4], [4]])
    for size, strides, padding, shape, filters in [([3, 4], [2, 2], "same", [3, 2, 3], 2), ([2, 3], [3, 1], "valid", [2, 3, 3], 2),
                                                   ([1, 2], [2, 3], "same", [2, 2, 3], 2), ([3, 3], [1, 1], "valid", [3, 3, 8], 8)]:
        case("conv2dTranspose", dict(filters=filters, kernelSize=size, strides=strides, padding=padding),
             c(lambda x, k, b, s=strides, p=padding: transposed(x, k, b, s, p == "same")), [shape], [[*size, filters, shape[2]], [filters]])
    case("conv1d", dict(filters=4, kernelSize=3, strides=2, **SAME),
         c(lambda x, k, b: F.conv1d(same(x, [3], [2]), k.permute(2, 1, 0), b, 2)), [SEQUENCE], [[3, 5, 4], [4]])
    case("conv1d", dict(filters=4, kernelSize=2, dilationRate=3),
         c(lambda x, k, b: F.conv1d(x, k.permute(2, 1, 0), b, dilation=3)), [SEQUENCE], [[2, 5, 4], [4]])
    case("maxPooling1d", dict(poolSize=3, strides=2), c(lambda x: F.max_pool1d(x, 3, 2)), [SEQUENCE])
    case("averagePooling1d", dict(poolSize=2), c(lambda x: F.avg_pool1d(x, 2)), [SEQUENCE])
    case("globalAveragePooling1d", {}, lambda x: x.mean(1), [SEQUENCE])
    case("globalMaxPooling1d", {}, lambda x: x.amax(1), [SEQUENCE])
    case("upSampling2d", dict(size=[2, 3]), c(lambda x: F.interpolate(x, scale_factor=(2, 3))), [[3, 2, 3]])
    case("upSampling2d", dict(size=[2, 3], interpolation="bilinear"), c(lambda x: bilinear(x, (2, 3))), [[3, 2, 3]])
    case("cropping2D", dict(cropping=[[1, 2], [0, 1]]), lambda x: x[:, 1:-2, :-1])


def activations():
    named = dict(relu=F.relu, relu6=F.relu6, elu=F.elu, selu=F.selu, sigmoid=torch.sigmoid, tanh=torch.tanh,
                 softplus=F.softplus, softsign=F.softsign, swish=F.silu, mish=F.mish, gelu=F.gelu,
                 gelu_new=lambda x: F.gelu(x, approximate="tanh"), hardSigmoid=lambda x: (0.2 * x + 0.5).clamp(0, 1),
                 softmax=lambda x: x.softmax(-1), logSoftmax=lambda x: x.log_softmax(-1))
    for name, function in named.items():
        case("activation", dict(activation=name), function, [[2, 19]])
    case("reLU", dict(maxValue=1.5), lambda x: x.clamp(0, 1.5))
    case("leakyReLU", dict(alpha=0.2), lambda x: F.leaky_relu(x, 0.2))
    case("elu", {}, F.elu)
    case("thresholdedReLU", dict(theta=0.7), lambda x: F.threshold(x, 0.7, 0))
    case("prelu", {}, lambda x, a: torch.where(x > 0, x, a * x), weights=[IMAGE])
    case("prelu", dict(sharedAxes=[1, 2]), channels_first(lambda x, a: F.prelu(x, a.flatten())), weights=[[1, 1, 3]])
    case("softmax", dict(axis=-1), lambda x: x.softmax(-1), [[2, 37]])
    case("softmax", dict(axis=[1, 2]), lambda x: x.flatten(1, 2).softmax(1).view(x.shape))
    case("rescaling", dict(scale=0.5, offset=1), lambda x: 0.5 * x + 1)


def tensors():
    case("layerNormalization", {}, lambda x, g, b: F.layer_norm(x, [37], g, b, 1e-3), [[3, 37]], [[37], [37]])
    case("layerNormalization", dict(axis=[1, 2, 3], center=False), lambda x, g: F.layer_norm(x, IMAGE, g, None, 1e-3), weights=[IMAGE])
    case("layerNormalization", dict(axis=1, scale=False, epsilon=0.1),
         lambda x, b: F.layer_norm(x.movedim(1, -1), [5], None, b, 0.1).movedim(-1, 1), weights=[[5]])
    case("dense", dict(units=4), lambda x, k, b: x @ k + b, [[2, 3, 2, 5]], [[5, 4], [4]])
    case("permute", dict(dims=[2, 1]), lambda x: x.transpose(1, 2), [[9, 6]])
    case("permute", dict(dims=[3, 1, 4, 2]), lambda x: x.permute(0, 3, 1, 4, 2), [[2, 3, 4, 2]])
    case("repeatVector", dict(n=3), lambda x: x.unsqueeze(1).expand(-1, 3, -1), [[5]])
    shapes = [[4, 1, 3], [1, 5, 3], [3]]
    stacked = lambda a, b, c: torch.stack(torch.broadcast_tensors(a, b, c.view(-1, 1, 1, 3)))  # noqa: E731
    for name, reduce in dict(add=torch.sum, multiply=torch.prod, average=torch.mean, maximum=torch.amax, minimum=torch.amin).items():
        case(name, {}, lambda *inputs, reduce=reduce: reduce(stacked(*inputs), 0), shapes)
    case("multiply", {}, torch.mul, [IMAGE, [5, 4, 1]])
    case("concatenate", dict(axis=2), lambda *inputs: torch.cat(inputs, 2), [[2, 3, 2, 2], [2, 1, 2, 2]])
    case("dot", dict(axes=[2, 2]), lambda a, b: a @ b.transpose(1, 2), [[4, 3], [5, 3]])
    case("dot", dict(axes=[2, 1]), torch.matmul, [[4, 3], [3, 5]])
    case("dot", dict(axes=1, normalize=True), lambda a, b: F.normalize(a, dim=1).transpose(1, 2) @ F.normalize(b, dim=1), [[3, 4], [3, 5]])
    case("dot", dict(axes=[1, 2]), lambda a, b: torch.einsum("nk,nmk->nm", a, b), [[3], [5, 3]])


def regularization():
    case("spatialDropout1d", dict(rate=0.5), lambda x: x * (noise([1, 5]) >= 0.5) * 2, [SEQUENCE])
    case("dropout", dict(rate=0.25, noiseShape=[None, 1, 1, None]), lambda x: x * (noise([1, 1, 3]) >= 0.25) / 0.75)
    case("gaussianNoise", dict(stddev=0.3), lambda x: x + 0.3 * noise(IMAGE, True))
    case("gaussianDropout", dict(rate=0.2), lambda x: x * (1 + 0.5 * noise(IMAGE, True)))
    floor, gain = -1.7580993408473766, (0.75 * (1 + 0.25 * 1.7580993408473766**2)) ** -0.5
    case("alphaDropout", dict(rate=0.25), lambda x: gain * (torch.where(noise(IMAGE) >= 0.25, x, floor) - 0.25 * floor))
    part = lambda name, **config: dict(className=name, config=config)  # noqa: E731
    dense = dict(function=lambda x, k, b: x @ k + b, inputs=[[19]], weights=[[19, 37], [37]])
    case("dense", dict(units=37, kernelRegularizer=part("L1L2", l1=0.01, l2=0.02), biasRegularizer=part("L1L2", l1=0, l2=0.1)), **dense,
         penalty=lambda k, b: 0.01 * k.abs().sum() + 0.02 * k.square().sum() + 0.1 * b.square().sum())
    case("dense", dict(units=37, kernelConstraint=part("UnitNorm", axis=1), biasConstraint="nonNeg"), **dense,
         constraint=lambda k, b: [limited(k, 1, 1, 1), b.relu()])
    case("conv2d", dict(filters=4, kernelSize=2, padding="same", kernelConstraint=part("MinMaxNorm", minValue=2, maxValue=3, rate=0.7, axis=[0, 1, 2])),
         channels_first(convolution), weights=[[2, 2, 3, 4], [4]], constraint=lambda k, b: [limited(k, (0, 1, 2), 2, 3, 0.7), b])
    case("depthwiseConv2d", dict(kernelSize=3, padding="same", depthwiseConstraint=part("MaxNorm", maxValue=0.8), depthwiseRegularizer="l1l2"),
         channels_first(depthwise), weights=[[3, 3, 3, 1], [3]], penalty=lambda k, b: 0.01 * (k.abs().sum() + k.square().sum()),
         constraint=lambda k, b: [limited(k, 0, 0, 0.8), b])


def rounded(tensor):
    return [float(f"{value:.6g}") for value in tensor.flatten().tolist()]


def run(layer, settings, function, inputs, shapes, penalty, constraint):
    """Tensor n of the model starts as `scale * (uniform(n, i) - 0.5)`. Activations get inputs that reach their far ends."""
    scale = 8 if layer == "activation" else 2
    stems = [shape for size in map(math.prod, inputs) for shape in ([4, size], [size])]
    scales = [scale] * len(stems) + [1] * len(shapes)
    tensors = [(s * (uniform(n, math.prod(shape)) - 0.5)).view(shape).requires_grad_() for n, (shape, s) in enumerate(zip(stems + shapes, scales))]
    weights = tensors[len(stems):]
    pixels = (uniform(SEED, SAMPLES * 4) * 256).floor().view(SAMPLES, 4) / 255
    values = [(pixels @ tensors[2 * i] + tensors[2 * i + 1]).view(SAMPLES, *shape) for i, shape in enumerate(inputs)]
    logits = 2 * function(*values, *weights).flatten(1)
    loss = F.cross_entropy(logits, torch.arange(SAMPLES), label_smoothing=0.1) + (penalty(*weights) if penalty else 0)
    after = [tensor - gradient for tensor, gradient in zip(tensors, torch.autograd.grad(loss, tensors))]
    if constraint:
        after[len(stems):] = constraint(*after[len(stems):])
    changes = [None if n < len(stems) and n % 2 == 0 else rounded(old - new) for n, (old, new) in enumerate(zip(tensors, after))]
    is_random = any(word in layer.lower() for word in ["dropout", "noise"])
    output = (2 * values[0].flatten(1) if is_random else logits)[0]
    return dict(layer=layer, settings=settings, inputs=inputs, scales=scales, loss=loss.item(), logits=rounded(output), changes=changes)


for group in [convolutions, activations, tensors, regularization]:
    group()
lines = ",\n".join(json.dumps(run(*each), separators=(",", ":")) for each in cases)
path = Path(__file__).resolve().parents[1] / "test/fixtures/oracle/layers.json"
path.write_text(f'{{"torch":"{torch.__version__}","seed":{SEED},"samples":{SAMPLES},"cases":[\n{lines}\n]}}\n')
