// Generated from kernels/ by scripts/kernel-interfaces.js, at every build.
import { addressOf, type BufferView, refuseCall, whole } from './buffer-view.js';
export const STRETCH = 512;
export const PIXELS = 192;
export const CHAIN_INPUTS = 4;
export const CHAIN_STEPS = 8;
export const BORDER = 2;
export const SLACK = 16;
export const BLOCK = 66;
export const GEOMETRY_FIELDS = ['inHeight', 'inWidth', 'inChannels', 'outHeight', 'outWidth', 'outChannels', 'windowHeight', 'windowWidth', 'strideY', 'strideX', 'dilationY', 'dilationX', 'padTop', 'padLeft', 'inSize', 'outSize', 'outPixels', 'run', 'taps', 'framedSize', 'isInside', 'planes'] as const;
export type Geometry = Record<(typeof GEOMETRY_FIELDS)[number], number> & { buffer: BufferView };
export const SIGNATURES = {
  sumMoments: ['int', 'int', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  prepareNormalizer: ['int', 'int', 'float', 'float', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  batchNormalize: ['int', 'int', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  poolExtremes: ['int', 'int', 'int', 'int', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  batchNormSums: ['int', 'int', 'float', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  batchNormBackward: ['int', 'int', 'int', 'int', 'int', 'int', 'float', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  runChain: ['int', 'int', 'int', 'uintptr_t', 'uintptr_t', 'int', 'int', 'int', 'int', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  convolve: ['uintptr_t', 'int', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  kernelGradient: ['uintptr_t', 'int', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  flipKernel: ['uintptr_t', 'uintptr_t', 'uintptr_t'],
  inputGradient: ['uintptr_t', 'int', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  multiplyMatrices: ['int', 'int', 'int', 'int', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  depthwiseConvolve: ['uintptr_t', 'int', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  depthwiseInputGradient: ['uintptr_t', 'int', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  depthwiseKernelGradient: ['uintptr_t', 'int', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  convolveImage: ['uintptr_t', 'uintptr_t', 'int', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  imageKernelGradient: ['uintptr_t', 'uintptr_t', 'int', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  normalizeImages: ['int', 'int', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  augmentImages: ['int', 'int', 'int', 'int', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  crossEntropy: ['int', 'int', 'double', 'double', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  add: ['int', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  clear: ['int', 'uintptr_t'],
  copy: ['int', 'uintptr_t', 'uintptr_t'],
  scale: ['int', 'float', 'uintptr_t', 'uintptr_t'],
  sumSquares: ['int', 'uintptr_t', 'uintptr_t'],
  addRows: ['int', 'int', 'uintptr_t', 'uintptr_t'],
  drawNoise: ['int', 'int', 'int', 'uintptr_t', 'uintptr_t'],
  dropOut: ['int', 'int', 'float', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  adamw: ['int', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'float', 'float', 'float', 'float', 'float', 'float', 'float', 'float'],
  sgd: ['int', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'float', 'float', 'float'],
  maxPool: ['uintptr_t', 'int', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  averagePool: ['uintptr_t', 'int', 'uintptr_t', 'uintptr_t'],
  poolBackward: ['uintptr_t', 'int', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  penalize: ['int', 'float', 'float', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  applyMask: ['int', 'uintptr_t', 'uintptr_t'],
  zeroNegatives: ['int', 'uintptr_t'],
  limitNorms: ['int', 'int', 'int', 'float', 'float', 'float', 'float', 'uintptr_t', 'uintptr_t'],
  layerNormalize: ['int', 'int', 'float', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  layerNormBackward: ['int', 'int', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  softmax: ['int', 'int', 'int', 'uintptr_t', 'uintptr_t'],
  softmaxBackward: ['int', 'int', 'int', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  pooledGradients: ['uintptr_t', 'uintptr_t', 'int', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  gather: ['int', 'int', 'int', 'int', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  scatter: ['int', 'int', 'int', 'int', 'int', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  winogradKernel: ['uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  convolveWinograd: ['uintptr_t', 'int', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
  winogradGradients: ['uintptr_t', 'int', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t', 'uintptr_t'],
};
export type RawKernels = Record<keyof typeof SIGNATURES, (...values: number[]) => void>;
export type Kernels = ReturnType<typeof bindKernels>;
export function bindKernels(raw: RawKernels, lend: (index: number, bytes: number) => number) {
  return {
    sumMoments({ rows, channels, input, totals }: { rows: number; channels: number; input: BufferView; totals: BufferView }): void {
      raw.sumMoments(whole(rows, 'sumMoments: rows'), whole(channels, 'sumMoments: channels'), addressOf(input, 4 * (rows * channels), 'sumMoments: input'), addressOf(totals, 8 * (2 * channels), 'sumMoments: totals'), lend(0, 8 * (channels + SLACK)), lend(1, 8 * (channels + SLACK)));
    },
    prepareNormalizer({ batchRows, channels, epsilon, limit, totals, mean, variance, gamma, beta, affine }: { batchRows: number; channels: number; epsilon: number; limit: number; totals?: BufferView; mean: BufferView; variance: BufferView; gamma: BufferView; beta: BufferView; affine: BufferView }): void {
      raw.prepareNormalizer(whole(batchRows, 'prepareNormalizer: batchRows'), whole(channels, 'prepareNormalizer: channels'), epsilon, limit, totals ? addressOf(totals, 8 * (2 * channels), 'prepareNormalizer: totals') : 0, addressOf(mean, 4 * (channels), 'prepareNormalizer: mean'), addressOf(variance, 4 * (channels), 'prepareNormalizer: variance'), addressOf(gamma, 4 * (channels), 'prepareNormalizer: gamma'), addressOf(beta, 4 * (channels), 'prepareNormalizer: beta'), addressOf(affine, 4 * (4 * channels), 'prepareNormalizer: affine'));
    },
    batchNormalize({ rows, channels, input, affine, output }: { rows: number; channels: number; input: BufferView; affine: BufferView; output: BufferView }): void {
      raw.batchNormalize(whole(rows, 'batchNormalize: rows'), whole(channels, 'batchNormalize: channels'), addressOf(input, 4 * (rows * channels), 'batchNormalize: input'), addressOf(affine, 4 * (4 * channels), 'batchNormalize: affine'), addressOf(output, 4 * (rows * channels), 'batchNormalize: output'));
    },
    poolExtremes({ samples, height, width, channels, gamma, input, extremes }: { samples: number; height: number; width: number; channels: number; gamma: BufferView; input: BufferView; extremes: BufferView }): void {
      raw.poolExtremes(whole(samples, 'poolExtremes: samples'), whole(height, 'poolExtremes: height'), whole(width, 'poolExtremes: width'), whole(channels, 'poolExtremes: channels'), addressOf(gamma, 4 * (channels), 'poolExtremes: gamma'), addressOf(input, 4 * (samples * height * width * channels), 'poolExtremes: input'), addressOf(extremes, 4 * (samples * (height >> 1) * (width >> 1) * channels), 'poolExtremes: extremes'));
    },
    batchNormSums({ rows, channels, epsilon, input, mean, variance, affine, gradient, totals, gammaSums, betaSums }: { rows: number; channels: number; epsilon: number; input: BufferView; mean: BufferView; variance: BufferView; affine: BufferView; gradient: BufferView; totals: BufferView; gammaSums?: BufferView; betaSums?: BufferView }): void {
      raw.batchNormSums(whole(rows, 'batchNormSums: rows'), whole(channels, 'batchNormSums: channels'), epsilon, addressOf(input, 4 * (rows * channels), 'batchNormSums: input'), addressOf(mean, 4 * (channels), 'batchNormSums: mean'), addressOf(variance, 4 * (channels), 'batchNormSums: variance'), addressOf(affine, 4 * (4 * channels), 'batchNormSums: affine'), addressOf(gradient, 4 * (rows * channels), 'batchNormSums: gradient'), addressOf(totals, 8 * (2 * channels), 'batchNormSums: totals'), gammaSums ? addressOf(gammaSums, 4 * (channels), 'batchNormSums: gammaSums') : 0, betaSums ? addressOf(betaSums, 4 * (channels), 'batchNormSums: betaSums') : 0, lend(0, 8 * (channels + SLACK)), lend(1, 8 * (channels + SLACK)));
    },
    batchNormBackward({ samples, height, width, channels, batchRows, gradientSize, epsilon, input, mean, variance, affine, gradient, extremes, totals, result }: { samples: number; height: number; width: number; channels: number; batchRows: number; gradientSize: number; epsilon: number; input: BufferView; mean: BufferView; variance: BufferView; affine: BufferView; gradient: BufferView; extremes?: BufferView; totals?: BufferView; result: BufferView }): void {
      if (!(gradientSize === (extremes ? (height >> 1) * (width >> 1) : height * width) * channels)) refuseCall('batchNormBackward: gradientSize === (extremes ? (height >> 1) * (width >> 1) : height * width) * channels');
      raw.batchNormBackward(whole(samples, 'batchNormBackward: samples'), whole(height, 'batchNormBackward: height'), whole(width, 'batchNormBackward: width'), whole(channels, 'batchNormBackward: channels'), whole(batchRows, 'batchNormBackward: batchRows'), whole(gradientSize, 'batchNormBackward: gradientSize'), epsilon, addressOf(input, 4 * (samples * height * width * channels), 'batchNormBackward: input'), addressOf(mean, 4 * (channels), 'batchNormBackward: mean'), addressOf(variance, 4 * (channels), 'batchNormBackward: variance'), addressOf(affine, 4 * (4 * channels), 'batchNormBackward: affine'), addressOf(gradient, 4 * (samples * gradientSize), 'batchNormBackward: gradient'), extremes ? addressOf(extremes, 4 * (samples * gradientSize), 'batchNormBackward: extremes') : 0, totals ? addressOf(totals, 8 * (2 * channels), 'batchNormBackward: totals') : 0, addressOf(result, 4 * (samples * height * width * channels), 'batchNormBackward: result'), lend(0, 4 * (channels)), lend(1, 4 * (channels)));
    },
    runChain({ samples, size, stepCount, steps, views, size0, size1, size2, size3, in0, in1, in2, in3, out0, out1, out2, out3 }: { samples: number; size: number; stepCount: number; steps: BufferView; views: BufferView; size0: number; size1: number; size2: number; size3: number; in0: BufferView; in1?: BufferView; in2?: BufferView; in3?: BufferView; out0?: BufferView; out1?: BufferView; out2?: BufferView; out3?: BufferView }): void {
      if (!(stepCount <= CHAIN_STEPS)) refuseCall('runChain: stepCount <= CHAIN_STEPS');
      raw.runChain(whole(samples, 'runChain: samples'), whole(size, 'runChain: size'), whole(stepCount, 'runChain: stepCount'), addressOf(steps, 24 * (stepCount), 'runChain: steps'), addressOf(views, 52 * (CHAIN_INPUTS), 'runChain: views'), whole(size0, 'runChain: size0'), whole(size1, 'runChain: size1'), whole(size2, 'runChain: size2'), whole(size3, 'runChain: size3'), addressOf(in0, 4 * (samples * size0), 'runChain: in0'), in1 ? addressOf(in1, 4 * (samples * size1), 'runChain: in1') : 0, in2 ? addressOf(in2, 4 * (samples * size2), 'runChain: in2') : 0, in3 ? addressOf(in3, 4 * (samples * size3), 'runChain: in3') : 0, out0 ? addressOf(out0, 4 * (samples * size), 'runChain: out0') : 0, out1 ? addressOf(out1, 4 * (samples * size), 'runChain: out1') : 0, out2 ? addressOf(out2, 4 * (samples * size), 'runChain: out2') : 0, out3 ? addressOf(out3, 4 * (samples * size), 'runChain: out3') : 0, lend(0, 4 * ((CHAIN_INPUTS + CHAIN_STEPS) * STRETCH)));
    },
    convolve({ g, samples, input, kernel, bias, output }: { g: Geometry; samples: number; input: BufferView; kernel: BufferView; bias: BufferView; output: BufferView }): void {
      if (!(g.isInside)) refuseCall('convolve: g.isInside');
      raw.convolve(g.buffer.address, whole(samples, 'convolve: samples'), addressOf(input, 4 * (samples * g.inSize), 'convolve: input'), addressOf(kernel, 4 * (g.taps * g.outChannels), 'convolve: kernel'), addressOf(bias, 4 * (g.outChannels), 'convolve: bias'), addressOf(output, 4 * (samples * g.outSize), 'convolve: output'), lend(0, 4 * (g.taps)), lend(1, 4 * (PIXELS)), lend(2, 4 * (g.outPixels + PIXELS)));
    },
    kernelGradient({ g, samples, input, gradient, sums }: { g: Geometry; samples: number; input: BufferView; gradient: BufferView; sums: BufferView }): void {
      if (!(g.isInside)) refuseCall('kernelGradient: g.isInside');
      raw.kernelGradient(g.buffer.address, whole(samples, 'kernelGradient: samples'), addressOf(input, 4 * (samples * g.inSize), 'kernelGradient: input'), addressOf(gradient, 4 * (samples * g.outSize), 'kernelGradient: gradient'), addressOf(sums, 4 * (g.taps * g.outChannels), 'kernelGradient: sums'), lend(0, 4 * (g.taps)), lend(1, 4 * (g.taps)), lend(2, 4 * (g.outPixels + PIXELS)));
    },
    flipKernel({ g, kernel, flipped }: { g: Geometry; kernel: BufferView; flipped: BufferView }): void {
      raw.flipKernel(g.buffer.address, addressOf(kernel, 4 * (g.taps * g.outChannels), 'flipKernel: kernel'), addressOf(flipped, 4 * (g.outChannels * g.taps), 'flipKernel: flipped'));
    },
    inputGradient({ g, samples, gradient, flipped, result }: { g: Geometry; samples: number; gradient: BufferView; flipped: BufferView; result: BufferView }): void {
      if (!(g.isInside)) refuseCall('inputGradient: g.isInside');
      raw.inputGradient(g.buffer.address, whole(samples, 'inputGradient: samples'), addressOf(gradient, 4 * (samples * g.outSize), 'inputGradient: gradient'), addressOf(flipped, 4 * (g.outChannels * g.taps), 'inputGradient: flipped'), addressOf(result, 4 * (samples * g.inSize), 'inputGradient: result'), lend(0, 4 * (PIXELS)), lend(1, 4 * (g.outChannels)), lend(2, 4 * (g.outPixels + PIXELS)), lend(3, 4 * (g.inChannels)));
    },
    multiplyMatrices({ samples, rows, depth, columns, left, right, product }: { samples: number; rows: number; depth: number; columns: number; left: BufferView; right: BufferView; product: BufferView }): void {
      raw.multiplyMatrices(whole(samples, 'multiplyMatrices: samples'), whole(rows, 'multiplyMatrices: rows'), whole(depth, 'multiplyMatrices: depth'), whole(columns, 'multiplyMatrices: columns'), addressOf(left, 4 * (samples * rows * depth), 'multiplyMatrices: left'), addressOf(right, 4 * (samples * depth * columns), 'multiplyMatrices: right'), addressOf(product, 4 * (samples * rows * columns), 'multiplyMatrices: product'), lend(0, 4 * (2 * rows + depth)), lend(1, 4 * (columns)));
    },
    depthwiseConvolve({ g, samples, input, kernel, bias, output }: { g: Geometry; samples: number; input: BufferView; kernel: BufferView; bias?: BufferView; output: BufferView }): void {
      if (!(g.inChannels === g.outChannels)) refuseCall('depthwiseConvolve: g.inChannels === g.outChannels');
      raw.depthwiseConvolve(g.buffer.address, whole(samples, 'depthwiseConvolve: samples'), addressOf(input, 4 * (samples * g.inSize), 'depthwiseConvolve: input'), addressOf(kernel, 4 * (g.taps), 'depthwiseConvolve: kernel'), bias ? addressOf(bias, 4 * (g.inChannels), 'depthwiseConvolve: bias') : 0, addressOf(output, 4 * (samples * g.outSize), 'depthwiseConvolve: output'), lend(0, 4 * (g.framedSize)));
    },
    depthwiseInputGradient({ g, samples, gradient, kernel, result }: { g: Geometry; samples: number; gradient: BufferView; kernel: BufferView; result: BufferView }): void {
      if (!(g.inChannels === g.outChannels)) refuseCall('depthwiseInputGradient: g.inChannels === g.outChannels');
      raw.depthwiseInputGradient(g.buffer.address, whole(samples, 'depthwiseInputGradient: samples'), addressOf(gradient, 4 * (samples * g.outSize), 'depthwiseInputGradient: gradient'), addressOf(kernel, 4 * (g.taps), 'depthwiseInputGradient: kernel'), addressOf(result, 4 * (samples * g.inSize), 'depthwiseInputGradient: result'), lend(0, 4 * (g.framedSize)));
    },
    depthwiseKernelGradient({ g, samples, input, gradient, sums }: { g: Geometry; samples: number; input: BufferView; gradient: BufferView; sums: BufferView }): void {
      if (!(g.inChannels === g.outChannels)) refuseCall('depthwiseKernelGradient: g.inChannels === g.outChannels');
      raw.depthwiseKernelGradient(g.buffer.address, whole(samples, 'depthwiseKernelGradient: samples'), addressOf(input, 4 * (samples * g.inSize), 'depthwiseKernelGradient: input'), addressOf(gradient, 4 * (samples * g.outSize), 'depthwiseKernelGradient: gradient'), addressOf(sums, 4 * (g.taps), 'depthwiseKernelGradient: sums'), lend(0, 4 * (g.framedSize)));
    },
    convolveImage({ g, pool, samples, input, kernel, bias, output, winners }: { g: Geometry; pool: Geometry; samples: number; input: BufferView; kernel: BufferView; bias: BufferView; output: BufferView; winners?: BufferView }): void {
      if (!(g.isInside && g.inChannels === 1 && g.strideY * g.strideX * g.dilationY * g.dilationX === 1)) refuseCall('convolveImage: g.isInside && g.inChannels === 1 && g.strideY * g.strideX * g.dilationY * g.dilationX === 1');
      if (!(pool.isInside && pool.windowHeight <= pool.strideY && pool.windowWidth <= pool.strideX)) refuseCall('convolveImage: pool.isInside && pool.windowHeight <= pool.strideY && pool.windowWidth <= pool.strideX');
      if (!(pool.inSize === g.outSize && pool.inWidth === g.outWidth && pool.outChannels === g.outChannels)) refuseCall('convolveImage: pool.inSize === g.outSize && pool.inWidth === g.outWidth && pool.outChannels === g.outChannels');
      raw.convolveImage(g.buffer.address, pool.buffer.address, whole(samples, 'convolveImage: samples'), addressOf(input, 4 * (samples * g.inSize), 'convolveImage: input'), addressOf(kernel, 4 * (g.taps * g.outChannels), 'convolveImage: kernel'), addressOf(bias, 4 * (g.outChannels), 'convolveImage: bias'), addressOf(output, 4 * (samples * pool.outSize), 'convolveImage: output'), winners ? addressOf(winners, 4 * (samples * pool.outSize), 'convolveImage: winners') : 0, lend(0, 4 * (g.outSize)), lend(1, 4 * (g.taps)), lend(2, 4 * (g.outPixels)), lend(3, 4 * (g.outPixels)), lend(4, 4 * (g.outChannels)), lend(5, 4 * (2 * g.inHeight)));
    },
    imageKernelGradient({ g, pool, samples, input, gradient, winners, sums }: { g: Geometry; pool: Geometry; samples: number; input: BufferView; gradient: BufferView; winners?: BufferView; sums: BufferView }): void {
      if (!(g.isInside && g.inChannels === 1 && g.strideY * g.strideX * g.dilationY * g.dilationX === 1)) refuseCall('imageKernelGradient: g.isInside && g.inChannels === 1 && g.strideY * g.strideX * g.dilationY * g.dilationX === 1');
      if (!(pool.isInside && pool.windowHeight <= pool.strideY && pool.windowWidth <= pool.strideX)) refuseCall('imageKernelGradient: pool.isInside && pool.windowHeight <= pool.strideY && pool.windowWidth <= pool.strideX');
      if (!(pool.inSize === g.outSize && pool.inWidth === g.outWidth && pool.outChannels === g.outChannels)) refuseCall('imageKernelGradient: pool.inSize === g.outSize && pool.inWidth === g.outWidth && pool.outChannels === g.outChannels');
      raw.imageKernelGradient(g.buffer.address, pool.buffer.address, whole(samples, 'imageKernelGradient: samples'), addressOf(input, 4 * (samples * g.inSize), 'imageKernelGradient: input'), addressOf(gradient, 4 * (samples * pool.outSize), 'imageKernelGradient: gradient'), winners ? addressOf(winners, 4 * (samples * pool.outSize), 'imageKernelGradient: winners') : 0, addressOf(sums, 4 * (g.taps * g.outChannels), 'imageKernelGradient: sums'), lend(0, 4 * (g.outSize)), lend(1, 4 * (g.taps)), lend(2, 4 * (g.outPixels)), lend(3, 4 * (g.taps)), lend(4, 4 * (g.outChannels)), lend(5, 4 * (2 * g.inHeight)));
    },
    normalizeImages({ count, channels, gains, offsets, pixels, inputs }: { count: number; channels: number; gains: BufferView; offsets: BufferView; pixels: BufferView; inputs: BufferView }): void {
      if (!(channels > 0)) refuseCall('normalizeImages: channels > 0');
      raw.normalizeImages(whole(count, 'normalizeImages: count'), whole(channels, 'normalizeImages: channels'), addressOf(gains, 8 * (channels + SLACK), 'normalizeImages: gains'), addressOf(offsets, 8 * (channels + SLACK), 'normalizeImages: offsets'), addressOf(pixels, 1 * (count), 'normalizeImages: pixels'), addressOf(inputs, 4 * (count), 'normalizeImages: inputs'));
    },
    augmentImages({ samples, height, width, channels, gains, offsets, outsides, pixels, warps, inputs }: { samples: number; height: number; width: number; channels: number; gains: BufferView; offsets: BufferView; outsides: BufferView; pixels: BufferView; warps: BufferView; inputs: BufferView }): void {
      raw.augmentImages(whole(samples, 'augmentImages: samples'), whole(height, 'augmentImages: height'), whole(width, 'augmentImages: width'), whole(channels, 'augmentImages: channels'), addressOf(gains, 8 * (channels), 'augmentImages: gains'), addressOf(offsets, 8 * (channels), 'augmentImages: offsets'), addressOf(outsides, 8 * (channels), 'augmentImages: outsides'), addressOf(pixels, 1 * (samples * height * width * channels), 'augmentImages: pixels'), addressOf(warps, 48 * (samples), 'augmentImages: warps'), addressOf(inputs, 4 * (samples * height * width * channels), 'augmentImages: inputs'), lend(0, 4 * ((height + 2 * BORDER) * (width + 2 * BORDER) + 1)), lend(1, 4 * ((height + 2 * BORDER) * (width + 2 * BORDER))), lend(2, 4 * (height * width)));
    },
    crossEntropy({ samples, classes, smoothing, weight, logits, labels, given, classWeights, sampleWeights, plainLosses, losses, gradient }: { samples: number; classes: number; smoothing: number; weight: number; logits: BufferView; labels: BufferView; given?: BufferView; classWeights?: BufferView; sampleWeights?: BufferView; plainLosses: BufferView; losses: BufferView; gradient: BufferView }): void {
      if (!(classes > 0)) refuseCall('crossEntropy: classes > 0');
      raw.crossEntropy(whole(samples, 'crossEntropy: samples'), whole(classes, 'crossEntropy: classes'), smoothing, weight, addressOf(logits, 4 * (samples * classes), 'crossEntropy: logits'), addressOf(labels, 4 * (samples), 'crossEntropy: labels'), given ? addressOf(given, 4 * (samples * classes), 'crossEntropy: given') : 0, classWeights ? addressOf(classWeights, 8 * (classes * classes), 'crossEntropy: classWeights') : 0, sampleWeights ? addressOf(sampleWeights, 4 * (samples), 'crossEntropy: sampleWeights') : 0, addressOf(plainLosses, 4 * (samples), 'crossEntropy: plainLosses'), addressOf(losses, 8 * (samples), 'crossEntropy: losses'), addressOf(gradient, 4 * (samples * classes), 'crossEntropy: gradient'), lend(0, 8 * (classes)), lend(1, 8 * (classes)));
    },
    add({ count, first, second, sum }: { count: number; first: BufferView; second: BufferView; sum: BufferView }): void {
      raw.add(whole(count, 'add: count'), addressOf(first, 4 * (count), 'add: first'), addressOf(second, 4 * (count), 'add: second'), addressOf(sum, 4 * (count), 'add: sum'));
    },
    clear({ count, values }: { count: number; values: BufferView }): void {
      raw.clear(whole(count, 'clear: count'), addressOf(values, 4 * (count), 'clear: values'));
    },
    copy({ count, from, to }: { count: number; from: BufferView; to: BufferView }): void {
      raw.copy(whole(count, 'copy: count'), addressOf(from, 4 * (count), 'copy: from'), addressOf(to, 4 * (count), 'copy: to'));
    },
    scale({ count, gain, from, to }: { count: number; gain: number; from: BufferView; to: BufferView }): void {
      raw.scale(whole(count, 'scale: count'), gain, addressOf(from, 4 * (count), 'scale: from'), addressOf(to, 4 * (count), 'scale: to'));
    },
    sumSquares({ count, values, sums }: { count: number; values: BufferView; sums: BufferView }): void {
      raw.sumSquares(whole(count, 'sumSquares: count'), addressOf(values, 4 * (count), 'sumSquares: values'), addressOf(sums, 8 * (SLACK), 'sumSquares: sums'));
    },
    addRows({ rows, width, matrix, sums }: { rows: number; width: number; matrix: BufferView; sums: BufferView }): void {
      raw.addRows(whole(rows, 'addRows: rows'), whole(width, 'addRows: width'), addressOf(matrix, 4 * (rows * width), 'addRows: matrix'), addressOf(sums, 4 * (width), 'addRows: sums'));
    },
    drawNoise({ samples, size, isNormal, keys, output }: { samples: number; size: number; isNormal: number; keys: BufferView; output: BufferView }): void {
      raw.drawNoise(whole(samples, 'drawNoise: samples'), whole(size, 'drawNoise: size'), whole(isNormal, 'drawNoise: isNormal'), addressOf(keys, 4 * (samples), 'drawNoise: keys'), addressOf(output, 4 * (samples * size), 'drawNoise: output'));
    },
    dropOut({ samples, size, rate, keys, input, output }: { samples: number; size: number; rate: number; keys: BufferView; input: BufferView; output: BufferView }): void {
      raw.dropOut(whole(samples, 'dropOut: samples'), whole(size, 'dropOut: size'), rate, addressOf(keys, 4 * (samples), 'dropOut: keys'), addressOf(input, 4 * (samples * size), 'dropOut: input'), addressOf(output, 4 * (samples * size), 'dropOut: output'));
    },
    adamw({ count, gradients, weights, firstMoments, secondMoments, beta1, beta2, epsilon, oneMinusBeta1, oneMinusBeta2, decayFactor, stepSize, secondMomentCorrection }: { count: number; gradients: BufferView; weights: BufferView; firstMoments: BufferView; secondMoments: BufferView; beta1: number; beta2: number; epsilon: number; oneMinusBeta1: number; oneMinusBeta2: number; decayFactor: number; stepSize: number; secondMomentCorrection: number }): void {
      raw.adamw(whole(count, 'adamw: count'), addressOf(gradients, 4 * (count), 'adamw: gradients'), addressOf(weights, 4 * (count), 'adamw: weights'), addressOf(firstMoments, 4 * (count), 'adamw: firstMoments'), addressOf(secondMoments, 4 * (count), 'adamw: secondMoments'), beta1, beta2, epsilon, oneMinusBeta1, oneMinusBeta2, decayFactor, stepSize, secondMomentCorrection);
    },
    sgd({ count, gradients, weights, firstMoments, momentum, decay, rate }: { count: number; gradients: BufferView; weights: BufferView; firstMoments: BufferView; momentum: number; decay: number; rate: number }): void {
      raw.sgd(whole(count, 'sgd: count'), addressOf(gradients, 4 * (count), 'sgd: gradients'), addressOf(weights, 4 * (count), 'sgd: weights'), addressOf(firstMoments, 4 * (count), 'sgd: firstMoments'), momentum, decay, rate);
    },
    maxPool({ g, samples, input, output, winners }: { g: Geometry; samples: number; input: BufferView; output: BufferView; winners: BufferView }): void {
      if (!(g.inChannels === g.outChannels)) refuseCall('maxPool: g.inChannels === g.outChannels');
      raw.maxPool(g.buffer.address, whole(samples, 'maxPool: samples'), addressOf(input, 4 * (samples * g.inSize), 'maxPool: input'), addressOf(output, 4 * (samples * g.outSize), 'maxPool: output'), addressOf(winners, 4 * (samples * g.outSize), 'maxPool: winners'));
    },
    averagePool({ g, samples, input, output }: { g: Geometry; samples: number; input: BufferView; output: BufferView }): void {
      if (!(g.inChannels === g.outChannels)) refuseCall('averagePool: g.inChannels === g.outChannels');
      raw.averagePool(g.buffer.address, whole(samples, 'averagePool: samples'), addressOf(input, 4 * (samples * g.inSize), 'averagePool: input'), addressOf(output, 4 * (samples * g.outSize), 'averagePool: output'));
    },
    poolBackward({ g, samples, gradient, winners, result }: { g: Geometry; samples: number; gradient: BufferView; winners?: BufferView; result: BufferView }): void {
      if (!(g.inChannels === g.outChannels)) refuseCall('poolBackward: g.inChannels === g.outChannels');
      raw.poolBackward(g.buffer.address, whole(samples, 'poolBackward: samples'), addressOf(gradient, 4 * (samples * g.outSize), 'poolBackward: gradient'), winners ? addressOf(winners, 4 * (samples * g.outSize), 'poolBackward: winners') : 0, addressOf(result, 4 * (samples * g.inSize), 'poolBackward: result'));
    },
    penalize({ count, l1, l2, weights, sums, penalties }: { count: number; l1: number; l2: number; weights: BufferView; sums?: BufferView; penalties: BufferView }): void {
      raw.penalize(whole(count, 'penalize: count'), l1, l2, addressOf(weights, 4 * (count), 'penalize: weights'), sums ? addressOf(sums, 4 * (count), 'penalize: sums') : 0, addressOf(penalties, 8 * (SLACK), 'penalize: penalties'));
    },
    applyMask({ count, mask, weights }: { count: number; mask: BufferView; weights: BufferView }): void {
      raw.applyMask(whole(count, 'applyMask: count'), addressOf(mask, 4 * (count), 'applyMask: mask'), addressOf(weights, 4 * (count), 'applyMask: weights'));
    },
    zeroNegatives({ count, weights }: { count: number; weights: BufferView }): void {
      raw.zeroNegatives(whole(count, 'zeroNegatives: count'), addressOf(weights, 4 * (count), 'zeroNegatives: weights'));
    },
    limitNorms({ outer, length, inner, min, max, rate, epsilon, weights }: { outer: number; length: number; inner: number; min: number; max: number; rate: number; epsilon: number; weights: BufferView }): void {
      raw.limitNorms(whole(outer, 'limitNorms: outer'), whole(length, 'limitNorms: length'), whole(inner, 'limitNorms: inner'), min, max, rate, epsilon, addressOf(weights, 4 * (outer * length * inner), 'limitNorms: weights'), lend(0, 4 * (inner)));
    },
    layerNormalize({ rows, width, epsilon, input, gamma, beta, output, moments }: { rows: number; width: number; epsilon: number; input: BufferView; gamma: BufferView; beta: BufferView; output: BufferView; moments: BufferView }): void {
      raw.layerNormalize(whole(rows, 'layerNormalize: rows'), whole(width, 'layerNormalize: width'), epsilon, addressOf(input, 4 * (rows * width), 'layerNormalize: input'), addressOf(gamma, 4 * (width), 'layerNormalize: gamma'), addressOf(beta, 4 * (width), 'layerNormalize: beta'), addressOf(output, 4 * (rows * width), 'layerNormalize: output'), addressOf(moments, 4 * (2 * rows), 'layerNormalize: moments'));
    },
    layerNormBackward({ rows, width, input, gamma, moments, gradient, gammaSums, betaSums, result }: { rows: number; width: number; input: BufferView; gamma: BufferView; moments: BufferView; gradient: BufferView; gammaSums?: BufferView; betaSums?: BufferView; result?: BufferView }): void {
      raw.layerNormBackward(whole(rows, 'layerNormBackward: rows'), whole(width, 'layerNormBackward: width'), addressOf(input, 4 * (rows * width), 'layerNormBackward: input'), addressOf(gamma, 4 * (width), 'layerNormBackward: gamma'), addressOf(moments, 4 * (2 * rows), 'layerNormBackward: moments'), addressOf(gradient, 4 * (rows * width), 'layerNormBackward: gradient'), gammaSums ? addressOf(gammaSums, 4 * (width), 'layerNormBackward: gammaSums') : 0, betaSums ? addressOf(betaSums, 4 * (width), 'layerNormBackward: betaSums') : 0, result ? addressOf(result, 4 * (rows * width), 'layerNormBackward: result') : 0);
    },
    softmax({ rows, width, isLog, input, output }: { rows: number; width: number; isLog: number; input: BufferView; output: BufferView }): void {
      raw.softmax(whole(rows, 'softmax: rows'), whole(width, 'softmax: width'), whole(isLog, 'softmax: isLog'), addressOf(input, 4 * (rows * width), 'softmax: input'), addressOf(output, 4 * (rows * width), 'softmax: output'));
    },
    softmaxBackward({ rows, width, isLog, output, gradient, result }: { rows: number; width: number; isLog: number; output: BufferView; gradient: BufferView; result: BufferView }): void {
      raw.softmaxBackward(whole(rows, 'softmaxBackward: rows'), whole(width, 'softmaxBackward: width'), whole(isLog, 'softmaxBackward: isLog'), addressOf(output, 4 * (rows * width), 'softmaxBackward: output'), addressOf(gradient, 4 * (rows * width), 'softmaxBackward: gradient'), addressOf(result, 4 * (rows * width), 'softmaxBackward: result'));
    },
    pooledGradients({ g, pool, samples, input, gradient, winners, flipped, sums, result }: { g: Geometry; pool: Geometry; samples: number; input: BufferView; gradient: BufferView; winners: BufferView; flipped?: BufferView; sums?: BufferView; result?: BufferView }): void {
      if (!(g.isInside && g.dilationY * g.dilationX === 1 && pool.inSize === g.outSize && (flipped || !result))) refuseCall('pooledGradients: g.isInside && g.dilationY * g.dilationX === 1 && pool.inSize === g.outSize && (flipped || !result)');
      if (!(pool.inChannels === g.outChannels && pool.outChannels === g.outChannels)) refuseCall('pooledGradients: pool.inChannels === g.outChannels && pool.outChannels === g.outChannels');
      raw.pooledGradients(g.buffer.address, pool.buffer.address, whole(samples, 'pooledGradients: samples'), addressOf(input, 4 * (samples * g.inSize), 'pooledGradients: input'), addressOf(gradient, 4 * (samples * pool.outSize), 'pooledGradients: gradient'), addressOf(winners, 4 * (samples * pool.outSize), 'pooledGradients: winners'), flipped ? addressOf(flipped, 4 * (g.outChannels * g.taps), 'pooledGradients: flipped') : 0, sums ? addressOf(sums, 4 * (g.taps * g.outChannels), 'pooledGradients: sums') : 0, result ? addressOf(result, 4 * (samples * g.inSize), 'pooledGradients: result') : 0, lend(0, 4 * (g.outChannels * g.taps)), lend(1, 4 * (g.outPixels)), lend(2, 8 * (samples * pool.outPixels + 1)));
    },
    gather({ samples, size, reach, fromStride, view, from, to }: { samples: number; size: number; reach: number; fromStride: number; view: BufferView; from: BufferView; to: BufferView }): void {
      raw.gather(whole(samples, 'gather: samples'), whole(size, 'gather: size'), whole(reach, 'gather: reach'), whole(fromStride, 'gather: fromStride'), addressOf(view, 52 * (1), 'gather: view'), addressOf(from, 4 * ((samples - 1) * fromStride + reach), 'gather: from'), addressOf(to, 4 * (samples * size), 'gather: to'));
    },
    scatter({ samples, size, reach, toSize, adds, view, from, to }: { samples: number; size: number; reach: number; toSize: number; adds: number; view: BufferView; from: BufferView; to: BufferView }): void {
      if (!(reach <= toSize)) refuseCall('scatter: reach <= toSize');
      raw.scatter(whole(samples, 'scatter: samples'), whole(size, 'scatter: size'), whole(reach, 'scatter: reach'), whole(toSize, 'scatter: toSize'), whole(adds, 'scatter: adds'), addressOf(view, 52 * (1), 'scatter: view'), addressOf(from, 4 * (samples * size), 'scatter: from'), addressOf(to, 4 * (samples * toSize), 'scatter: to'));
    },
    winogradKernel({ g, kernel, transformed, flipped }: { g: Geometry; kernel: BufferView; transformed: BufferView; flipped?: BufferView }): void {
      if (!(g.planes > 0)) refuseCall('winogradKernel: g.planes > 0');
      raw.winogradKernel(g.buffer.address, addressOf(kernel, 4 * (g.taps * g.outChannels), 'winogradKernel: kernel'), addressOf(transformed, 4 * (g.planes * (g.inChannels * g.outChannels + SLACK)), 'winogradKernel: transformed'), flipped ? addressOf(flipped, 4 * (g.planes * (g.inChannels * g.outChannels + SLACK)), 'winogradKernel: flipped') : 0);
    },
    convolveWinograd({ g, samples, input, affine, transformed, bias, output }: { g: Geometry; samples: number; input: BufferView; affine?: BufferView; transformed: BufferView; bias: BufferView; output: BufferView }): void {
      if (!(g.planes > 0)) refuseCall('convolveWinograd: g.planes > 0');
      raw.convolveWinograd(g.buffer.address, whole(samples, 'convolveWinograd: samples'), addressOf(input, 4 * (samples * g.inSize), 'convolveWinograd: input'), affine ? addressOf(affine, 4 * (4 * g.inChannels), 'convolveWinograd: affine') : 0, addressOf(transformed, 4 * (g.planes * (g.inChannels * g.outChannels + SLACK)), 'convolveWinograd: transformed'), addressOf(bias, 4 * (g.outChannels), 'convolveWinograd: bias'), addressOf(output, 4 * (samples * g.outSize), 'convolveWinograd: output'), lend(0, 4 * (g.planes * (BLOCK * g.inChannels + SLACK))), lend(1, 4 * (g.planes * (BLOCK * g.outChannels + SLACK))), lend(2, 4 * (g.outChannels)), lend(3, 4 * (2 * BLOCK + g.inChannels)));
    },
    winogradGradients({ g, samples, input, affine, gradient, flipped, sums, result }: { g: Geometry; samples: number; input: BufferView; affine?: BufferView; gradient: BufferView; flipped?: BufferView; sums?: BufferView; result?: BufferView }): void {
      if (!(g.planes > 0)) refuseCall('winogradGradients: g.planes > 0');
      if (!(samples > 0 && (flipped || !result))) refuseCall('winogradGradients: samples > 0 && (flipped || !result)');
      raw.winogradGradients(g.buffer.address, whole(samples, 'winogradGradients: samples'), addressOf(input, 4 * (samples * g.inSize), 'winogradGradients: input'), affine ? addressOf(affine, 4 * (4 * g.inChannels), 'winogradGradients: affine') : 0, addressOf(gradient, 4 * (samples * g.outSize), 'winogradGradients: gradient'), flipped ? addressOf(flipped, 4 * (g.planes * (g.inChannels * g.outChannels + SLACK)), 'winogradGradients: flipped') : 0, sums ? addressOf(sums, 4 * (g.taps * g.outChannels), 'winogradGradients: sums') : 0, result ? addressOf(result, 4 * (samples * g.inSize), 'winogradGradients: result') : 0, lend(0, 4 * (g.planes * (BLOCK * g.inChannels + SLACK))), lend(1, 4 * (g.planes * (BLOCK * g.outChannels + SLACK))), lend(2, 4 * (g.inChannels + g.outChannels)), lend(3, 4 * (2 * (BLOCK + g.inChannels) + g.outChannels)), lend(4, 4 * (g.planes * (g.inChannels * g.outChannels + SLACK))));
    },
  };
}
