import {
  type ConvLayer,
  hasTrainedWeights,
  type Layer,
  ONE_PIXEL,
  type Plan,
  type PoolLayer,
  sizeOf,
  weightCount,
} from '../../model/plan.js';
import type { GradientLayout } from './gradient-layout.js';
import { FLOAT, type Heap } from './heap.js';
import { batchNorm } from './layers/batch-norm.js';
import { convolution } from './layers/convolution.js';
import type { Operation, Pass, Port, Site } from './layers/operation.js';
import { activation, dropout, pooling } from './layers/weightless.js';

/** A plan laid out in a heap, for passes of up to `capacity` samples. Without a `layout` it only runs forward. */
export class Network {
  readonly weights: number;
  readonly inputs: number;
  readonly logits: Port;
  /** What `backward` adds to, in the gradient layout. */
  readonly sums: number;
  readonly #operations: Operation[] = [];
  readonly #differentiated: Operation[] = [];

  constructor(
    readonly heap: Heap,
    plan: Plan,
    readonly capacity: number,
    layout?: GradientLayout,
  ) {
    this.weights = heap.allocate(weightCount(plan.tensors));
    this.sums = heap.allocate(layout?.length ?? 0);
    this.inputs = heap.allocate(capacity * sizeOf(plan.input));
    const weightsOf: Site['weightsOf'] = (tensor) => this.weights + tensor.offset * FLOAT;
    const sumsOf: Site['sumsOf'] = (tensor) => {
      const offset = tensor && layout?.offsets.get(tensor.name);
      return offset === undefined ? 0 : this.sums + offset * FLOAT;
    };

    let input: Port = { values: this.inputs, gradient: 0 };
    for (const { layer, pool } of fusePools(plan.layers)) {
      const size = capacity * sizeOf((pool ?? layer).output);
      const differentiated = layout !== undefined && (input.gradient !== 0 || hasTrainedWeights(layer));
      const output = { values: heap.allocate(size), gradient: differentiated ? heap.allocate(size) : 0 };
      const operation = operationFor(layer, pool, { heap, capacity, input, output, weightsOf, sumsOf });
      this.#operations.push(operation);
      if (differentiated) this.#differentiated.unshift(operation);
      input = output;
    }
    this.logits = { values: input.values, gradient: input.gradient || heap.allocate(capacity * classCount(plan)) };
  }

  forward(pass: Pass): void {
    for (const operation of this.#operations) operation.forward(pass);
  }

  backward(pass: Pass): void {
    for (const operation of this.#differentiated) operation.backward(pass);
  }

  weightsChanged(): void {
    for (const operation of this.#differentiated) operation.weightsChanged?.();
  }
}

export function classCount({ layers }: Plan): number {
  return sizeOf(layers[layers.length - 1].output);
}

function operationFor(layer: Layer, pool: PoolLayer | undefined, site: Site): Operation {
  switch (layer.type) {
    case 'conv':
      return convolution(layer, pool, site);
    case 'dense':
      return convolution({ ...layer, type: 'conv', window: ONE_PIXEL }, undefined, site);
    case 'maxPool':
    case 'averagePool':
      return pooling(layer, site);
    case 'batchNorm':
      return batchNorm(layer, site);
    case 'dropout':
      return dropout(layer, site);
    case 'activation':
      return activation(layer, site);
  }
}

/** ReLU and max-pool commute, so the pool goes first, where a convolution can take it in. */
function fusePools(layers: readonly Layer[]): { layer: Layer; pool?: PoolLayer }[] {
  const stages: { layer: Layer; pool?: PoolLayer }[] = [];
  for (const layer of layers) {
    if (layer.type !== 'maxPool') {
      stages.push({ layer });
      continue;
    }
    const last = stages.at(-1)?.layer;
    const relu = last?.type === 'activation' && last.activation === 'relu' && fits(last, layer) ? last : undefined;
    if (relu) stages.pop();
    const before = stages.at(-1);
    const overlaps = layer.window.strideY < layer.window.height || layer.window.strideX < layer.window.width;
    if (before?.layer.type === 'conv' && !before.pool && !overlaps && fits(before.layer, layer)) before.pool = layer;
    else stages.push({ layer });
    if (relu) stages.push({ layer: { ...relu, input: layer.output, output: layer.output } });
  }
  return stages;
}

/** False where a reshape lies between the two. */
function fits({ output }: Pick<ConvLayer, 'output'>, { input }: PoolLayer): boolean {
  return output.width === input.width && output.channels === input.channels;
}
