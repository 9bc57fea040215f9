import { shareOf } from '../../core/arithmetic.js';
import { draw, streamKey } from '../../core/random.js';
import type { MemoryUse } from '../../core/values.js';
import { usesBatchStatistics, weightCount } from '../../model/plan.js';
import { EMPTY_TALLY, likeliestClass, type Tally } from '../../recipe/loss.js';
import { moveStatistics, OPTIMIZERS, type Scalars } from '../../recipe/optimizers.js';
import { augmentationStream } from '../../recipe/recipe.js';
import type { Batch, InferenceJob, Job, Predictor, Replica, Seat } from '../backend.js';
import { requirePlan, shareLimit } from '../backend.js';
import type { Collective } from '../collective.js';
import type { WasmSettings } from './backend.js';
import { chunkCount, PASS_SAMPLES } from './chunks.js';
import { type GradientLayout, gradientLayout, unpackGradient } from './gradient-layout.js';
import { GradientSum } from './gradient-sum.js';
import { Heap } from './heap.js';
import { FLOAT, type Kernels } from './kernels.generated.js';
import { Network } from './network.js';
import { CpuPredictor } from './predictor.js';

/** Losses are rounded to multiples of 1 / this, which doubles add exactly, however the samples are grouped. */
const LOSS_GRID = 2 ** 32;

export function createPredictor(job: InferenceJob, { settings }: Seat<WasmSettings>): Predictor {
  return new CpuPredictor(job, settings.module);
}

export function createReplica(job: Job, seat: Seat<WasmSettings>): Replica {
  return new CpuReplica(job, seat);
}

class CpuReplica extends CpuPredictor implements Replica {
  readonly #heap: Heap;
  readonly #layout: GradientLayout;
  readonly #network: Network;
  readonly #sum: GradientSum;
  /** The addresses of `weights`, `gradient` and the optimizer's vectors. */
  readonly #vectors: Record<string, number>;
  readonly #trainedCount: number;

  constructor(
    protected override readonly job: Job,
    { workers, settings }: Seat<WasmSettings>,
  ) {
    super(job, settings.module);
    const { tensors, weights } = job.model;
    const heap = new Heap(settings.module);
    const capacity = usesBatchStatistics(tensors) ? shareLimit(job, workers) : PASS_SAMPLES;
    this.#heap = heap;
    this.#layout = gradientLayout(tensors);
    this.#network = new Network(heap, requirePlan(job.model, 'wasm'), capacity, this.#layout);
    this.#sum = new GradientSum(heap, this.#network.sums, this.#layout.length);
    this.#trainedCount = weightCount(tensors, 'trained');
    this.#vectors = { weights: this.#network.weights, gradient: heap.allocate(weights.length) };
    for (const name of OPTIMIZERS[job.recipe.optimizer].vectors)
      this.#vectors[name] = heap.allocate(this.#trainedCount);
    this.write('weights', weights);
    this.#warmUp();
  }

  gradients(batch: Batch): Tally {
    const chunks = chunkCount(batch.size, this.job.model.tensors, batch.workers);
    const { capacity } = this.#network;
    const tally = { ...EMPTY_TALLY };
    this.#sum.over(chunks, batch, (chunk) => {
      const { first, size } = shareOf(batch.size, chunk, chunks);
      const rows = batch.order.subarray(batch.first + first, batch.first + first + size);
      for (let done = 0; done < size; done += capacity) this.#pass(batch, rows.subarray(done, done + capacity), tally);
    });
    return tally;
  }

  reduce(collective: Collective): void {
    this.#sum.reduce(collective);
  }

  update(scalars: Scalars): void {
    const { model, recipe } = this.job;
    moveStatistics(model.tensors, this.weights(), this.#view('gradient'));
    // `place` has made sure that this kernel takes just these.
    const rule = this.#heap.kernels[recipe.optimizer as keyof Kernels] as (args: Scalars) => void;
    rule({ ...this.#vectors, ...scalars, count: this.#trainedCount });
    this.#network.weightsChanged();
  }

  read(vector: string): Float32Array {
    return this.#view(vector).slice();
  }

  write(vector: string, values: Float32Array): void {
    this.#view(vector).set(values);
    this.#network.weightsChanged();
  }

  override memory(): MemoryUse {
    const { reservedBytes, inUseBytes } = super.memory();
    return { reservedBytes: reservedBytes + this.#heap.reservedBytes, inUseBytes: inUseBytes + this.#heap.inUseBytes };
  }

  protected override weights(): Float32Array {
    return this.#view('weights');
  }

  #view(vector: string): Float32Array {
    if (vector === 'gradient') unpackGradient(this.#heap, this.#layout, this.#sum.total, this.#vectors.gradient);
    const isWhole = vector === 'weights' || vector === 'gradient';
    return this.#heap.floats(this.#vectors[vector], isWhole ? this.job.model.weights.length : this.#trainedCount);
  }

  /** V8 optimizes a kernel only once it has run for a while. A pass changes nothing that a step does not clear. */
  #warmUp(): void {
    const size = Math.min(PASS_SAMPLES, this.#network.capacity, this.job.dataset.splits.train.labels.length);
    this.#pass({ epoch: 0, size }, new Int32Array(size), { ...EMPTY_TALLY });
  }

  /** Takes the training samples `rows` forward and backward, and adds them to `tally`. */
  #pass({ epoch, size: batchSize }: Pick<Batch, 'epoch' | 'size'>, rows: Int32Array, tally: Tally): void {
    const { dataset, recipe } = this.job;
    const { pixels, labels } = dataset.splits.train;
    const heap = this.#heap;
    const { input, logits } = this.#network.program;
    const classes = dataset.classes.length;
    const count = rows.length;
    const keyOf = (purpose: number, slot: number) => draw(streamKey(recipe.seed, purpose, epoch), rows[slot]);
    const inputs = heap.floats(input, count * dataset.height * dataset.width);
    this.preparer.prepare(pixels, rows, inputs, augmentationStream(recipe, epoch));

    const pass = { count, training: { keyOf, share: count / batchSize } };
    this.#network.run('forward', pass);
    const scores = heap.floats(logits.values, count * classes);
    for (let slot = 0; slot < count; slot++) {
      const label = labels[rows[slot]];
      const row = slot * classes;
      const loss = heap.kernels.crossEntropy({
        logits: logits.values + row * FLOAT,
        classes,
        label,
        smoothing: recipe.labelSmoothing,
        weight: 1 / batchSize,
        gradient: (logits.gradient as number) + row * FLOAT,
      });
      tally.lossSum += Math.round(loss * LOSS_GRID) / LOSS_GRID;
      tally.correct += Number(likeliestClass(scores, row, classes) === label);
    }
    tally.samples += count;
    this.#network.run('backward', pass);
  }
}
