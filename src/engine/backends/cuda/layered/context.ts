// What a kernel of the layer-by-layer path is given when a node is compiled, and helpers for its launches.

import type { Shape } from '../../../core/shape.js';
import type { KernelTable, Memo } from '../../../graph/program.js';
import type { TensorSpec } from '../../../graph/weights.js';
import type { SlidingWindow } from '../../../graph/window.js';
import type { ResolvedOptions } from '../../../recipe/options.js';
import type { Divisor, Geometry } from '../kernels.generated.js';
import { ELEMENT_THREADS } from '../kernels.generated.js';
import type { Arguments, KernelName, Launch } from '../launch.js';
import { launchOf } from '../launch.js';
import type { BuildContext } from '../pass.js';
import type { Fields } from '../structs.js';
import { advance, NULL } from '../structs.js';
import type { Variants } from '../variants.js';
import type { PartsTable } from './parts-table.js';

/** The settings that decide, together with a node's shape, which kernels run the node. */
export interface KernelChoice extends Pick<ResolvedOptions, 'precision'> {
  variants: Variants;
}

export interface LayerContext extends BuildContext, KernelChoice {
  training: boolean;
  parts: PartsTable;
  memo: Memo;
  /** A bf16 copy of the weights that direct convolutions read. Null if there are no direct convolutions. */
  roundedWeights: bigint;
  /** The ids of the values that are stored as bf16. */
  rounded: ReadonlySet<number>;
}

export type CudaKernels = KernelTable<bigint, LayerContext, Launch[]>;

export function addressOf(tensor: TensorSpec | undefined, { weights }: BuildContext): bigint {
  return tensor ? advance(weights, tensor.offset) : NULL;
}

/** A thread for each of `count` elements. */
export function elementwise<Kernel extends KernelName>(kernel: Kernel, count: number, args: Arguments<Kernel>): Launch {
  return launchOf(kernel, args, { program: 'layers', blocks: [Math.ceil(count / ELEMENT_THREADS)] });
}

/** The constants for dividing by a multiplication, by Granlund and Montgomery's method. */
export function divisor(value: number): Fields<typeof Divisor> {
  const shift = 32 - Math.clz32(value - 1);
  const magic = ((2n ** BigInt(shift) - BigInt(value)) << 32n) / BigInt(value) + 1n;
  return { value, magic: Number(magic), shift };
}

export function geometry(input: Shape, output: Shape, window: SlidingWindow): Fields<typeof Geometry> {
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
    dilationY: window.dilationY,
    dilationX: window.dilationX,
  };
}
