// The layer-by-layer path: each layer is a few kernels over the whole share. It covers every plan, with one PTX.

import { inputSection, Section } from '../../../core/profiler.js';
import { sizeOf } from '../../../core/shape.js';
import { fusedGroups, type Group } from '../../../model/fusion.js';
import type { Layer, Plan } from '../../../model/plan.js';
import { lower, type Port, type Target } from '../../../model/program.js';
import { ELEMENT_THREADS, WARP } from '../kernels.generated.js';
import { inSection, type Launch } from '../launch.js';
import type { BuildContext, Path } from '../pass.js';
import { NULL } from '../structs.js';
import { batchNorm, joinsBatchNorm } from './batch-norm.js';
import { convolution, MAX_DENSE_SPLITS } from './convolution.js';
import { directConvolution, isDirect } from './direct-convolution.js';
import { elementwise, type KernelChoice, type LayerContext, type Operation } from './operation.js';
import { PartsTable } from './parts-table.js';
import { roundingFor } from './rounding.js';
import { activation, addition, dropout, framing, pooling } from './weightless.js';

/** What inference may take for activations, in floats. */
const INFERENCE_BUDGET = 2 ** 25;
/** Kernels index with 32-bit integers, and compute indices somewhat past a tensor's end. */
const MAX_ELEMENTS = 2 ** 30;

/** The most samples that one pass can take. */
export function largestShare(plan: Plan): number {
  const parts = plan.layers.map((layer) => (layer.type === 'dense' ? MAX_DENSE_SPLITS * sizeOf(layer.output) : 0));
  return Math.floor(MAX_ELEMENTS / Math.max(...sizesOf(plan), ...parts));
}

export function layeredPath(plan: Plan, choice: KernelChoice): Path {
  const sizes = sizesOf(plan);
  const floatsEach = sizes.reduce((sum, size) => sum + size);

  const programFor = (context: BuildContext, training: boolean) => {
    const { arena, capacity, feed } = context;
    const parts = new PartsTable(arena, plan);
    const fuses = (group: Group, next: Layer): boolean => joinsBatchNorm(group, next, choice);
    const { rounded, launches: rounding } = roundingFor(fusedGroups(plan, { fuses }, training), choice, context);
    const target: Target<bigint, Launch[]> = {
      fuses,
      allocate: (floats) => arena.floats(capacity * floats),
      build({ layers, inputs, output }) {
        const [input] = inputs;
        const here = { ...context, ...choice, training, parts, rounded, input: input.values, output: output.values };
        const { forward, backward } = operationFor(layers, inputs, here);
        return { forward, backward: output.gradient ? backward(output.gradient, input.gradient ?? NULL) : [] };
      },
    };
    const { input, logits, forward, backward, names } = lower(plan, target, training);
    const preparing = elementwise('prepareImages', capacity * ELEMENT_THREADS, { feed, inputs: input });
    return {
      forward: [
        ...inSection(inputSection(feed.augmentPurpose !== 0), [preparing]),
        ...inSection(Section.weightLayout, rounding),
        ...forward.flatMap((launches, index) => inSection(names.forward[index], launches)),
      ],
      backward: backward.flatMap((launches, index) => inSection(names.backward[index], launches)),
      logits,
      parts: parts.all,
    };
  };

  return {
    inferenceCapacity: Math.max(1, Math.min(4096, Math.floor(INFERENCE_BUDGET / floatsEach))),
    inference(context) {
      const { forward, logits } = programFor(context, false);
      return { launches: forward, logits: logits.values };
    },
    training(context, batchStats) {
      const { forward, backward, logits, parts } = programFor(context, true);
      const { values, gradient = NULL } = logits;
      const args = { feed: context.feed, classes: sizes[sizes.length - 1], logits: values, gradient, batchStats };
      const scoring = inSection(Section.loss, [elementwise('scoreLogits', context.capacity * WARP, args)]);
      return { launches: [...forward, ...scoring, ...backward], parts };
    },
  };
}

/** Of one sample's input, and of each layer's output. */
function sizesOf({ input, layers }: Plan): number[] {
  return [input, ...layers.map(({ output }) => output)].map(sizeOf);
}

function operationFor(group: Group, inputs: Port<bigint>[], context: LayerContext): Operation {
  const [layer] = group;
  switch (layer.type) {
    case 'conv':
      return (isDirect(layer, context) ? directConvolution : convolution)(layer, context);
    case 'dense':
      return convolution(layer, context);
    case 'maxPool':
    case 'averagePool':
      return pooling(layer, context);
    case 'batchNorm':
      return batchNorm(layer, group, context);
    case 'dropout':
      return dropout(layer, context);
    case 'activation':
      return activation(layer, context);
    case 'add':
      return addition(layer, inputs[1], context);
    case 'pad':
    case 'concatenate':
      return framing(layer, inputs, context);
  }
}
