// Groups a plan's layers into the stages that the fused kernels have templates for.
import type {
  Activation,
  ConvLayer,
  DenseLayer,
  DropoutLayer,
  Layer,
  Plan,
  PoolLayer,
  Shape,
} from '../../../model/plan.js';

/** A thread keeps a window's weights, a pooling window and a row of the input's gradient in its registers. */
const [MAX_TAPS, MAX_WINDOW_WIDTH, MAX_POOL_SIDE, MAX_ROW] = [49, 7, 4, 32];

/** A layer with weights, and what follows it, in this order. */
export interface Stage {
  layer: ConvLayer | DenseLayer;
  activation?: Activation;
  pool?: PoolLayer;
  dropout?: DropoutLayer;
  output: Shape;
}

/** Undefined if the plan needs the layer-by-layer path. */
export function stagesOf({ input, layers, tensors }: Plan): Stage[] | undefined {
  if (tensors.some(({ role }) => role !== 'trained')) return undefined;
  const stages: Stage[] = [];
  for (const layer of layers) {
    const last = stages.at(-1);
    if (layer.type === 'dense' || (layer.type === 'conv' && canStart(layer, last?.output ?? input, !last))) {
      stages.push({ layer, output: layer.output });
    } else if (!last || !absorb(last, layer)) return undefined;
  }
  return stages.at(-1)?.layer.type === 'dense' ? stages : undefined;
}

function canStart({ window, input }: ConvLayer, given: Shape, isFirst: boolean): boolean {
  const small = window.height * window.width <= MAX_TAPS && window.width <= MAX_WINDOW_WIDTH;
  const unstrided = window.strideY === 1 && window.strideX === 1;
  return small && unstrided && sameShape(input, given) && (isFirst || input.width <= MAX_ROW);
}

function absorb(stage: Stage, layer: Layer): boolean {
  if (stage.dropout) return false;
  if (layer.type === 'dropout') stage.dropout = layer;
  // The other activations keep the order of their inputs, so it is all one whether they precede pooling.
  else if (layer.type === 'activation' && !stage.activation && !(stage.pool && layer.activation === 'gelu')) {
    stage.activation = layer.activation;
  } else if (layer.type === 'maxPool' && stage.layer.type === 'conv' && !stage.pool && tiles(layer, stage.output)) {
    stage.pool = layer;
    stage.output = layer.output;
  } else return false;
  return true;
}

/** Whether the windows lie side by side, all inside the input. */
function tiles({ window, input, output }: PoolLayer, given: Shape): boolean {
  const along = (size: number, stride: number, count: number, side: number): boolean =>
    size === stride && size <= MAX_POOL_SIDE && count * size <= side;
  return (
    sameShape(input, given) &&
    along(window.height, window.strideY, output.height, input.height) &&
    along(window.width, window.strideX, output.width, input.width)
  );
}

/** False where a reshape lies between two layers. */
function sameShape(a: Shape, b: Shape): boolean {
  return a.height === b.height && a.width === b.width && a.channels === b.channels;
}
