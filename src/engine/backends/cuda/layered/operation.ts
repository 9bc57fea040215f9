// What the layers of the layer-by-layer path have in common.
import type { Shape } from '../../../core/shape.js';
import type { TensorSpec, Window } from '../../../model/plan.js';
import type { ResolvedOptions } from '../../../recipe/options.js';
import { type Divisor, ELEMENT_THREADS, type Geometry } from '../kernels.generated.js';
import { type Arguments, type KernelName, type Launch, launchOf } from '../launch.js';
import type { BuildContext } from '../pass.js';
import { advance, type Fields, NULL } from '../structs.js';
import type { Variants } from '../variants.js';
import type { PartsTable } from './parts-table.js';

/** What lies in memory as bf16. */
export interface Rounded {
  /** A copy of the weights, as far as direct convolutions read them. Null if there are none of those. */
  weights: bigint;
  /** The ids of tensors. */
  values: ReadonlySet<number>;
  gradients: ReadonlySet<number>;
}

/** What decides, beside a layer's shape, which kernels run it. */
export interface KernelChoice extends Pick<ResolvedOptions, 'precision'> {
  variants: Variants;
}

export interface LayerContext extends BuildContext, KernelChoice {
  training: boolean;
  input: bigint;
  output: bigint;
  parts: PartsTable;
  rounded: Rounded;
}

export interface Operation {
  forward: Launch[];
  /** From the output's gradient to the input's. `to` is null where no earlier layer trains. */
  backward(from: bigint, to: bigint): Launch[];
}

export function addressOf(tensor: TensorSpec | undefined, { weights }: BuildContext): bigint {
  return tensor ? advance(weights, tensor.offset) : NULL;
}

/** A thread for each of `count` elements. */
export function elementwise<Kernel extends KernelName>(kernel: Kernel, count: number, args: Arguments<Kernel>): Launch {
  return launchOf(kernel, args, { program: 'layers', blocks: [Math.ceil(count / ELEMENT_THREADS)] });
}

/** By Granlund and Montgomery's method. */
export function divisor(value: number): Fields<typeof Divisor> {
  const shift = 32 - Math.clz32(value - 1);
  const magic = ((2n ** BigInt(shift) - BigInt(value)) << 32n) / BigInt(value) + 1n;
  return { value, magic: Number(magic), shift };
}

export function geometry(input: Shape, output: Shape, window: Window): Fields<typeof Geometry> {
  const divisors = ({ height, width, channels }: Shape) => ({
    height: divisor(height),
    width: divisor(width),
    channels: divisor(channels),
  });
  return {
    in: divisors(input),
    out: divisors(output),
    windowWidth: divisor(window.width),
    strideY: divisor(window.strideY),
    strideX: divisor(window.strideX),
    windowHeight: window.height,
    padTop: window.padTop,
    padLeft: window.padLeft,
  };
}
