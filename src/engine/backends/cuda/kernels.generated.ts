// Generated from kernels/ by scripts/kernel-interfaces.js, at every build.
export const WARP = 32;
export const DIRECT_SIDE = 3;
export const DIRECT_TAPS = DIRECT_SIDE * DIRECT_SIDE;
export const SQUARE = 32;
export const ROW_BYTES = 2 * SQUARE + 16;
export const DIRECT_WARPS = 4;
export const DIRECT_THREADS = DIRECT_WARPS * WARP;
export const TAP_THREADS = DIRECT_TAPS * WARP;
export const GRADIENT_ROUND = 6 * SQUARE;
export const MAX_AXES = 6;
export const CHAIN_INPUTS = 4;
export const CHAIN_STEPS = 8;
export const FUSED_THREADS = 512;
export const TEAM = 8;
export const FRAGMENT = 16;
export const GEMM_THREADS = 128;
export const TILE_M = 64;
export const TILE_K = 32;
export const COPIED_VALUES = 8;
export const CHANNEL_THREADS = 512;
export const CHANNEL_WARPS = CHANNEL_THREADS / WARP;
export const ELEMENT_THREADS = 256;
export const GREY_SIDE = 3;
export const GREY_TAPS = GREY_SIDE * GREY_SIDE;
export const CHAIN_THREADS = 128;
export const CHAIN_ELEMENTS = 4;
export const UPDATE_THREADS = 512;
export const SLICES = UPDATE_THREADS / WARP;
export const SHORTEST_STRETCH = 4 * UPDATE_THREADS / SLICES;
export const PATCH_ROWS = 16;
export const PATCH_COLUMNS = 32;
export const ONE_A_SAMPLE = -1;
export const Phase = { sum: 1, apply: 2, both: 3 };
export const Step = { first: 'int', count: 'int', epoch: 'int', slot: 'int', sampleWeight: 'float', lossWeight: 'float', keepsGradient: 'int' } as const;
export const Divisor = { value: 'int', magic: 'int', shift: 'int' } as const;
export const Lattice = { pitch: Divisor, lines: Divisor, lead: 'int' } as const;
export const Extent = { height: 'int', width: 'int', channels: 'int' } as const;
export const Steering = { keys: 'pointer', sampleWeights: 'pointer', targets: 'pointer', mask: 'pointer' } as const;
export const Level = { gain: 'float', offset: 'float', outside: 'float' } as const;
export const Feed = { pixels: 'pointer', labels: 'pointer', order: 'pointer', steering: 'pointer', losses: 'pointer', height: 'int', width: 'int', channels: 'int', red: Level, green: Level, blue: Level, seed: 'int', augmentPurpose: 'int', halfTurns: 'float', scale: 'float', shift: 'float', flips: 'int', labelSmoothing: 'float', classWeights: 'pointer' } as const;
export const BatchStats = { loss: 'float', correct: 'float' } as const;
export const Normalization = { gamma: 'pointer', beta: 'pointer', mean: 'pointer', variance: 'pointer', height: 'int', width: 'int', channels: 'int', cellsDown: Divisor, cellsAcross: Divisor, epsilon: 'float', activation: 'int' } as const;
export const Results = { values: 'pointer', areRounded: 'int' } as const;
export const Shape = { height: Divisor, width: Divisor, channels: Divisor } as const;
export const Geometry = { in: Shape, out: Shape, windowWidth: Divisor, strideY: Divisor, strideX: Divisor, windowHeight: 'int', padTop: 'int', padLeft: 'int', dilationY: 'int', dilationX: 'int' } as const;
export const Axis = { size: Divisor, fromStride: 'int', toStride: 'int' } as const;
export const Walk = { axes: 'pointer', count: 'int' } as const;
export const ChainInput = { values: 'pointer', broadcast: Walk, size: 'int' } as const;
export const ChainStep = { out: 'pointer', formula: 'int', x: 'int', y: 'int', g: 'int', parameter: 'float' } as const;
export const Vectors = { weights: 'pointer', gradient: 'pointer', state: 'pointer', trained: 'int', steering: 'pointer' } as const;
export const Clipping = { squares: 'pointer', norm: 'float', epsilon: 'float' } as const;
export const Sum = { terms: 'pointer', factors: 'pointer', stride: 'int', count: 'int', rows: 'int', columns: 'int', widthBits: 'int', firstWeight: 'int', rowStride: 'int', isStatistic: 'int', momentum: 'float', l1: 'float', l2: 'float' } as const;
export const KERNELS = {
  directConvolve: { threads: DIRECT_THREADS, parameters: { lattice: Lattice, input: Extent, output: Extent, in: 'pointer', kernel: 'pointer', bias: 'pointer', out: 'pointer' } },
  directInputGradient: { threads: DIRECT_THREADS, parameters: { lattice: Lattice, input: Extent, output: Extent, gradient: 'pointer', kernel: 'pointer', to: 'pointer' } },
  directKernelGradient: { threads: TAP_THREADS, parameters: { lattice: Lattice, input: Extent, output: Extent, gradient: 'pointer', in: 'pointer', parts: 'pointer' } },
  roundValues: { threads: TAP_THREADS, parameters: { size: 'int', fixed: 'int', from: 'pointer', to: 'pointer' } },
  trainSample: { threads: FUSED_THREADS, parameters: { feed: Feed, weights: 'pointer', records: 'pointer', batchStats: 'pointer' } },
  inferSample: { threads: FUSED_THREADS, parameters: { feed: Feed, weights: 'pointer', logits: 'pointer' } },
  normalizeForward: { threads: CHANNEL_THREADS, parameters: { layer: Normalization, parts: 'pointer', report: 'pointer', in: 'pointer', out: Results } },
  normalizeSums: { threads: CHANNEL_THREADS, parameters: { layer: Normalization, in: 'pointer', outGradient: 'pointer', parts: 'pointer' } },
  normalizeBackward: { threads: CHANNEL_THREADS, parameters: { layer: Normalization, parts: 'pointer', in: 'pointer', outGradient: 'pointer', inGradient: Results } },
  sumChannels: { threads: CHANNEL_THREADS, parameters: { pixels: 'int', channels: 'int', hasPivot: 'int', in: 'pointer', parts: 'pointer' } },
  convolve: { threads: GEMM_THREADS, parameters: { g: Geometry, in: 'pointer', kernel: 'pointer', bias: 'pointer', out: 'pointer' } },
  inputGradient: { threads: GEMM_THREADS, parameters: { g: Geometry, gradient: 'pointer', kernel: 'pointer', to: 'pointer' } },
  kernelGradient: { threads: GEMM_THREADS, parameters: { g: Geometry, gradient: 'pointer', in: 'pointer', parts: 'pointer' } },
  depthwiseConvolve: { threads: ELEMENT_THREADS, parameters: { g: Geometry, in: 'pointer', kernel: 'pointer', bias: 'pointer', out: 'pointer' } },
  depthwiseInputGradient: { threads: ELEMENT_THREADS, parameters: { g: Geometry, gradient: 'pointer', kernel: 'pointer', to: 'pointer' } },
  depthwiseKernelGradient: { threads: CHANNEL_THREADS, parameters: { g: Geometry, in: 'pointer', gradient: 'pointer', parts: 'pointer' } },
  prepareImages: { threads: ELEMENT_THREADS, parameters: { feed: Feed, inputs: 'pointer' } },
  scoreLogits: { threads: ELEMENT_THREADS, parameters: { feed: Feed, classes: 'int', logits: 'pointer', gradient: 'pointer', batchStats: 'pointer' } },
  drawNoise: { threads: ELEMENT_THREADS, parameters: { feed: Feed, size: Divisor, purpose: 'int', isNormal: 'int', out: 'pointer' } },
  multiplyMatrices: { threads: ELEMENT_THREADS, parameters: { rows: Divisor, depth: 'int', columns: Divisor, left: 'pointer', right: 'pointer', product: 'pointer' } },
  dropOut: { threads: ELEMENT_THREADS, parameters: { feed: Feed, size: Divisor, purpose: 'int', rate: 'float', from: 'pointer', to: 'pointer' } },
  sumDenseParts: { threads: ELEMENT_THREADS, parameters: { channels: 'int', splits: 'int', parts: 'pointer', bias: 'pointer', out: 'pointer' } },
  poolForward: { threads: ELEMENT_THREADS, parameters: { g: Geometry, in: 'pointer', out: 'pointer', winners: 'pointer' } },
  poolBackward: { threads: ELEMENT_THREADS, parameters: { g: Geometry, outGradient: 'pointer', winners: 'pointer', inGradient: 'pointer' } },
  greyConvolve: { threads: CHANNEL_THREADS, parameters: { g: Geometry, in: 'pointer', kernel: 'pointer', bias: 'pointer', out: 'pointer' } },
  greyKernelGradient: { threads: CHANNEL_THREADS, parameters: { g: Geometry, gradient: 'pointer', in: 'pointer', parts: 'pointer' } },
  layerNormalize: { threads: ELEMENT_THREADS, parameters: { rows: 'int', width: 'int', epsilon: 'float', in: 'pointer', gamma: 'pointer', beta: 'pointer', out: 'pointer', moments: 'pointer' } },
  layerNormBackward: { threads: ELEMENT_THREADS, parameters: { rows: 'int', width: 'int', in: 'pointer', gamma: 'pointer', moments: 'pointer', outGradient: 'pointer', inGradient: 'pointer' } },
  layerNormSums: { threads: CHANNEL_THREADS, parameters: { rows: 'int', width: 'int', in: 'pointer', moments: 'pointer', outGradient: 'pointer', parts: 'pointer' } },
  softmax: { threads: ELEMENT_THREADS, parameters: { rows: 'int', width: 'int', isLog: 'int', in: 'pointer', out: 'pointer' } },
  softmaxBackward: { threads: ELEMENT_THREADS, parameters: { rows: 'int', width: 'int', isLog: 'int', out: 'pointer', outGradient: 'pointer', inGradient: 'pointer' } },
  stridedSum: { threads: ELEMENT_THREADS, parameters: { kept: Walk, summed: Walk, terms: 'int', fromSize: 'int', toSize: 'int', from: 'pointer', to: 'pointer' } },
  runChain: { threads: CHAIN_THREADS, parameters: { size: 'int', inputs: 'pointer', inputCount: 'int', steps: 'pointer', stepCount: 'int' } },
  penalize: { threads: UPDATE_THREADS, parameters: { count: 'int', l1: 'float', l2: 'float', weights: 'pointer', parts: 'pointer' } },
  addPenalties: { threads: WARP, parameters: { count: 'int', parts: 'pointer', sampleStats: 'pointer' } },
  zeroNegatives: { threads: UPDATE_THREADS, parameters: { count: 'int', weights: 'pointer' } },
  limitNorms: { threads: UPDATE_THREADS, parameters: { outer: 'int', length: 'int', inner: 'int', min: 'float', max: 'float', rate: 'float', epsilon: 'float', weights: 'pointer' } },
  sumSquares: { threads: UPDATE_THREADS, parameters: { vectors: Vectors, clipping: Clipping } },
  sumAndUpdate: { threads: UPDATE_THREADS, parameters: { sums: 'pointer', vectors: Vectors, clipping: Clipping, phases: 'int', sampleStats: 'pointer', stepStats: 'pointer' } },
} as const;
