import { draw } from '../../core/random.js';
import { sizeOf } from '../../core/shape.js';
import type { ImageForm } from '../../data/dataset.js';
import { type EpochAugmentation, levelsOf, WARP_FIELDS, warpOf } from '../../recipe/augmentation.js';
import { type BufferView, FLOAT } from './buffer-view.js';
import { SLACK } from './kernels.generated.js';
import type { Network } from './network.js';

/** Converts uint8 images into a network's input. */
export class Feed {
  readonly #pixels: BufferView;
  readonly #warps: BufferView;
  readonly #levels: Record<'gains' | 'offsets' | 'outsides', BufferView>;

  constructor(
    private readonly network: Network,
    private readonly form: ImageForm,
  ) {
    const { heap, capacity } = network;
    this.#pixels = heap.allocate(Math.ceil((capacity * sizeOf(form)) / FLOAT));
    this.#warps = heap.allocate((capacity * WARP_FIELDS.length * Float64Array.BYTES_PER_ELEMENT) / FLOAT);
    const levels = levelsOf(form);
    const [gains, offsets, outsides] = (['gain', 'offset', 'outside'] as const).map((field) => {
      const repeated = new Float64Array(form.channels + SLACK).map((_, i) => levels[i % form.channels][field]);
      const buffer = heap.allocate(repeated.byteLength / FLOAT);
      buffer.view(Float64Array).set(repeated);
      return buffer;
    });
    this.#levels = { gains, offsets, outsides };
  }

  /** Writes the images `rows` of `all` to `inputs`. `keys` seed their augmentation. */
  load(inputs: BufferView, all: Uint8Array, rows: Int32Array, augmentation?: EpochAugmentation, keys = rows): void {
    const { heap } = this.network;
    const { height, width, channels } = this.form;
    const { gains, offsets, outsides } = this.#levels;
    const size = sizeOf(this.form);
    const samples = rows.length;
    const pixels = this.#pixels;
    const bytes = pixels.view(Uint8Array);
    for (let i = 0; i < samples; i++) bytes.set(all.subarray(rows[i] * size, (rows[i] + 1) * size), i * size);
    if (!augmentation) {
      heap.kernels.normalizeImages({ count: samples * size, channels, gains, offsets, pixels, inputs });
      return;
    }
    const warps = this.#warps.view(Float64Array);
    for (let i = 0, at = 0; i < samples; i++) {
      const warp = warpOf(this.form, augmentation, draw(augmentation.stream, keys[i]));
      for (const field of WARP_FIELDS) warps[at++] = warp[field];
    }
    heap.kernels.augmentImages({
      samples,
      height,
      width,
      channels,
      gains,
      offsets,
      outsides,
      pixels,
      warps: this.#warps,
      inputs,
    });
  }
}
