import { type Samples, takeRows } from '../data/dataset.js';
import { type Calibration, fitCalibration } from '../recipe/calibration.js';

/** More validation samples than this barely change the fitted temperature. */
const MOST_SAMPLES = 4096;
/** With fewer samples, noise affects the temperature more than label smoothing does. */
const LEAST_SAMPLES = 30;

/** Fits the calibration for the workers' current weights, reusing the logits that validation computes. */
export class Calibrator {
  /** Evenly spread over the validation samples. */
  readonly #rows: Int32Array;
  readonly #stride: number;
  readonly #logits: Float32Array;
  /** How many leading rows have logits for the current weights. */
  #known = 0;
  #calibration?: Calibration;

  constructor(
    private readonly valid: Samples,
    private readonly classes: number,
    private readonly logitsOf: (pixels: Uint8Array) => Promise<Float32Array>,
  ) {
    const count = valid.labels.length;
    this.#stride = Math.ceil(count / MOST_SAMPLES) || 1;
    this.#rows = new Int32Array(Math.ceil(count / this.#stride)).map((_, place) => place * this.#stride);
    this.#logits = new Float32Array(this.#rows.length * classes);
  }

  weightsChanged(): void {
    this.#known = 0;
    this.#calibration = undefined;
  }

  /** `logits` are those of the validation samples from `first` on. */
  add(first: number, logits: Float32Array): void {
    const { classes } = this;
    let start = (this.#known * this.#stride - first) * classes;
    for (; start >= 0 && start < logits.length; start += this.#stride * classes) {
      this.#logits.set(logits.subarray(start, start + classes), this.#known++ * classes);
    }
  }

  async calibration(): Promise<Calibration> {
    const { pixels, labels } = this.valid;
    if (labels.length < LEAST_SAMPLES) return {};
    // After a resume, some or all of the validation may have been done by another process.
    if (this.#known < this.#rows.length) {
      this.#logits.set(await this.logitsOf(takeRows(this.valid, this.#rows, pixels.length / labels.length).pixels));
      this.#known = this.#rows.length;
    }
    this.#calibration ??= fitCalibration(
      this.#logits,
      Uint8Array.from(this.#rows, (row) => labels[row]),
    );
    return this.#calibration;
  }
}
