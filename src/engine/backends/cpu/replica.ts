import { shareOf } from '../../core/math.js';
import { inputSection, type Profiler, Section } from '../../core/profiler.js';
import { draw, streamKey } from '../../core/random.js';
import type { MemoryUse } from '../../core/values.js';
import { usesBatchStatistics, weightCount } from '../../model/plan.js';
import { argmax, type BatchStats, EMPTY_STATS } from '../../recipe/loss.js';
import { moveStatistics, OPTIMIZERS, type Scalars } from '../../recipe/optimizers.js';
import { augmentationIn } from '../../recipe/recipe.js';
import type { Batch, InferenceJob, Job, Predictor, RankContext, Replica } from '../backend.js';
import { requirePlan, shareLimit } from '../backend.js';
import type { Collective } from '../collective.js';
import type { BufferView } from './buffer-view.js';
import { chunkCount, PASS_SAMPLES } from './chunks.js';
import { clipper } from './clipping.js';
import { commonModel } from './common-model.js';
import { CommonSum } from './common-sum.js';
import { Feed } from './feed.js';
import { type GradientSum, OwnSum } from './gradient-sum.js';
import { Heap } from './heap.js';
import type { Kernels } from './kernels.generated.js';
import type { Pass } from './layers/operation.js';
import { Network } from './network.js';
import type { CpuSettings } from './placement.js';
import { CpuPredictor } from './predictor.js';

/** Losses are rounded to multiples of 1 / this, which doubles add exactly, however the samples are grouped. */
const LOSS_GRID = 2 ** 32;

export function createPredictor(job: InferenceJob, { settings }: RankContext<CpuSettings>): Predictor {
  return new CpuPredictor(job, settings.code);
}

export function createReplica(job: Job, rankContext: RankContext<CpuSettings>): Replica {
  return new CpuReplica(job, rankContext);
}

class CpuReplica extends CpuPredictor implements Replica {
  readonly #profiler?: Profiler;
  readonly #network: Network;
  readonly #feed: Feed;
  readonly #sum: GradientSum;
  /** `weights`, `gradient` and the optimizer's vectors. */
  readonly #vectors: Record<string, BufferView>;
  readonly #trainedCount: number;
  /** The first rank reports the common memory as its own. */
  readonly #commonBytes: number;
  /** Refilled for each stretch, since making it anew can take as long as the kernel. */
  readonly #ruleArguments: Record<string, number | BufferView> = {};
  readonly #clippedGradient: () => BufferView;
  readonly #classWeights?: BufferView;
  /** Of one pass: integers, and doubles. */
  readonly #labels: BufferView;
  readonly #losses: BufferView;

  constructor(
    protected override readonly job: Job,
    { rank, workers, settings: { code }, common, profiler }: RankContext<CpuSettings>,
  ) {
    super(job, code);
    const { tensors, weights } = job.model;
    const heap = new Heap(code);
    const capacity = usesBatchStatistics(tensors) ? shareLimit(job, workers) : PASS_SAMPLES;
    const { optimizer, clipNorm, classWeights } = job.recipe;
    const trainedCount = weightCount(tensors, 'trained');
    const model = common && commonModel(common, heap, tensors, optimizer);
    const network = new Network(heap, requirePlan(job.model, 'wasm'), capacity, true, model?.vectors.weights);
    this.#profiler = profiler;
    this.#network = network;
    this.#feed = new Feed(network, job.dataset);
    this.#sum = model
      ? new CommonSum(model, { network, trainedCount, workers, profiler, isUpdatedWhole: clipNorm !== undefined })
      : new OwnSum(heap, weights.length);
    this.#labels = heap.allocate(capacity);
    this.#losses = heap.allocate(2 * capacity);
    this.#trainedCount = trainedCount;
    this.#commonBytes = rank === 0 ? Object.values(common ?? {}).reduce((sum, part) => sum + part.byteLength, 0) : 0;
    this.#vectors = model?.vectors ?? { weights: network.weights, gradient: this.#sum.total };
    for (const name of OPTIMIZERS[optimizer].vectors) this.#vectors[name] ??= heap.allocate(trainedCount);
    this.#clippedGradient = clipper(heap, this.#sum.total, this.#trainedCount, clipNorm);
    this.#classWeights = classWeights && heap.allocate(2 * classWeights.length);
    this.#classWeights?.view(Float64Array).set(classWeights ?? []);
    this.write('weights', weights);
    if (typeof code !== 'string') this.#warmUp();
  }

