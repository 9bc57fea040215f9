import { draw } from '../../core/random.js';
import type { ImageForm } from '../../data/dataset.js';
import { levelsOf, warpOf } from '../../recipe/image-preparer.js';
import type { Network } from './network.js';
import { FLOAT, type Region } from './region.js';

/** Of a `Warp`, of kernels/images.c. */
const WARP_FIELDS = ['x', 'y', 'along', 'across'] as const;

/** Turns images of bytes into a network's input. */
export class Feed {
  readonly #pixels: Region;
  readonly #warps: Region;

  constructor(
    private readonly network: Network,
    private readonly form: ImageForm,
  ) {
    const { heap, capacity } = network;
    this.#pixels = heap.allocate(Math.ceil((capacity * form.height * form.width) / FLOAT));
    this.#warps = heap.allocate((capacity * WARP_FIELDS.length * Float64Array.BYTES_PER_ELEMENT) / FLOAT);
  }

  /** Takes the images `rows` of `all`. With a random `stream` they are augmented. */
  load(all: Uint8Array, rows: Int32Array, stream?: number): void {
    const { heap, program } = this.network;
    const { height, width, normalization } = this.form;
    const { gain, offset } = levelsOf(normalization);
    const area = height * width;
    const samples = rows.length;
    const pixels = this.#pixels;
    const inputs = program.input;
    const bytes = pixels.view(Uint8Array);
    for (let i = 0; i < samples; i++) bytes.set(all.subarray(rows[i] * area, (rows[i] + 1) * area), i * area);
    if (stream === undefined) {
      heap.kernels.normalizeImages({ count: samples * area, gain, offset, pixels, inputs });
      return;
    }
    const warps = this.#warps.view(Float64Array);
    for (let i = 0, at = 0; i < samples; i++) {
      const warp = warpOf(this.form, draw(stream, rows[i]));
      for (const field of WARP_FIELDS) warps[at++] = warp[field];
    }
    heap.kernels.augmentImages({ samples, height, width, gain, offset, pixels, warps: this.#warps, inputs });
  }
}
