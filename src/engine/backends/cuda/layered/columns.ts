// The host's side of layers-channels.cuh.

import { roundUp } from '../../../core/math.js';
import type { Shape } from '../../../core/shape.js';
import type { TensorSpec } from '../../../graph/weights.js';
import { WARP } from '../kernels.generated.js';
import { type Arguments, type DeviceMemory, type KernelName, type Launch, launchOf } from '../launch.js';
import type { LayerContext } from './context.js';

/** About one for each multiprocessor of a large GPU, as long as a block has enough rows to be worth starting. */
const TARGET_BLOCKS = 128;
const MIN_ROWS = 64;

/** The grid of the kernels that work on whole channels, and the buffers for their partial sums. */
export class Columns {
  /** The distance between two of a part's sum vectors, in floats. */
  readonly sumStride: number;
  readonly blocks: [parts: number, groups: number];

  constructor(
    readonly shape: Shape,
    private readonly context: LayerContext,
  ) {
    const groups = Math.ceil(shape.channels / WARP);
    const rows = context.capacity * shape.height * shape.width;
    this.sumStride = roundUp(shape.channels, 4);
    this.blocks = [Math.ceil(Math.min(TARGET_BLOCKS / groups, rows / MIN_ROWS)), groups];
  }

  launch<Kernel extends KernelName>(kernel: Kernel, variant: string, args: Arguments<Kernel>): Launch {
    return launchOf(kernel, args, { program: 'layers', variant, blocks: this.blocks });
  }

  summing(values: bigint, parts: bigint, { hasPivot }: { hasPivot: boolean }): Launch {
    const { height, width, channels } = this.shape;
    const args = { pixels: height * width, channels, hasPivot: Number(hasPivot), in: values, parts };
    const isWide = channels % 4 === 0 && !this.context.variants.includes('no-wide-batch-norm');
    return this.launch('sumChannels', isWide ? '4' : '1', args);
  }

  /** Adds up parts that have two sums each, and returns [2, channels]. */
  downloadSums(device: DeviceMemory, parts: bigint): Float64Array {
    const { channels } = this.shape;
    const all = device.download(parts, new Float32Array(this.blocks[0] * 2 * this.sumStride));
    const totals = new Float64Array(2 * channels);
    for (let vector = 0; vector < 2 * this.blocks[0]; vector++) {
      for (let c = 0; c < channels; c++) totals[(vector % 2) * channels + c] += all[vector * this.sumStride + c];
    }
    return totals;
  }

  /**
   * Allocates `vectors` sum vectors for each tensor and each part of the rows. For a trained tensor, they are its
   * partial gradients.
   */
  sumsFor(tensors: (TensorSpec | undefined)[], vectors = 1): bigint {
    const [count, groups] = this.blocks;
    const most = Math.ceil(TARGET_BLOCKS / groups);
    return this.context.parts.allocate(tensors, { pitch: vectors * this.sumStride, count, most });
  }
}
