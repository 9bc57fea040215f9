import { inputSection, type Profiler, Section } from '../../core/profiler.js';
import { sizeOf } from '../../core/shape.js';
import type { MemoryUse } from '../../core/values.js';
import { applyMask, usesBatchStatistics, weightCount } from '../../graph/weights.js';
import { ImagePreparer } from '../../recipe/augmentation.js';
import { type BatchStats, EMPTY_STATS } from '../../recipe/loss.js';
import { clipped, moveStatistics, OPTIMIZERS, type Scalars } from '../../recipe/optimizers.js';
import { augmentationIn } from '../../recipe/recipe.js';
import type { Batch, InferenceJob, Job, Predictor, RankContext, Replica } from '../backend.js';
import { shareLimit, unavailable } from '../backend.js';
import { hostLoss, transformedShare } from '../batch-part.js';
import type { Transport } from '../reduction.js';
import { Network } from './network.js';
import { Noise } from './noise.js';
import { tf } from './runtime.js';

/** Bounds the memory that inference takes, however many images it is given. */
const INFERENCE_BATCH = 256;
/** The statistics of fewer samples are too noisy to normalize by. */
const MIN_NORMALIZED_SAMPLES = 8;

export async function createPredictor(job: InferenceJob): Promise<Predictor> {
  return new TensorFlowPredictor(job, await Network.build(job.model, job.dataset));
}

export async function createReplica(job: Job, { rank, workers, profiler }: RankContext): Promise<Replica> {
  const size = shareLimit(job, 1);
  if (workers > 1 && usesBatchStatistics(job.model.tensors) && size < workers * MIN_NORMALIZED_SAMPLES) {
    throw unavailable(
      `its batch normalization uses each worker's own samples, and needs at least ${MIN_NORMALIZED_SAMPLES} of them, ` +
        `but ${workers} workers would share a batch of ${size}. Lower \`numWorkers\`, raise \`batchSize\`, or use another backend.`,
    );
  }
  const replica = new TensorFlowReplica(job, await Network.build(job.model, job.dataset), profiler);
  // Every operation runs once, at a step's size, so that TensorFlow picks its kernels. That changes no state.
  replica.gradients({ epoch: 0, order: new Int32Array(size), first: 0, size, weight: size, rank, workers });
  replica.logits(new Uint8Array(sizeOf(job.dataset)));
  return replica;
}

class TensorFlowPredictor implements Predictor {
  /** What the host holds beside TensorFlow's tensors. */
  protected readonly vectors: Record<string, Float32Array> = {};
  protected readonly preparer: ImagePreparer;

  constructor(
    protected readonly job: InferenceJob,
    protected readonly network: Network,
  ) {
    this.preparer = new ImagePreparer(job.dataset);
  }

  logits(pixels: Uint8Array): Float32Array {
    const images = pixels.length / sizeOf(this.job.dataset);
    const classes = this.job.dataset.classes.length;
    const logits = new Float32Array(images * classes);
    for (let first = 0; first < images; first += INFERENCE_BATCH) {
      const rows = Array.from({ length: Math.min(INFERENCE_BATCH, images - first) }, (_, slot) => first + slot);
      logits.set(this.network.logits(this.preparer.prepare(pixels, rows)), first * classes);
    }
    return logits;
  }

  /**
   * The binding counts only live tensors. Its allocator never shrinks, so their peak is reported as reserved memory.
   */
  memory(): MemoryUse {
    const host = Object.values(this.vectors).reduce((sum, vector) => sum + vector.byteLength, 0);
    const tensors = tf.memory().numBytes;
    return { reservedBytes: host + Math.max(tensors, this.network.peakBytes), inUseBytes: host + tensors };
  }

  /** Between steps only the weights are held, and the binding has no call that shrinks its allocator. */
  releaseMemory(): void {}

  dispose(): void {
    this.network.dispose();
  }
}

/** The binding has no AdamW, so the host updates the weights, and TensorFlow gets a copy after each step. */
class TensorFlowReplica extends TensorFlowPredictor implements Replica {
  #mask?: Uint8Array;

  constructor(
    protected override readonly job: Job,
    network: Network,
    private readonly profiler?: Profiler,
  ) {
    super(job, network);
    const { weights, tensors } = job.model;
    Object.assign(this.vectors, { weights: weights.slice(), gradient: new Float32Array(weights.length) });
    for (const name of OPTIMIZERS[job.recipe.optimizer].vectors) {
      this.vectors[name] = new Float32Array(weightCount(tensors, 'trained'));
    }
  }

  gradients(batch: Batch): BatchStats {
    const { epoch, order, keys = order, size: batchSize, weight } = batch;
    const { dataset, recipe } = this.job;
    const { profiler } = this;
    profiler?.enter(inputSection(recipe.augmentation !== undefined));
    const { part, inputs } = transformedShare(this.job, batch, ({ rows, keys }) => {
      const prepared = this.preparer.prepare(dataset.splits.train.pixels, rows, augmentationIn(recipe, epoch), keys);
      if (batch.hooks?.transforms) profiler?.enter(Section.hooks);
      return prepared;
    });
    const { size } = part;
    let stats = EMPTY_STATS;
    this.vectors.gradient.fill(0);
    if (size === 0) return stats;

    // TensorFlow runs the whole forward pass at once, and has finished it when the logits arrive here.
    const gradientOf = (logits: Float32Array) => {
      profiler?.enter(Section.loss);
      const { gradient, weighted: _weighted, ...scores } = hostLoss(this.job, batch, part, logits);
      stats = scores;
      profiler?.enter('all layers backward');
      return gradient;
    };
    const noise = new Noise(recipe.seed, epoch, part.keys, keys[batch.first]);
    const share = { inputs, noise, fraction: size / batchSize, gradientOf };
    profiler?.enter('all layers forward');
    const penalty = this.network.differentiate(share, this.vectors.gradient);
    // The caller divides the summed losses by `weight`, so the penalty is scaled by this share's part of that weight.
    const penaltySum = Number.isFinite(weight) ? penalty * size * (weight / batchSize) : 0;
    return { ...stats, lossSum: stats.lossSum + penaltySum };
  }

  allReduceGradient(transport: Transport): void {
    const { gradient } = this.vectors;
    transport.allReduce({ slots: transport.workers, own: new Map([[transport.rank, gradient]]) }, gradient);
  }

  update(scalars: Scalars): void {
    const { weights, gradient } = this.vectors;
    const { model, recipe } = this.job;
    const applied = clipped(gradient, weightCount(model.tensors, 'trained'), recipe.clipNorm);
    OPTIMIZERS[recipe.optimizer].apply({ ...this.vectors, gradient: applied }, scalars);
    moveStatistics(model.tensors, weights, gradient);
    if (this.#mask) applyMask(weights, this.#mask);
    this.network.setWeights(weights, ['trained', 'statistic']);
    this.network.constrain(weights);
  }

  setMask(mask: Uint8Array | undefined): void {
    this.#mask = mask;
  }

  read(vector: string): Float32Array {
    return this.vectors[vector].slice();
  }

  write(vector: string, values: Float32Array): void {
    this.vectors[vector].set(values);
    if (vector === 'weights') this.network.setWeights(values, ['trained', 'statistic', 'frozen']);
  }
}