  gradients(batch: Batch): BatchStats {
    const chunks = chunkCount(batch.size, this.job.model.tensors, batch.workers);
    const { capacity } = this.#network;
    const stats = { ...EMPTY_STATS };
    this.#profiler?.enter(Section.gradientSum);
    this.#sum.over(chunks, batch, (chunk, sums, onDoneFrom) => {
      const { first, size } = shareOf(batch.size, chunk, chunks);
      const rows = batch.order.subarray(batch.first + first, batch.first + first + size);
      for (let done = 0; done < size; done += capacity) {
        const pass = this.#forward(batch, rows.subarray(done, done + capacity), sums, stats);
        this.#network.backward(pass, done + capacity >= size ? onDoneFrom : undefined);
      }
      this.#profiler?.enter(Section.gradientSum);
    });
    return stats;
  }

  reduce(collective: Collective): void {
    this.#sum.reduce(collective);
  }

  update(scalars: Scalars): void {
    const { model, recipe } = this.job;
    // `place` has made sure that this kernel takes just these.
    const rule = this.#network.heap.kernels[recipe.optimizer as keyof Kernels] as (args: object) => void;
    const args: Record<string, number | BufferView> = Object.assign(this.#ruleArguments, scalars);
    this.#sum.apply((first, end) => {
      this.#profiler?.enter(Section.update);
      if (end > this.#trainedCount) moveStatistics(model.tensors, this.weights(), this.#sum.total.floats());
      const count = Math.min(end, this.#trainedCount) - first;
      for (const name in this.#vectors) args[name] = this.#vectors[name].part(first, count);
      args.gradient = this.#clippedGradient().part(first, count);
      args.count = count;
      rule(args);
    });
    this.#network.weightsChanged();
  }

  read(vector: string): Float32Array {
    return this.#vectors[vector].floats().slice();
  }

  write(vector: string, values: Float32Array): void {
    this.#vectors[vector].floats().set(values);
    this.#network.weightsChanged();
  }

  override memory(): MemoryUse {
    const [inference, training] = [super.memory(), this.#network.heap.memory];
    return {
      reservedBytes: inference.reservedBytes + training.reservedBytes + this.#commonBytes,
      inUseBytes: inference.inUseBytes + training.inUseBytes + this.#commonBytes,
    };
  }

  protected override weights(): Float32Array {
    return this.#network.weights.floats();
  }

  /** V8 optimizes WebAssembly only once it has run for a while. A pass changes nothing that a step does not clear. */
  #warmUp(): void {
    const size = Math.min(PASS_SAMPLES, this.#network.capacity);
    const batch = { epoch: 0, size, weight: size };
    this.#network.backward(this.#forward(batch, new Int32Array(size), this.#sum.total, { ...EMPTY_STATS }));
  }

  /** Takes the training samples `rows` as far as the loss's gradient, and adds them to `stats`. */
  #forward(
    { epoch, size, weight }: Pick<Batch, 'epoch' | 'size' | 'weight'>,
    rows: Int32Array,
    sums: BufferView,
    stats: BatchStats,
  ): Pass {
    const { dataset, recipe } = this.job;
    const { pixels, labels } = dataset.splits.train;
    const { heap, program } = this.#network;
    const classes = dataset.classes.length;
    const samples = rows.length;
    const keyOf = (purpose: number, slot: number) => draw(streamKey(recipe.seed, purpose, epoch), rows[slot]);
    const profiler = this.#profiler;
    const pass = { samples, profiler, training: { keyOf, share: samples / size, sums } };
    profiler?.enter(inputSection(recipe.augmentation !== undefined));
    this.#feed.load(pixels, rows, augmentationIn(recipe, epoch));
    this.#network.forward(pass);

    profiler?.enter(Section.loss);
    const answers = rows.map((row) => labels[row]);
    this.#labels.view(Int32Array).set(answers);
    heap.kernels.crossEntropy({
      samples,
      classes,
      smoothing: recipe.labelSmoothing,
      weight: 1 / weight,
      classWeights: this.#classWeights,
      logits: program.logits.values,
      labels: this.#labels,
      losses: this.#losses,
      gradient: program.logits.gradient as BufferView,
    });
    const logits = program.logits.values.floats();
    const losses = this.#losses.view(Float64Array);
    for (let slot = 0; slot < samples; slot++) {
      stats.lossSum += Math.round(losses[slot] * LOSS_GRID) / LOSS_GRID;
      stats.correct += Number(argmax(logits, slot * classes, classes) === answers[slot]);
    }
    stats.samples += samples;
    return pass;
  }
}
