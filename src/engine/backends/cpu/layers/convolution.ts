import type { Shape } from '../../../core/shape.js';
import { type ConvLayer, ONE_PIXEL, type PoolLayer } from '../../../model/plan.js';
import type { BufferView } from '../buffer-view.js';
import { type Geometry, PLANES } from '../kernels.generated.js';
import { type BuildContext, type Operation, sumsOf } from './operation.js';
import { padding } from './padding.js';

/** With fewer channels or pixels, Winograd's transforms cost more than they save. */
const WINOGRAD_LEAST = { channels: 8, side: 3 };
/** A dense layer of fewer outputs gains too little from skipping an input. */
const WIDE = 32;

/** With a `pool`, only the winners' gradients are visited. */
export function convolution(layer: ConvLayer, pool: PoolLayer | undefined, context: BuildContext): Operation {
  const { heap } = context;
  const { height, width, channels } = (pool ?? layer).output;
  const bias = layer.bias ? context.weightsOf(layer.bias) : heap.allocate(channels);
  const unbiased = !pool && suitsWinograd(layer) ? winograd(layer, bias, context) : direct(layer, pool, bias, context);
  return {
    forward: unbiased.forward,
    backward(pass, gradient, result) {
      const sums = sumsOf(layer.bias, pass);
      if (sums) heap.kernels.addRows({ rows: pass.samples * height * width, width: channels, matrix: gradient, sums });
      unbiased.backward(pass, gradient, result);
    },
  };
}

function suitsWinograd({ window, input, output }: ConvLayer): boolean {
  const fits =
    window.height === window.width && [3, 5].includes(window.width) && window.strideY === 1 && window.strideX === 1;
  const isDeep = Math.min(input.channels, output.channels) >= WINOGRAD_LEAST.channels;
  return fits && isDeep && Math.min(output.height, output.width) >= WINOGRAD_LEAST.side;
}

function winograd(layer: ConvLayer, bias: BufferView, context: BuildContext): Operation {
  const { heap } = context;
  const { kernels } = heap;
  const g = heap.geometry(layer.input, layer.output, layer.window);
  const input = context.input.values;
  const transformed = heap.allocate(PLANES * g.inChannels * g.outChannels);
  const flipped = context.input.gradient && heap.allocate(PLANES * g.inChannels * g.outChannels);
  context.whenWeightsChange(() =>
    kernels.winogradKernel({ g, kernel: context.weightsOf(layer.kernel), transformed, flipped }),
  );
  return {
    forward: ({ samples }) =>
      kernels.convolveWinograd({ g, samples, input, transformed, bias, output: context.output.values }),
    backward(pass, gradient, result) {
      const sums = sumsOf(layer.kernel, pass);
      kernels.winogradGradients({ g, samples: pass.samples, input, gradient, flipped, sums, result });
    },
  };
}

function direct(layer: ConvLayer, pooling: PoolLayer | undefined, bias: BufferView, context: BuildContext): Operation {
  const { heap, capacity } = context;
  const { kernels } = heap;
  const padded = padding(layer, context);
  const unpooled = pooling ? partRead(pooling) : layer.output;
  const g = heap.geometry(padded.shape, unpooled, { ...layer.window, padTop: 0, padLeft: 0 });
  const pool = heap.geometry(unpooled, pooling?.output ?? unpooled, pooling?.window ?? ONE_PIXEL);
  const winners = pooling && heap.allocate(capacity * pool.outSize);
  const { values: input, gradient: result } = padded.input;
  const kernel = context.weightsOf(layer.kernel);
  const flipped = result && heap.allocate(layer.kernel.size);
  const output = context.output.values;
  const convolve = g.inChannels * g.strideY * g.strideX === 1 ? kernels.convolveImage : kernels.convolveSparse;
  const faster =
    winners && suitsWinograd(layer)
      ? pooledWinograd({ g, pool, input, kernel, bias, output, winners }, context)
      : undefined;
  const isWideDense = g.inSize === g.taps && g.outChannels >= WIDE;
  if (flipped) context.whenWeightsChange(() => kernels.flipKernel({ g, kernel, flipped }));
  return {
    forward({ samples }) {
      padded.pad(samples);
      if (faster) faster(samples);
      else convolve({ g, pool, samples, input, kernel, bias, output, winners });
    },
    backward(pass, gradient) {
      const { samples } = pass;
      const sums = sumsOf(layer.kernel, pass);
      if (winners) kernels.pooledGradients({ g, pool, samples, input, gradient, winners, flipped, sums, result });
      else {
        if (sums && isWideDense)
          kernels.denseGradient({ samples, inputs: g.taps, outputs: g.outSize, input, gradient, sums });
        else if (sums) kernels.kernelGradient({ g, samples, input, gradient, sums });
        if (flipped && result) kernels.inputGradient({ g, samples, gradient, flipped, result });
      }
      padded.crop(samples);
    },
  };
}

type PooledParts = Record<'g' | 'pool', Geometry> &
  Record<'input' | 'kernel' | 'bias' | 'output' | 'winners', BufferView>;

/** Only forward: after a pool the gradient is so sparse that lists of terms are faster. */
function pooledWinograd({ g, pool, input, kernel, bias, output, winners }: PooledParts, context: BuildContext) {
  const { heap, capacity } = context;
  const transformed = heap.allocate(PLANES * g.inChannels * g.outChannels);
  const unpooled = heap.allocate(capacity * g.outSize);
  context.whenWeightsChange(() => heap.kernels.winogradKernel({ g, kernel, transformed }));
  return (samples: number): void => {
    heap.kernels.convolveWinograd({ g, samples, input, transformed, bias, output: unpooled });
    heap.kernels.maxPool({ g: pool, samples, input: unpooled, output, winners });
  };
}

/** A pool may leave its input's last rows and columns unread, and those need not be computed. */
function partRead({ input, output, window }: PoolLayer): Shape {
  return {
    height: Math.min(input.height, (output.height - 1) * window.strideY + window.height - window.padTop),
    width: Math.min(input.width, (output.width - 1) * window.strideX + window.width - window.padLeft),
    channels: input.channels,
  };
}
