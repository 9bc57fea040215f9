// Most of the native libraries cannot be run where they are built. So before a library is used, it runs one step of a
// tiny network that calls nearly every kernel. That takes a few milliseconds, and must be bit-identical to WebAssembly.

import { crc32 } from 'node:zlib';
import { draw } from '../../core/random.js';
import { NO_SAMPLES } from '../../data/dataset.js';
import type { Graph } from '../../graph/graph.js';
import { buildGraph } from '../../model/build-graph.js';
import { initialWeights } from '../../model/initial-weights.js';
import type { Topology } from '../../model/model.js';
import { AUGMENTATION } from '../../recipe/augmentation.js';
import { OPTIMIZERS } from '../../recipe/optimizers.js';
import type { Job } from '../backend.js';
import type { CpuCode } from './heap.js';
import { createReplica } from './replica.js';

/** When the kernels' results change, a test fails and prints the new value. */
export const KNOWN_ANSWER = 0xe0ae657a;

const SIDE = 10;
const SAMPLES = 3;
const SAME = { strides: 1, padding: 'same' };

const PENALTY = { class_name: 'L1L2', config: { l1: 0.01, l2: 0.01 } };
const NON_NEGATIVE = { class_name: 'NonNeg', config: {} };
const UNIT_NORM = { class_name: 'UnitNorm', config: { axis: 0 } };

const LAYERS: [className: string, config: Topology['config']][] = [
  ['Conv2D', { filters: 19, kernel_size: 3, ...SAME }],
  ['BatchNormalization', { axis: -1, momentum: 0.9, epsilon: 1e-3 }],
  ['ReLU', {}],
  ['Conv2D', { filters: 35, kernel_size: 3, ...SAME, activation: 'gelu' }],
  ['BatchNormalization', { axis: -1, momentum: 0.9, epsilon: 1e-3 }],
  ['MaxPooling2D', { pool_size: 2, strides: 2, padding: 'valid' }],
  ['AveragePooling2D', { pool_size: 2, ...SAME }],
  ['MaxPooling2D', { pool_size: 3, ...SAME }],
  ['Conv2D', { filters: 18, kernel_size: 2, strides: 1, padding: 'valid', activation: 'relu' }],
  ['MaxPooling2D', { pool_size: 2, strides: 2, padding: 'valid' }],
  ['Conv2D', { filters: 6, kernel_size: 2, ...SAME }],
  ['DepthwiseConv2D', { kernel_size: 3, ...SAME, depthwise_regularizer: PENALTY, bias_constraint: NON_NEGATIVE }],
  ['Permute', { dims: [1, 3, 2] }],
  ['GaussianNoise', { stddev: 0.1 }],
  ['Flatten', {}],
  ['LayerNormalization', { axis: -1, epsilon: 1e-3, gamma_constraint: UNIT_NORM }],
  ['Activation', { activation: 'softmax' }],
  ['Dropout', { rate: 0.25 }],
  ['Dense', { units: 70, activation: 'tanh' }],
  ['Dense', { units: SAMPLES }],
];

/** A checksum of one step's loss, gradient and weights, and then of the logits. */
export function answerOf(code: CpuCode): number {
  const job = tinyJob();
  const replica = createReplica(job, { rank: 0, workers: 1, settings: { code } });
  const order = Int32Array.from(job.dataset.splits.train.labels);
  const { lossSum } = replica.gradients({ epoch: 1, order, first: 0, size: SAMPLES, weight: 2, rank: 0, workers: 1 });
  replica.update(OPTIMIZERS.adamw.scalars({ step: 1, learningRate: 0.01, weightDecay: 0.01 }));
  const logits = replica.logits(job.dataset.splits.train.pixels);
  const results = [Float64Array.of(lossSum), replica.read('gradient'), replica.read('weights'), logits];
  return results.reduce((checksum, values) => crc32(new Uint8Array(values.buffer), checksum), 0);
}

function tinyJob(): Job {
  const layers = LAYERS.map(([class_name, config], index) => ({ class_name, config: { name: `${index}`, ...config } }));
  const topology = { class_name: 'Sequential', config: { layers } };
  const input = { height: SIDE, width: SIDE, channels: 1 };
  const graph = buildGraph(topology, input) as Graph;
  const { tensors } = graph;
  const labels = new Uint8Array(SAMPLES).map((_, sample) => sample);
  const train = { pixels: new Uint8Array(SAMPLES * SIDE * SIDE).map((_, i) => draw(0, i)), labels };
  return {
    model: { name: '', topology, input, graph, tensors, weights: initialWeights(tensors, 0), learningRate: 0 },
    dataset: {
      ...{ name: '', hash: '', notes: [], ...input, classes: Array.from(labels, String) },
      normalization: { mean: 0.5, std: 0.3 },
      splits: { train, valid: NO_SAMPLES, test: NO_SAMPLES },
    },
    recipe: {
      ...{ seed: 0, batchSize: SAMPLES, augmentation: AUGMENTATION, shuffle: false },
      ...{ labelSmoothing: 0.1, classWeights: [...labels].flatMap(() => [0.25, 0.75, 1]), clipNorm: 1e-4 },
      ...{ optimizer: 'adamw', schedule: 'constant', weightDecay: 0, peakLearningRate: 0, plannedSteps: 1 },
    },
  };
}
