// What the server has not yet confirmed. It is bounded, and a checkpoint stores it, so that a kill leaves no gap.

import { BATCH, type Pair, pairOf } from './limits.js';

export type Point = { key: string; value: number; step: number; timestamp: number };

/** `index` counts the images of this name at this step. */
export type QueuedImage = {
  name: string;
  step: number;
  index: number;
  pixels: Uint8Array;
  height: number;
  width: number;
  channels: 1 | 3;
};

export type Batch = { params: Pair[]; tags: Pair[]; metrics: Point[] };

/** `points` is [points, 3]: value, step and timestamp. */
export type SavedBacklog = { series: { key: string; points: Float64Array }[]; tags: Pair[]; images: QueuedImage[] };

/** A local server stores this many in about half of the default `waitSeconds`. */
const MAX_POINTS = 50_000;
const MAX_IMAGE_BYTES = 16 * 2 ** 20;
/** For the run's id and the JSON around the entries. */
const ENVELOPE_BYTES = 1000;

export class Backlog {
  readonly #params = new Map<string, Pair>();
  readonly #tags = new Map<string, Pair>();
  /** Each series is sent in order, so the server never has a point without the earlier ones. */
  readonly #series = new Map<string, Point[]>();
  readonly images: QueuedImage[] = [];
  /** The last step of each series that the server had when the run was opened. */
  #sentUntil = new Map<string, number>();
  /** Kept until it is confirmed. A retry then repeats it exactly, which lets MLflow drop the duplicates. */
  #batch?: Batch;
  #points = 0;
  #pointLimit = MAX_POINTS;

  constructor(
    private readonly warn: (message: string) => void,
    saved?: SavedBacklog,
  ) {
    for (const { key, points } of saved?.series ?? []) {
      for (let i = 0; i < points.length; i += 3)
        this.addPoint({ key, value: points[i], step: points[i + 1], timestamp: points[i + 2] });
    }
    for (const tag of saved?.tags ?? []) this.#tags.set(tag.key, tag);
    for (const image of saved?.images ?? []) this.addImage(image);
  }

  get isEmpty(): boolean {
    return !this.#batch && this.#entries + this.images.length === 0;
  }

  get fillsBatch(): boolean {
    return this.#entries >= BATCH.entries;
  }

  get #entries(): number {
    return this.#params.size + this.#tags.size + this.#points;
  }

  setParam(name: string, value: string): void {
    const param = pairOf(name, value);
    this.#params.set(param.key, param);
  }

  setTag(name: string, value: string): void {
    const tag = pairOf(name, value);
    this.#tags.set(tag.key, tag);
  }

  addPoint(point: Point): void {
    if (point.step <= (this.#sentUntil.get(point.key) ?? -1)) return;
    const series = this.#series.get(point.key);
    if (series) series.push(point);
    else this.#series.set(point.key, [point]);
    if (++this.#points > this.#pointLimit) this.#thin();
  }

  addImage(image: QueuedImage): void {
    const { images } = this;
    images.push(image);
    let bytes = images.reduce((sum, { pixels }) => sum + pixels.length, 0);
    while (bytes > MAX_IMAGE_BYTES && images.length > 1) {
      bytes -= images.shift()?.pixels.length ?? 0;
      this.warn('MLflow is not keeping up with the images, so it lacks some of them. Log fewer or smaller images.');
    }
  }

  /** MLflow can neither change a parameter nor remove a point, so a resumed run leaves out what the server has. */
  skipStored(params: { key: string }[], latest: { key: string; step?: number | string }[]): void {
    for (const { key } of params) this.#params.delete(key);
    this.#sentUntil = new Map(latest.map(({ key, step = 0 }) => [key, Number(step)]));
    const points = [...this.#series.values()].flat();
    this.#series.clear();
    this.#points = 0;
    for (const point of points) this.addPoint(point);
  }

  /** Returns the same batch until `confirmBatch` is called. */
  nextBatch(): Batch | undefined {
    if (this.#entries > 0) this.#batch ??= this.#takeBatch();
    return this.#batch;
  }

  confirmBatch(): void {
    this.#batch = undefined;
  }

  save(): SavedBacklog {
    const pack = (key: string, points: Point[]) => ({
      key,
      points: Float64Array.from(points.flatMap(({ value, step, timestamp }) => [value, step, timestamp])),
    });
    const { metrics = [], tags = [] } = this.#batch ?? {};
    const keys = new Set([...metrics.map(({ key }) => key), ...this.#series.keys()]);
    const unconfirmed = (key: string) => [...metrics.filter((it) => it.key === key), ...(this.#series.get(key) ?? [])];
    return {
      series: [...keys].map((key) => pack(key, unconfirmed(key))),
      tags: [...tags, ...this.#tags.values()],
      images: [...this.images],
    };
  }

  #takeBatch(): Batch {
    let [entries, bytes] = [BATCH.entries, BATCH.bytes - ENVELOPE_BYTES];
    const fitting = <Entry>(candidates: Entry[], limit: number): Entry[] => {
      const taken: Entry[] = [];
      for (const entry of candidates.slice(0, Math.min(limit, entries))) {
        const size = Buffer.byteLength(JSON.stringify(entry)) + 1;
        if (size > bytes) break;
        bytes -= size;
        taken.push(entry);
      }
      entries -= taken.length;
      return taken;
    };
    const takePairs = (pairs: Map<string, Pair>, limit: number): Pair[] => {
      const taken = fitting([...pairs.values()], limit);
      for (const { key } of taken) pairs.delete(key);
      return taken;
    };
    const batch: Batch = {
      params: takePairs(this.#params, BATCH.params),
      tags: takePairs(this.#tags, BATCH.tags),
      metrics: [],
    };
    // Short series go first, so that a slow server gets the scores before the thousands of training steps.
    for (const [key, points] of [...this.#series].sort(([, a], [, b]) => a.length - b.length)) {
      batch.metrics.push(...points.splice(0, fitting(points, BATCH.entries).length));
      if (points.length === 0) this.#series.delete(key);
    }
    this.#points -= batch.metrics.length;
    return batch;
  }

  /** Halves the long series, keeping points at evenly spaced steps and the newest. */
  #thin(): void {
    const longerThan = this.#points / this.#series.size / 2;
    for (const [key, points] of this.#series) {
      if (points.length <= longerThan) continue;
      const [first, last] = [points[0].step, points[points.length - 1].step];
      const interval = (point: Point) => Math.floor(((point.step - first) * points.length) / (2 * (last - first + 1)));
      const kept = points.filter(
        (point, i) => i === 0 || i === points.length - 1 || interval(point) !== interval(points[i - 1]),
      );
      this.#series.set(key, kept);
      this.#points -= points.length - kept.length;
    }
    // Very many short series cannot be thinned, and trying at every point would slow the run.
    this.#pointLimit = Math.max(MAX_POINTS, 1.25 * this.#points);
    this.warn(
      'MLflow is not keeping up with the metrics, so it gets only a sample of the steps. ' +
        'To choose the steps yourself, set every_steps in a sink spec.',
    );
  }
}
