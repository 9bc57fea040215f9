// The layer-by-layer path: each layer is a few kernels over the whole share. It covers every plan, with one PTX.
import { type Activation, hasTrainedWeights, type Layer, type Plan, sizeOf } from '../../../model/plan.js';
import type { Recipe } from '../../../recipe/recipe.js';
import type { GradientParts, Path, Site } from '../pass.js';
import type { Launch } from '../stream.js';
import { batchNorm } from './batch-norm.js';
import { convolution, MAX_DENSE_SPLITS } from './convolution.js';
import { ELEMENT_THREADS, elementwise, type LayerSite, type Operation } from './operation.js';
import { activation, dropout, pooling } from './weightless.js';

const WARP = 32;
/** What inference may take for activations, in floats. */
const INFERENCE_BUDGET = 2 ** 25;
/** Kernels index with 32-bit integers, and compute indices somewhat past a tensor's end. */
const MAX_ELEMENTS = 2 ** 30;

/** The most samples that one pass can take. */
export function largestShare(plan: Plan): number {
  const parts = plan.layers.map((layer) => (layer.type === 'dense' ? MAX_DENSE_SPLITS * sizeOf(layer.output) : 0));
  return Math.floor(MAX_ELEMENTS / Math.max(...sizesOf(plan), ...parts));
}

export function layeredPath(plan: Plan, precision: Recipe['precision']): Path {
  const sizes = sizesOf(plan);
  const floatsEach = sizes.reduce((sum, size) => sum + size);

  const forward = (site: Site, training: boolean) => {
    const { arena, capacity, feed } = site;
    const parts: GradientParts[] = [];
    let values = arena.floats(capacity * sizeOf(plan.input));
    const launches = [elementwise('prepareImages', capacity * ELEMENT_THREADS, [feed, values])];
    const operations = foldActivations(plan.layers.filter((layer) => training || layer.type !== 'dropout')).map(
      ({ layer, folded }) => {
        const output = arena.floats(capacity * sizeOf(layer.output));
        const operation = operationFor(layer, folded, { ...site, precision, training, input: values, output, parts });
        launches.push(...operation.forward);
        values = output;
        return { ...operation, trains: hasTrainedWeights(layer) };
      },
    );
    return { launches, logits: values, operations, parts };
  };

  return {
    inferenceCapacity: Math.max(1, Math.min(4096, Math.floor(INFERENCE_BUDGET / floatsEach))),
    inference: (site) => forward(site, false),
    training(site, tallies) {
      const { launches, logits, operations, parts } = forward(site, true);
      // Each layer reads its output's gradient from one of these, and writes its input's to the other.
      let [from, to] = [0, 1].map(() => site.arena.floats(site.capacity * Math.max(...sizes)));
      const classes = sizes[sizes.length - 1];
      const backward: Launch[] = [
        elementwise('scoreLogits', site.capacity * WARP, [site.feed, classes, logits, from, tallies]),
      ];
      const first = operations.findIndex((operation) => operation.trains);
      for (let index = operations.length - 1; first >= 0 && index >= first; index--) {
        backward.push(...operations[index].backward(from, index > first ? to : undefined));
        [from, to] = [to, from];
      }
      return { launches: [...launches, ...backward], parts };
    },
  };
}

/** Of one sample's input, and of each layer's output. */
function sizesOf({ input, layers }: Plan): number[] {
  return [input, ...layers.map(({ output }) => output)].map(sizeOf);
}

function operationFor(layer: Layer, folded: Activation | undefined, site: LayerSite): Operation {
  switch (layer.type) {
    case 'conv':
    case 'dense':
      return convolution(layer, site);
    case 'maxPool':
    case 'averagePool':
      return pooling(layer, site);
    case 'batchNorm':
      return batchNorm(layer, folded, site);
    case 'dropout':
      return dropout(layer, site);
    case 'activation':
      return activation(layer, site);
  }
}

/** A batch normalization takes in the activation after it. */
function foldActivations(layers: readonly Layer[]): { layer: Layer; folded?: Activation }[] {
  return layers.flatMap((layer, index) => {
    const next = layers[index + 1];
    if (layer.type === 'activation' && layers[index - 1]?.type === 'batchNorm') return [];
    return { layer, folded: layer.type === 'batchNorm' && next?.type === 'activation' ? next.activation : undefined };
  });
}
