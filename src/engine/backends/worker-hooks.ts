// Plugins' code inside a step. A hook that fails never throws here, since the other ranks may be waiting for this one:
// the step runs on with harmless values, and then all ranks abandon it before any weight changes.

import { inspect } from 'node:util';
import { explanationOf } from '../core/errors.js';
import { allFinite } from '../core/math.js';
import { draw, Purpose, streamKey, uniform } from '../core/random.js';
import type { Shape } from '../core/shape.js';
import { targetsProblem } from '../recipe/loss.js';
import { hookChunks, type Range } from './chunks.js';

/** At most 16 consecutive samples of a batch. Chunks depend on the batch size alone. */
export interface Chunk extends Readonly<Shape> {
  /** [samples, height, width, channels], augmented and normalized. */
  readonly pixels: Float32Array;
  /** [samples, classes] probabilities, smoothed. */
  readonly targets: Float32Array;
  /** Each sample's row in the training split. */
  readonly rows: Int32Array;
  readonly step: number;
  readonly epoch: number;
  /** In [0, 1). The sequence depends only on the run's seed, the step and the chunk. */
  random(): number;
}

export interface LossSample {
  readonly logits: Float32Array;
  readonly targets: Float32Array;
  /** Starts as zeros. */
  readonly gradient: Float32Array;
  readonly row: number;
}

/** What a plugin's worker module returns. The hooks are synchronous, and their results must depend only on their argument. */
export interface WorkerHooks {
  /** Edits `pixels` and `targets` in place. */
  transformBatch?(chunk: Chunk): void;
  /** Returns one sample's loss, and writes that loss's gradient with respect to the logits. */
  loss?(sample: LossSample): number;
}

export interface PluginHooks {
  plugin: string;
  hooks: WorkerHooks;
}

interface StepTime {
  step?: number;
  epoch: number;
}

const MAX_FLAT_LOSSES = 16;

export class HookRunner {
  /** The message of the first failure. No hook is called after it. */
  failure?: string;
  readonly #transformers: PluginHooks[];
  readonly #scorer?: PluginHooks;
  /** The distinct losses so far, until a gradient has been written. */
  #flatLosses? = new Set<number>();

  constructor(
    all: readonly PluginHooks[],
    private readonly seed: number,
    private readonly image: Shape,
  ) {
    this.#transformers = all.filter(({ hooks }) => hooks.transformBatch);
    this.#scorer = all.find(({ hooks }) => hooks.loss);
  }

  get transforms(): boolean {
    return this.#transformers.length > 0;
  }

  get hasLoss(): boolean {
    return this.#scorer !== undefined;
  }

  /** Edits the `inputs` and targets of a part that consists of whole chunks. */
  transform(
    batch: StepTime & Range,
    part: Range & { rows: Int32Array; targets?: Float32Array },
    inputs: Float32Array,
  ): void {
    for (const { first, size } of hookChunks(batch.size, part)) {
      const [from, to] = [first - part.first, first - part.first + size];
      const of = (values: Float32Array) =>
        values.subarray((from * values.length) / part.size, (to * values.length) / part.size);
      const data = { pixels: of(inputs), targets: of(part.targets as Float32Array), rows: part.rows.slice(from, to) };
      this.transformChunk(batch, first, data);
    }
  }

  /** `first` is the chunk's position in its batch. */
  transformChunk({ step = 0, epoch }: StepTime, first: number, data: Pick<Chunk, 'pixels' | 'targets' | 'rows'>): void {
    const { pixels, targets, rows } = data;
    for (const [index, { plugin, hooks }] of this.#transformers.entries()) {
      const key = draw(draw(streamKey(this.seed, Purpose.hooks, step), first), index);
      let draws = 0;
      const isDone = this.#attempt(plugin, `transformBatch, at step ${step}`, () => {
        const chunk = { ...data, ...this.image, step, epoch, random: () => uniform(key, draws++) };
        const result: unknown = hooks.transformBatch?.(chunk);
        refusePromise(result);
        const arrays = [chunk.pixels, chunk.targets, result, Object(result).pixels, Object(result).targets];
        const isCopy = (array: unknown): boolean =>
          Array.isArray(array) ||
          (ArrayBuffer.isView(array) && ![pixels.buffer, targets.buffer].includes(array.buffer));
        if (arrays.some(isCopy))
          throw new Error(
            'it made a new array, which would be ignored. Edit pixels and targets in place, as with set().',
          );
        if (!allFinite(pixels)) throw new Error('it left a pixel that is not finite. Write only finite numbers.');
        const problem = targetsProblem(targets, targets.length / rows.length, rows);
        if (problem) throw new Error(problem);
      });
      if (isDone) continue;
      pixels.fill(0);
      targets.fill(0);
    }
  }

  /** Undefined if no plugin has a loss. */
  loss(
    { step = 0 }: StepTime,
    row: number,
    logits: Float32Array,
    targets: ArrayLike<number>,
    gradient: Float32Array | Float64Array,
  ): number | undefined {
    if (!this.#scorer) return undefined;
    gradient.fill(0);
    // Training has diverged, which is not the hook's fault.
    if (!allFinite(logits)) return Number.NaN;
    const { plugin, hooks } = this.#scorer;
    const own = new Float32Array(logits.length);
    let result = 0;
    this.#attempt(plugin, `loss, at step ${step}`, () => {
      const loss = hooks.loss?.(
        Object.freeze({ logits: logits.slice(), targets: new Float32Array(targets), gradient: own, row }),
      );
      refusePromise(loss);
      const remedy = 'Return a finite loss, and avoid log(0), division by 0 and exp of a large logit.';
      if (!Number.isFinite(loss)) throw new Error(`it returned ${inspect(loss)} for row ${row}. ${remedy}`);
      if (!allFinite(own)) throw new Error(`its gradient for row ${row} is not finite. ${remedy}`);
      this.#checkWritesGradient(loss as number, own);
      gradient.set(own);
      result = loss as number;
    });
    return result;
  }

  /** One sample's gradient may well be zero, but not that of all the first samples while their losses differ. */
  #checkWritesGradient(loss: number, gradient: Float32Array): void {
    if (gradient.some((value) => value !== 0)) this.#flatLosses = undefined;
    if (this.#flatLosses?.add(loss).size === MAX_FLAT_LOSSES)
      throw new Error('its gradient is always zero, so nothing would be learnt. Write it into the gradient array.');
  }

  #attempt(plugin: string, where: string, call: () => void): boolean {
    if (this.failure !== undefined) return false;
    try {
      call();
      return true;
    } catch (error) {
      this.failure = `Plugin "${plugin}" failed in ${where}: ${explanationOf(error)}`;
      return false;
    }
  }
}

function refusePromise(result: unknown): void {
  if (!(result instanceof Promise)) return;
  result.catch(() => undefined);
  throw new Error("it returned a promise. Make it synchronous, and await in the module's factory instead.");
}
