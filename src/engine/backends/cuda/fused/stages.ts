// The pattern that the fused path needs: a linear sequence of stages, each a convolution or a dense layer with the
// activation, max-pool and dropout that follow it.

import type { Shape } from '../../../core/shape.js';
import { sameShape } from '../../../core/shape.js';
import type { Graph, GraphNode } from '../../../graph/graph.js';
import { weightsOf } from '../../../graph/graph.js';
import { imageOf } from '../../../graph/op.js';
import type { ActivationName } from '../../../graph/ops/activation.js';
import { ACTIVATIONS, isPlainActivation } from '../../../graph/ops/activation.js';
import { isDense } from '../../../graph/ops/conv.js';
import { isTrained } from '../../../graph/weights.js';
import type { SlidingWindow } from '../../../graph/window.js';
import { isDilated, isPadded } from '../../../graph/window.js';

/** A thread keeps a window's weights, a pooling window and a row of the input's gradient in its registers. */
const MAX = { taps: 49, windowWidth: 7, poolSide: 4, row: 32 };

/** The kernels apply a stage's parts in this order. */
export interface Stage {
  layer: GraphNode<'conv'>;
  activation?: ActivationName;
  pool?: SlidingWindow;
  dropout?: GraphNode<'dropout'>;
  output: Shape;
}

/** Undefined if the graph needs the layer-by-layer path. */
export function stagesOf({ input, nodes, tensors }: Graph): Stage[] | undefined {
  const sharesWeights = nodes.flatMap(weightsOf).length > tensors.length;
  if (sharesWeights || !tensors.every(isTrained)) return undefined;
  // No stage has two inputs, and every node leads to the output. So if all nodes fit into stages, the graph has no
  // branches.
  const stages: Stage[] = [];
  for (const node of nodes) {
    const last = stages.at(-1);
    if (node.op !== 'conv') {
      if (!last || !extend(last, node)) return undefined;
    } else if (isDense(node) || canStart(node, last?.output ?? imageOf(input), !last)) {
      stages.push({ layer: node, output: imageOf(node.outputs[0]) });
    } else return undefined;
  }
  return stages.length > 0 && isDense(stages[stages.length - 1].layer) ? stages : undefined;
}

function canStart({ window, inputs }: GraphNode<'conv'>, given: Shape, isFirst: boolean): boolean {
  const input = imageOf(inputs[0]);
  const small = window.height * window.width <= MAX.taps && window.width <= MAX.windowWidth;
  const unstrided = window.strideY === 1 && window.strideX === 1 && !isDilated(window);
  return small && unstrided && sameShape(input, given) && (isFirst || input.width <= MAX.row);
}

/** Adds the node to the stage, if it fits there. */
function extend(stage: Stage, node: GraphNode): boolean {
  if (stage.dropout) return false;
  // An activation that follows the pool can be moved before it only if it is monotonic.
  if (
    node.op === 'activation' &&
    isPlainActivation(node.activation) &&
    !stage.activation &&
    (!stage.pool || ACTIVATIONS[node.activation].isMonotonic)
  ) {
    stage.activation = node.activation;
  } else if (node.op === 'maxPool' && !isDense(stage.layer) && !stage.pool && tiles(node, stage.output)) {
    stage.pool = node.window;
    stage.output = imageOf(node.outputs[0]);
  } else if (node.op === 'dropout') stage.dropout = node;
  else return false;
  return true;
}

/** Whether the pooling windows tile the input, with no overlap, gaps or padding. */
function tiles({ window, inputs }: GraphNode<'maxPool'>, given: Shape): boolean {
  const fits = (size: number, stride: number): boolean => size === stride && size <= MAX.poolSide;
  return (
    sameShape(imageOf(inputs[0]), given) &&
    !isPadded(window) &&
    fits(window.height, window.strideY) &&
    fits(window.width, window.strideX)
  );
}
