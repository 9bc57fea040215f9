import { shareOf } from '../../core/math.js';
import { inputSection, type Profiler, Section } from '../../core/profiler.js';
import { draw, streamKey } from '../../core/random.js';
import { sizeOf } from '../../core/shape.js';
import type { MemoryUse } from '../../core/values.js';
import { usesBatchStatistics, weightCount } from '../../graph/weights.js';
import { type BatchStats, EMPTY_STATS } from '../../recipe/loss.js';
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
import { ownShare, requireGraph, shareLimit } from '../backend.js';
import { partOf } from '../batch-part.js';
import { chunkCount, MAX_CHUNKS, PASS_SAMPLES } from '../chunks.js';
import { sumOverRanks, type Transport } from '../reduction.js';
import type { BufferView } from './buffer-view.js';
import { FLOAT } from './buffer-view.js';
import { Feed } from './feed.js';
import { GradientSum, heapArithmetic } from './gradient-sum.js';
import { Heap } from './heap.js';
import { Loss, onGrid } from './loss.js';
import { type CpuProgram, Network, type Running, runAlone } from './network.js';
import { CpuOptimizer } from './optimizer.js';
import type { CpuSettings } from './placement.js';
import { CpuPredictor } from './predictor.js';
import { Regularization } from './regularization.js';
import type { SharedVectors } from './shared-memory.js';
import { sharedVectors } from './shared-memory.js';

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
  /** Whether all chunks advance together, from one sum over the batch to the next. None can then be stolen. */
  readonly #inLockstep: boolean;
  /** Absent with shared parameters. */
  readonly #sum?: GradientSum;
  readonly #optimizer: CpuOptimizer;
  readonly #regularization: Regularization;
  /** `weights`, `gradient` and the optimizer's vectors. */
  readonly #vectors: Record<string, BufferView>;
  /** The first rank reports the shared memory as its own. */
  readonly #sharedBytes: number;
  readonly #loss: Loss;

  constructor(
    protected override readonly job: Job,
    { rank, workers, settings: { code }, sharedMemory, profiler }: RankContext<CpuSettings>,
  ) {
    super(job, code);
    const { tensors, weights } = job.model;
    const heap = new Heap(code);
    const batchSize = shareLimit(job, 1);
    this.#inLockstep = usesBatchStatistics(tensors);
    // With batch statistics, a chunk must fit in one pass, since all its activations must be kept until each sum is
    // known.
    const capacity = this.#inLockstep
      ? Math.max(Math.min(batchSize, PASS_SAMPLES), Math.ceil(batchSize / MAX_CHUNKS))
      : PASS_SAMPLES;
    const { optimizer } = job.recipe;
    const shared = sharedMemory && sharedVectors(sharedMemory, heap, tensors, optimizer);
    const network = new Network(heap, requireGraph(job.model, 'wasm'), capacity, true, shared?.vectors.weights);
    this.#profiler = profiler;
    this.#network = network;
    for (let index = 1; this.#inLockstep && index < chunkCount(batchSize) / workers; index++) network.program(index);
    this.#regularization = new Regularization(heap, tensors, network.weights);
    this.#feed = new Feed(network, job.dataset);
    this.#loss = new Loss(job, heap, capacity);
    this.#sharedBytes =
      rank === 0 ? Object.values(sharedMemory ?? {}).reduce((sum, part) => sum + part.byteLength, 0) : 0;
    if (shared) {
      this.#vectors = shared.vectors;
      this.shared = this.#sharedParameters(shared);
    } else {
      this.#sum = new GradientSum(heap, weights.length, this.#inLockstep);
      this.#vectors = { weights: network.weights, gradient: this.#sum.total };
      for (const name of OPTIMIZERS[optimizer].vectors)
        this.#vectors[name] = heap.allocate(weightCount(tensors, 'trained'));
    }
    this.#optimizer = new CpuOptimizer(job, heap, this.#vectors);
    this.write('weights', weights);
    if (typeof code !== 'string') this.#warmUp();
  }

  gradients(batch: Batch, peers?: Peers): BatchStats {
    const count = chunkCount(batch.size);
    const claimed = this.#inLockstep ? undefined : peers?.claimChunks?.(count);
    const tasks = (this.#sum as GradientSum).tasksFor(claimed ?? ownShare(count, batch), count);
    return this.#runChunks(batch, tasks, peers?.transport);
  }

  allReduceGradient(transport: Transport): void {
    this.#sum?.allReduce(transport);
  }

  update(scalars: Scalars): void {
    this.#updateRange(scalars, 0, this.job.model.weights.length);
  }

  read(vector: string): Float32Array {
    return this.#vectors[vector].floats().slice();
  }

  write(vector: string, values: Float32Array): void {
    this.#vectors[vector].floats().set(values);
  }

  setMask(mask: Uint8Array | undefined): void {
    this.#regularization.setMask(mask);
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
      needsWholeGradient: recipe.clipNorm !== undefined || this.#regularization.hasConstraints,
      buffers,
      gradient: vectors.gradient,
      arithmetic: heapArithmetic(this.#network.heap),
      inLockstep: this.#inLockstep,
      chunkCount: (batch) => chunkCount(batch.size),
      runChunks: (batch, tasks, transport) => this.#runChunks(batch, tasks, transport),
      updateRange: (scalars, first, end) => {
        this.#profiler?.enter(Section.update);
        this.#updateRange(scalars, first, end);
      },
    };
  }

  /** A model with constraints is always updated as a whole. */
  #updateRange(scalars: Scalars, first: number, end: number): void {
    this.#optimizer.update(scalars, first, end);
    this.#regularization.applyMask(first, end);
    if (first === 0) this.#regularization.constrain();
  }

  #runChunks(batch: Batch, tasks: Iterable<ChunkTask>, transport?: Transport): BatchStats {
    const network = this.#network;
    const stats = { ...EMPTY_STATS };
    network.weightsChanged();
    this.#profiler?.enter(Section.gradientSum);
    if (!this.#inLockstep) {
      for (const task of tasks) runAlone(this.#runChunk(network.program(0), batch, task, stats));
      return stats;
    }
    const running = [...tasks].map((task, index) => ({
      chunk: task.chunk,
      pass: this.#runChunk(network.program(index), batch, task, stats),
    }));
    // A rank with no chunk takes part in the sums too.
    for (const length of network.batchSums) {
      const parts = running.map(({ pass }) => pass.next().value as BufferView);
      const own = new Map(parts.map((part, index) => [running[index].chunk, part.view(Float64Array)]));
      const total = sumOverRanks({ slots: chunkCount(batch.size), own }, length, transport);
      for (const part of own.values()) part.set(total);
    }
    for (const { pass } of running) runAlone(pass);
    return stats;
  }

  *#runChunk(program: CpuProgram, batch: Batch, task: ChunkTask, stats: BatchStats): Running {
    const { dataset, recipe } = this.job;
    const { epoch, hooks } = batch;
    const network = this.#network;
    const profiler = this.#profiler;
    const sums = task.sums as BufferView;
    const { first, size } = shareOf(batch.size, task.chunk, chunkCount(batch.size));
    profiler?.enter(Section.gradientSum);
    network.heap.kernels.clear({ count: sums.bytes / FLOAT, values: sums });
    if (task.chunk === 0) {
      const penalty = this.#regularization.penalize(sums);
      // The losses are summed, and later divided by the batch's weight.
      if (Number.isFinite(batch.weight)) stats.lossSum += onGrid(penalty * batch.weight);
    }
    for (let done = 0; done < size; done += network.capacity) {
      const part = partOf(this.job, batch, { first: first + done, size: Math.min(network.capacity, size - done) });
      const { rows, keys } = part;
      const keyOf = (purpose: number, index: number) => draw(streamKey(recipe.seed, purpose, epoch), keys[index]);
      const training = { keyOf, batchSize: batch.size, isFirst: first + done === 0, sums };
      const pass = { samples: rows.length, profiler, training };
      profiler?.enter(inputSection(recipe.augmentation !== undefined));
      this.#feed.load(program.input, dataset.splits.train.pixels, rows, augmentationIn(recipe, epoch), keys);
      if (hooks?.transforms) {
        profiler?.enter(Section.hooks);
        hooks.transform(batch, part, program.input.floats().subarray(0, part.size * sizeOf(dataset)));
      }
      yield* network.forward(program, pass);
      profiler?.enter(Section.loss);
      this.#loss.score(program, batch, part, stats);
      yield* network.backward(program, pass, done + rows.length === size ? task.onFinalFrom : undefined);
    }
    profiler?.enter(Section.gradientSum);
    task.onFinalFrom(0);
  }

  /** V8 optimizes WebAssembly only after it has run for a while. Each step clears whatever this pass leaves behind. */
  #warmUp(): void {
    const size = Math.min(PASS_SAMPLES, this.#network.capacity);
    const batch = { epoch: 0, order: new Int32Array(size), first: 0, size, weight: size, rank: 0, workers: 1 };
    this.gradients(batch);
  }
}
