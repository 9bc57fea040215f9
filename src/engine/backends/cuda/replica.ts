import { shareOf } from '../../core/arithmetic.js';
import type { MemoryUse } from '../../core/values.js';
import {
  type Batch,
  type Replica,
  type ReplicaSetup,
  type ReplicaState,
  requirePlan,
  shareLimit,
  type Tally,
} from '../backend.js';
import { Driver } from '../nvidia/driver.js';
import { Arena } from './arena.js';
import type { CudaSettings } from './backend.js';
import { Evaluator } from './evaluator.js';
import { fusedPath } from './fused/path.js';
import { layeredPath } from './layered/path.js';
import { Optimizer } from './optimizer.js';
import { feedOf } from './pass.js';
import { StepGraphs } from './step-graphs.js';
import { trainingSteps } from './step-records.js';
import { attemptAll, type Launch, Stream } from './stream.js';

/** A loss and a count of right answers. */
const TALLY_FLOATS = 2;

export function createReplica(setup: ReplicaSetup<CudaSettings>): Replica {
  const { driver, gpus, ptx } = setup.settings;
  const stream = new Stream(Driver.load(driver), gpus[setup.rank % gpus.length], ptx);
  const arena = new Arena(stream);
  try {
    return new CudaReplica(setup, stream, arena);
  } catch (error) {
    try {
      attemptAll([() => arena.free(), () => stream.close()]);
    } catch {
      // A failed context fails every later call, and the first fault is the one to report.
    }
    throw error;
  }
}

class CudaReplica implements Replica {
  readonly #optimizer: Optimizer;
  readonly #evaluator: Evaluator;
  readonly #graphs: StepGraphs;
  readonly #apply: Launch;
  readonly #order: bigint;
  readonly #stepTallies: bigint;
  readonly #gradient: Float32Array;
  #uploadedOrder?: Int32Array;

  constructor(
    private readonly setup: ReplicaSetup<CudaSettings>,
    private readonly stream: Stream,
    private readonly arena: Arena,
  ) {
    const { model, dataset, recipe, workers, settings } = setup;
    const { pixels, labels } = dataset.splits.train;
    const path = settings.fused ? fusedPath(settings.fused) : layeredPath(requirePlan(model, 'cuda'), recipe.precision);
    const capacity = Math.max(1, shareLimit(setup, workers));
    const stepsPerEpoch = Math.ceil(labels.length / recipe.batchSize);

    this.#optimizer = new Optimizer(stream, arena, setup, workers);
    const { weights } = this.#optimizer;
    this.#evaluator = new Evaluator(stream, setup, path, weights);
    this.#gradient = new Float32Array(workers > 1 ? model.weights.length : 0);
    this.#order = arena.floats(labels.length);
    this.#stepTallies = arena.floats(stepsPerEpoch * TALLY_FLOATS);

    const feed = feedOf(setup, arena.copyOf(pixels), { labels: arena.copyOf(labels), order: this.#order });
    const sampleTallies = arena.floats(capacity * TALLY_FLOATS);
    const { launches, parts } = path.training({ arena, capacity, weights, feed }, sampleTallies);
    const { sum, apply, both } = this.#optimizer.launches(parts, sampleTallies, this.#stepTallies);
    this.#apply = apply;
    this.#graphs = new StepGraphs(
      stream,
      arena,
      [...launches, workers > 1 ? sum : both],
      workers > 1 ? 1 : stepsPerEpoch,
    );
    this.#graphs.recordAll();
    stream.synchronize();
  }

  trainStep(batch: Batch): Tally {
    const { stream } = this;
    const { rank, workers, exchange } = this.setup;
    const [tally] = this.trainSpan([batch]);
    if (workers === 1) return tally;
    exchange.publish(rank, stream.download(this.#optimizer.gradient, this.#gradient));
    exchange.reduce(workers, this.#gradient);
    stream.upload(this.#optimizer.gradient, this.#gradient);
    stream.run([this.#apply], this.#graphs.table);
    stream.synchronize();
    return tally;
  }

  trainSpan(batches: Batch[]): Tally[] {
    const { rank, workers } = this.setup;
    const { order } = batches[0];
    if (order !== this.#uploadedOrder) this.stream.upload(this.#order, order);
    this.#uploadedOrder = order;
    this.#graphs.run(batches.length, (first, end) => trainingSteps(batches.slice(first, end), first, this.setup));
    const tallies = this.stream.download(this.#stepTallies, new Float32Array(batches.length * TALLY_FLOATS));
    return batches.map(({ size }, slot) => ({
      samples: shareOf(size, rank, workers).size,
      lossSum: tallies[slot * TALLY_FLOATS],
      correct: tallies[slot * TALLY_FLOATS + 1],
    }));
  }

  logits(pixels: Uint8Array): Float32Array {
    return this.#evaluator.logits(pixels);
  }

  readState(): ReplicaState {
    return this.#optimizer.read();
  }

  writeState(state: Partial<ReplicaState>): void {
    this.#optimizer.write(state);
  }

  memory(): MemoryUse {
    const [training, inference] = [this.arena.use, this.#evaluator.arena.use];
    return {
      reservedBytes: training.reservedBytes + inference.reservedBytes,
      inUseBytes: training.inUseBytes + inference.inUseBytes,
    };
  }

  releaseMemory(): void {
    attemptAll([() => this.#evaluator.release(), () => this.#graphs.release()]);
  }

  dispose(): void {
    attemptAll([() => this.releaseMemory(), () => this.arena.free(), () => this.stream.close()]);
  }
}
