// Groups a plan's layers into the stages that the fused kernels have templates for.

import { type Shape, sameShape } from '../../../core/shape.js';
import { fusedGroups, type Group } from '../../../model/fusion.js';
import {
  type Activation,
  type ConvLayer,
  type DenseLayer,
  type DropoutLayer,
  type Layer,
  type Plan,
  type PoolLayer,
  weightsOf,
} from '../../../model/plan.js';

/** A thread keeps a window's weights, a pooling window and a row of the input's gradient in its registers. */
const MAX = { taps: 49, windowWidth: 7, poolSide: 4, row: 32 };

/** A layer with weights, and what follows it, in this order. */
export interface Stage {
  layer: ConvLayer | DenseLayer;
  activation?: Activation;
  pool?: PoolLayer;
  dropout?: DropoutLayer;
  output: Shape;
}

/** Undefined if the plan needs the layer-by-layer path. */
export function stagesOf(plan: Plan): Stage[] | undefined {
  const isShared = plan.layers.flatMap(weightsOf).length > plan.tensors.length;
  if (isShared || plan.tensors.some(({ role }) => role !== 'trained')) return undefined;
  // With no layer that joins two tensors, the stages are a chain.
  const stages = fusedGroups(plan, { fuses }).map(stageOf);
  const fits = (stage: Stage | undefined, index: number): stage is Stage =>
    stage?.layer.type === 'conv'
      ? canStart(stage.layer, stages[index - 1]?.output ?? plan.input, index === 0)
      : stage !== undefined;
  return stages.every(fits) && stages.at(-1)?.layer.type === 'dense' ? stages : undefined;
}

function stageOf(group: Group): Stage | undefined {
  const [layer, ...rest] = group;
  if (layer.type !== 'conv' && layer.type !== 'dense') return undefined;
  const pool = rest.find((next): next is PoolLayer => next.type === 'maxPool');
  const activation = rest.find((next) => next.type === 'activation')?.activation;
  return {
    layer,
    activation,
    pool,
    dropout: rest.find((next) => next.type === 'dropout'),
    output: (pool ?? layer).output,
  };
}

function canStart({ window, input }: ConvLayer, given: Shape, isFirst: boolean): boolean {
  const small = window.height * window.width <= MAX.taps && window.width <= MAX.windowWidth;
  const unstrided = window.strideY === 1 && window.strideX === 1;
  return small && unstrided && sameShape(input, given) && (isFirst || input.width <= MAX.row);
}

function fuses(group: Group, next: Layer): boolean {
  const stage = stageOf(group);
  if (!stage || stage.dropout) return false;
  // The other activations keep the order of their inputs, so it is all one whether they precede pooling.
  if (next.type === 'activation') return !stage.activation && !(stage.pool && next.activation === 'gelu');
  if (next.type === 'maxPool') return stage.layer.type === 'conv' && !stage.pool && tiles(next, stage.output);
  return next.type === 'dropout';
}

/** Whether the windows lie side by side, all inside the input. */
function tiles({ window, input, output }: PoolLayer, given: Shape): boolean {
  const along = (size: number, stride: number, count: number, side: number): boolean =>
    size === stride && size <= MAX.poolSide && count * size <= side;
  return (
    sameShape(input, given) &&
    along(window.height, window.strideY, output.height, input.height) &&
    along(window.width, window.strideX, output.width, input.width)
  );
}
