import { allRows, shareOf } from '../../core/math.js';
import { inputSection, type Profiler, Section } from '../../core/profiler.js';
import { draw, streamKey } from '../../core/random.js';
import type { MemoryUse } from '../../core/values.js';
import { usesBatchStatistics, weightCount } from '../../graph/weights.js';
import { argmax, type BatchStats, EMPTY_STATS } from '../../recipe/loss.js';
import { OPTIMIZERS, type Scalars } from '../../recipe/optimizers.js';
import { augmentationIn } from '../../recipe/recipe.js';
import type {
  Batch,
  ChunkTask,
  InferenceJob,
  Job,
  Peers,
  Predictor,
  RankContext,
  Replica,
  SharedParameters,
} from '../backend.js';
import { requireGraph, shareLimit } from '../backend.js';
import type { Transport } from '../reduction.js';
import type { BufferView } from './buffer-view.js';
import { FLOAT } from './buffer-view.js';
import { chunkCount, PASS_SAMPLES } from './chunks.js';
import { Feed } from './feed.js';
import { GradientSum, heapArithmetic } from './gradient-sum.js';
import { Heap } from './heap.js';
import { Network } from './network.js';
import type { Pass } from './ops/context.js';
import { CpuOptimizer } from './optimizer.js';
import type { CpuSettings } from './placement.js';
import { CpuPredictor } from './predictor.js';
import type { SharedVectors } from './shared-memory.js';
import { sharedVectors } from './shared-memory.js';

/** Losses are rounded to multiples of 1 / this, which doubles add exactly, however the samples are grouped. */
const LOSS_GRID = 2 ** 32;

export function createPredictor(job: InferenceJob, { settings }: RankContext<CpuSettings>): Predictor {
  return new CpuPredictor(job, settings.code);
}

export function createReplica(job: Job, rankContext: RankContext<CpuSettings>): Replica {
  return new CpuReplica(job, rankContext);
}

class CpuReplica extends CpuPredictor implements Replica {
  readonly shared?: SharedParameters;
  readonly #profiler?: Profiler;
  readonly #network: Network;
  readonly #feed: Feed;
  /** Absent with shared parameters. */
  readonly #sum?: GradientSum;
  readonly #optimizer: CpuOptimizer;
  /** `weights`, `gradient` and the optimizer's vectors. */
  readonly #vectors: Record<string, BufferView>;
  /** The first rank reports the shared memory as its own. */
  readonly #sharedBytes: number;
  readonly #classWeights?: BufferView;
  /** Of one pass: integers, and doubles. */
  readonly #labels: BufferView;
  readonly #losses: BufferView;

  constructor(
    protected override readonly job: Job,
    { rank, workers, settings: { code }, sharedMemory, profiler }: RankContext<CpuSettings>,
  ) {
    super(job, code);
    const { tensors, weights } = job.model;
    const heap = new Heap(code);
    const capacity = usesBatchStatistics(tensors) ? shareLimit(job, workers) : PASS_SAMPLES;
    const { optimizer, classWeights } = job.recipe;
    const shared = sharedMemory && sharedVectors(sharedMemory, heap, tensors, optimizer);
    const network = new Network(heap, requireGraph(job.model, 'wasm'), capacity, true, shared?.vectors.weights);
    this.#profiler = profiler;
    this.#network = network;
    this.#feed = new Feed(network, job.dataset);
    this.#labels = heap.allocate(capacity);
    this.#losses = heap.allocate(2 * capacity);
    this.#sharedBytes =
      rank === 0 ? Object.values(sharedMemory ?? {}).reduce((sum, part) => sum + part.byteLength, 0) : 0;
    if (shared) {
      this.#vectors = shared.vectors;
      this.shared = this.#sharedParameters(shared);
    } else {
      this.#sum = new GradientSum(heap, weights.length);
      this.#vectors = { weights: network.weights, gradient: this.#sum.total };
      for (const name of OPTIMIZERS[optimizer].vectors)
        this.#vectors[name] = heap.allocate(weightCount(tensors, 'trained'));
    }
    this.#optimizer = new CpuOptimizer(job, heap, this.#vectors);
    this.#classWeights = classWeights && heap.allocate(2 * classWeights.length);
    this.#classWeights?.view(Float64Array).set(classWeights ?? []);
    this.write('weights', weights);
    if (typeof code !== 'string') this.#warmUp();
  }

