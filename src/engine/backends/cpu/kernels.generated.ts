// Generated from kernels/ by scripts/kernel-interfaces.js, at every build.
export const PAIR = 16;
export const FLOAT = 4;
export const VECTOR = 16;
export const TILE_PIXELS = 4;
export const TILE_CHANNELS = 8;
export const TERM = 8;
export const Activation = { relu: 0, gelu: 1, tanh: 2, sigmoid: 3 };
export const GEOMETRY_FIELDS = ['inHeight', 'inWidth', 'inChannels', 'outHeight', 'outWidth', 'outChannels', 'windowHeight', 'windowWidth', 'strideY', 'strideX', 'padTop', 'padLeft'] as const;
export const RULES: Record<string, string[] | undefined> = { adamw: ['firstMoment', 'secondMoment', 'beta1', 'rest1', 'beta2', 'rest2', 'epsilon', 'shrink', 'stepSize', 'secondGain'], sgd: ['firstMoment', 'momentum', 'decay', 'rate'] };
export type Kernels = ReturnType<typeof bindKernels>;
export function bindKernels(exports: WebAssembly.Exports) {
  const raw = exports as Record<string, (...values: number[]) => number>;
  return {
    activate: (args: Record<'kind' | 'input' | 'output' | 'count', number>) => raw.activate(args.kind, args.input, args.output, args.count),
    activateBackward: (args: Record<'kind' | 'input' | 'output' | 'gradient' | 'result' | 'count', number>) => raw.activateBackward(args.kind, args.input, args.output, args.gradient, args.result, args.count),
    dropOut: (args: Record<'input' | 'output' | 'count' | 'key' | 'rate', number>) => raw.dropOut(args.input, args.output, args.count, args.key, args.rate),
    measureBatch: (args: Record<'input' | 'rows' | 'channels' | 'mean' | 'variance' | 'scratch', number>) => raw.measureBatch(args.input, args.rows, args.channels, args.mean, args.variance, args.scratch),
    batchNormalize: (args: Record<'input' | 'output' | 'rows' | 'channels' | 'mean' | 'variance' | 'gain' | 'offset' | 'epsilon', number>) => raw.batchNormalize(args.input, args.output, args.rows, args.channels, args.mean, args.variance, args.gain, args.offset, args.epsilon),
    batchNormBackward: (args: Record<'input' | 'gradient' | 'result' | 'rows' | 'channels' | 'mean' | 'variance' | 'gain' | 'epsilon' | 'ownStatistics' | 'gainGradient' | 'offsetGradient' | 'scratch', number>) => raw.batchNormBackward(args.input, args.gradient, args.result, args.rows, args.channels, args.mean, args.variance, args.gain, args.epsilon, args.ownStatistics, args.gainGradient, args.offsetGradient, args.scratch),
    convolveSparse: (args: Record<'g' | 'input' | 'kernel' | 'bias' | 'output' | 'terms' | 'starts', number>) => raw.convolveSparse(args.g, args.input, args.kernel, args.bias, args.output, args.terms, args.starts),
    kernelGradient: (args: Record<'g' | 'samples' | 'input' | 'gradient' | 'pixels' | 'winners' | 'origins' | 'sums' | 'terms', number>) => raw.kernelGradient(args.g, args.samples, args.input, args.gradient, args.pixels, args.winners, args.origins, args.sums, args.terms),
    inputGradient: (args: Record<'g' | 'gradient' | 'pixels' | 'winners' | 'origins' | 'flipped' | 'sums' | 'terms' | 'ends', number>) => raw.inputGradient(args.g, args.gradient, args.pixels, args.winners, args.origins, args.flipped, args.sums, args.terms, args.ends),
    convolveImage: (args: Record<'g' | 'input' | 'kernel' | 'bias' | 'output' | 'taps', number>) => raw.convolveImage(args.g, args.input, args.kernel, args.bias, args.output, args.taps),
    crossEntropy: (args: Record<'logits' | 'classes' | 'label' | 'smoothing' | 'weight' | 'gradient', number>) => raw.crossEntropy(args.logits, args.classes, args.label, args.smoothing, args.weight, args.gradient),
    maxPool: (args: Record<'g' | 'input' | 'output' | 'winners', number>) => raw.maxPool(args.g, args.input, args.output, args.winners),
    maxPoolBackward: (args: Record<'g' | 'gradient' | 'winners' | 'sums', number>) => raw.maxPoolBackward(args.g, args.gradient, args.winners, args.sums),
    averagePool: (args: Record<'g' | 'input' | 'output', number>) => raw.averagePool(args.g, args.input, args.output),
    averagePoolBackward: (args: Record<'g' | 'gradient' | 'sums', number>) => raw.averagePoolBackward(args.g, args.gradient, args.sums),
    add: (args: Record<'sums' | 'addend' | 'count', number>) => raw.add(args.sums, args.addend, args.count),
    addRows: (args: Record<'sums' | 'matrix' | 'rows' | 'width', number>) => raw.addRows(args.sums, args.matrix, args.rows, args.width),
    copyRows: (args: Record<'from' | 'fromStride' | 'to' | 'toStride' | 'rows' | 'width', number>) => raw.copyRows(args.from, args.fromStride, args.to, args.toStride, args.rows, args.width),
    transpose: (args: Record<'from' | 'fromStride' | 'to' | 'toStride' | 'rows' | 'columns', number>) => raw.transpose(args.from, args.fromStride, args.to, args.toStride, args.rows, args.columns),
    adamw: (args: Record<'weights' | 'gradient' | 'firstMoment' | 'secondMoment' | 'count' | 'beta1' | 'rest1' | 'beta2' | 'rest2' | 'epsilon' | 'shrink' | 'stepSize' | 'secondGain', number>) => raw.adamw(args.weights, args.gradient, args.firstMoment, args.secondMoment, args.count, args.beta1, args.rest1, args.beta2, args.rest2, args.epsilon, args.shrink, args.stepSize, args.secondGain),
    sgd: (args: Record<'weights' | 'gradient' | 'firstMoment' | 'count' | 'momentum' | 'decay' | 'rate', number>) => raw.sgd(args.weights, args.gradient, args.firstMoment, args.count, args.momentum, args.decay, args.rate),
    heapBase: () => raw.heapBase(),
  };
}
