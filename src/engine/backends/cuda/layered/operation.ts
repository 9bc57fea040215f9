// What the layers of the layer-by-layer path have in common.
import type { Shape, TensorSpec, Window } from '../../../model/plan.js';
import type { Recipe } from '../../../recipe/recipe.js';
import { advance, NULL, type Value } from '../arguments.js';
import type { GradientParts, Site } from '../pass.js';
import type { Launch } from '../stream.js';

/** As in layers-elementwise.cuh. */
export const ELEMENT_THREADS = 256;

export interface LayerSite extends Site {
  precision: Recipe['precision'];
  training: boolean;
  input: bigint;
  output: bigint;
  /** In training, a layer adds those of its tensors here. */
  parts: GradientParts[];
}

export interface Operation {
  forward: Launch[];
  /** `inputGradient` is absent where no earlier layer trains. */
  backward(outputGradient: bigint, inputGradient: bigint | undefined): Launch[];
}

export function addressOf(tensor: TensorSpec | undefined, { weights }: Site): bigint {
  return tensor ? advance(weights, tensor.offset) : NULL;
}

/** A thread for each of `count` elements. */
export function elementwise(kernel: string, count: number, args: Value[]): Launch {
  return { program: 'layers', kernel, blocks: [Math.ceil(count / ELEMENT_THREADS)], threads: ELEMENT_THREADS, args };
}

/** The `Divisor` of geometry.cuh, by Granlund and Montgomery's method. */
export function divisor(value: number): Value {
  const shift = 32 - Math.clz32(value - 1);
  const magic = ((2n ** BigInt(shift) - BigInt(value)) << 32n) / BigInt(value) + 1n;
  return [value, Number(magic), shift];
}

/** The `Geometry` of geometry.cuh. */
export function geometry(input: Shape, output: Shape, window: Window): Value {
  const shapes = [input, output].map(({ height, width, channels }) => [height, width, channels].map(divisor));
  const { height, width, strideY, strideX, padTop, padLeft } = window;
  return [...shapes, ...[width, strideY, strideX].map(divisor), height, padTop, padLeft];
}