  gradients(batch: Batch, peers?: Peers): BatchStats {
    const count = this.#chunkCount(batch);
    const { first, size } = shareOf(count, batch.rank, batch.workers);
    const chunks = peers?.claimChunks?.(count) ?? allRows(size).map((index) => first + index);
    return this.#runChunks(batch, (this.#sum as GradientSum).tasksFor(chunks, count));
  }

  allReduceGradient(transport: Transport): void {
    this.#sum?.allReduce(transport);
  }

  update(scalars: Scalars): void {
    this.#optimizer.update(scalars, 0, this.job.model.weights.length);
  }

  read(vector: string): Float32Array {
    return this.#vectors[vector].floats().slice();
  }

  write(vector: string, values: Float32Array): void {
    this.#vectors[vector].floats().set(values);
  }

  override memory(): MemoryUse {
    const [inference, training] = [super.memory(), this.#network.heap.memory];
    return {
      reservedBytes: inference.reservedBytes + training.reservedBytes + this.#sharedBytes,
      inUseBytes: inference.inUseBytes + training.inUseBytes + this.#sharedBytes,
    };
  }

  protected override weights(): Float32Array {
    return this.#network.weights.floats();
  }

  #sharedParameters({ vectors, buffers }: SharedVectors): SharedParameters {
    const { model, recipe } = this.job;
    return {
      length: model.weights.length,
      trainedCount: weightCount(model.tensors, 'trained'),
      finalFrom: this.#network.finalFrom,
      needsWholeGradient: recipe.clipNorm !== undefined,
      buffers,
      gradient: vectors.gradient,
      arithmetic: heapArithmetic(this.#network.heap),
      chunkCount: (batch) => this.#chunkCount(batch),
      runChunks: (batch, tasks) => this.#runChunks(batch, tasks),
      updateRange: (scalars, first, end) => {
        this.#profiler?.enter(Section.update);
        this.#optimizer.update(scalars, first, end);
      },
    };
  }

  #chunkCount(batch: Batch): number {
    return chunkCount(batch.size, this.job.model.tensors, batch.workers);
  }

  #runChunks(batch: Batch, tasks: Iterable<ChunkTask>): BatchStats {
    const count = this.#chunkCount(batch);
    const { capacity, heap } = this.#network;
    const stats = { ...EMPTY_STATS };
    this.#network.weightsChanged();
    this.#profiler?.enter(Section.gradientSum);
    for (const task of tasks) {
      const sums = task.sums as BufferView;
      const { first, size } = shareOf(batch.size, task.chunk, count);
      const rows = batch.order.subarray(batch.first + first, batch.first + first + size);
      heap.kernels.clear({ count: sums.bytes / FLOAT, values: sums });
      for (let done = 0; done < size; done += capacity) {
        const pass = this.#forward(batch, rows.subarray(done, done + capacity), sums, stats);
        this.#network.backward(pass, done + capacity >= size ? task.onFinalFrom : undefined);
      }
      this.#profiler?.enter(Section.gradientSum);
      task.onFinalFrom(0);
    }
    return stats;
  }

  /** V8 optimizes WebAssembly only once it has run for a while. A pass changes nothing that a step does not clear. */
  #warmUp(): void {
    const size = Math.min(PASS_SAMPLES, this.#network.capacity);
    const batch = { epoch: 0, size, weight: size };
    this.#network.backward(this.#forward(batch, new Int32Array(size), this.#vectors.gradient, { ...EMPTY_STATS }));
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
      logits: program.logits,
      labels: this.#labels,
      losses: this.#losses,
      gradient: program.logitsGradient as BufferView,
    });
    const logits = program.logits.floats();
    const losses = this.#losses.view(Float64Array);
    for (let slot = 0; slot < samples; slot++) {
      stats.lossSum += Math.round(losses[slot] * LOSS_GRID) / LOSS_GRID;
      stats.correct += Number(argmax(logits, slot * classes, classes) === answers[slot]);
    }
    stats.samples += samples;
    return pass;
  }
}
