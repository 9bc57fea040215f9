import { ifPossible } from '../../core/errors.js';
import { shareOf } from '../../core/math.js';
import { Section } from '../../core/profiler.js';
import { sizeOf } from '../../core/shape.js';
import { weightCount } from '../../graph/weights.js';
import type { BatchStats } from '../../recipe/loss.js';
import type { Scalars } from '../../recipe/optimizers.js';
import { CLIP_EPSILON, OPTIMIZERS, scalarNames } from '../../recipe/optimizers.js';
import type { Batch, InferenceJob, Job, Peers, Predictor, RankContext, Replica, Steps } from '../backend.js';
import { isUnavailable, oneStep, shareLimit, unavailable } from '../backend.js';
import { PASS_SAMPLES } from '../chunks.js';
import { Driver, DriverError } from '../nvidia/driver.js';
import { explainFault } from '../nvidia/faults.js';
import { sumOverRanks, type Transport } from '../reduction.js';
import { Arena } from './arena.js';
import type { CudaSettings } from './backend.js';
import { runHookedStep } from './hooked-step.js';
import * as device from './kernels.generated.js';
import { type AcrossRanks, inSection, type Launch, launchOf, segmentsOf } from './launch.js';
import { trainingFeed } from './pass.js';
import { CudaPredictor } from './predictor.js';
import { constraintLaunches, penaltyLaunches } from './regularization.js';
import { DeviceSteering } from './steering.js';
import { StepGraphs } from './step-graphs.js';
import { STATS_FLOATS, StepRecords, statsOf } from './step-records.js';
import { attemptAll, Stream } from './stream.js';
import { advance, NULL, Struct } from './structs.js';
import { sumsOf } from './sums.js';

export function createPredictor(job: InferenceJob, rankContext: RankContext<CudaSettings>): Predictor {
  return onGpu(rankContext, (stream, arena) => {
    const predictor = new CudaPredictor(job, rankContext.settings, stream, arena);
    // This loads the kernels now, while a failure can still fall back to another backend.
    predictor.logits(new Uint8Array(sizeOf(job.dataset)));
    return predictor;
  });
}

export function createReplica(job: Job, rankContext: RankContext<CudaSettings>): Replica {
  return onGpu(rankContext, (stream, arena) => new CudaReplica(job, rankContext, stream, arena));
}

function onGpu<Made>(
  { rank, settings }: RankContext<CudaSettings>,
  make: (stream: Stream, arena: Arena) => Made,
): Made {
  const undo: (() => void)[] = [];
  try {
    const stream = new Stream(Driver.load(settings.driver), settings.gpus[rank % settings.gpus.length], settings);
    undo.unshift(() => stream.close());
    const arena = new Arena(stream);
    undo.unshift(() => arena.free());
    return make(stream, arena);
  } catch (error) {
    // A failed context fails every later call, and the first fault is the one to report.
    for (const action of undo) ifPossible(action);
    const { cause = error } = error as Error;
    throw isUnavailable(error) || !(cause instanceof DriverError) ? error : unavailable(explainFault(cause), cause);
  }
}

/** Launches that run as one graph, after the ranks have exchanged a sum over the batch. */
interface Segment {
  exchange?: AcrossRanks['exchange'];
  graphs: StepGraphs;
}

class CudaReplica extends CudaPredictor implements Replica {
  /** The addresses and lengths of `weights`, `gradient` and the optimizer's vectors. */
  readonly #vectors: Record<string, { address: bigint; length: number }>;
  readonly #records: StepRecords;
  /** `gradients` runs a step up to its gradient. `steps` runs whole steps, in which one kernel sums and updates. */
  readonly #graphs: Record<'gradients' | 'steps', StepGraphs>;
  /** With several ranks: the launches of `gradients`, split wherever the ranks must exchange sums over the batch. */
  readonly #segments: Segment[];
  /** With worker hooks: runs a step up to its gradient, returning to the host for the hooks. */
  readonly #hookedStep?: (batch: Batch, peers?: Peers) => void;
  readonly #allGraphs: StepGraphs[] = [];
  readonly #steering: DeviceSteering;
  readonly #losses: bigint;
  readonly #apply: Launch[];
  readonly #order: bigint;
  readonly #stepStats: bigint;
  #uploadedOrder?: Int32Array;

  constructor(
    job: Job,
    { workers, settings, profiler, hasHooks }: RankContext<CudaSettings>,
    stream: Stream,
    arena: Arena,
  ) {
    super(job, settings, stream, arena);
    const { model, dataset, recipe } = job;
    const { weights } = this;
    const stateNames = OPTIMIZERS[recipe.optimizer].vectors;
    const { length } = model.weights;
    const trained = weightCount(model.tensors, 'trained');
    const gradient = arena.zeros(length);
    const state = arena.zeros(stateNames.length * trained);
    this.#vectors = { weights: { address: weights, length }, gradient: { address: gradient, length } };
    for (const [index, name] of stateNames.entries()) {
      this.#vectors[name] = { address: advance(state, index * trained), length: trained };
    }

    // For hooks, a rank also prepares the rest of the chunks that its share begins and ends in.
    const capacity = Math.min(shareLimit(job, workers) + (hasHooks ? 2 * PASS_SAMPLES : 0), shareLimit(job, 1));
    this.#steering = new DeviceSteering(stream, arena);
    const steering = this.#steering.address;
    const feed = trainingFeed(job, arena, steering);
    const stepsPerEpoch = Math.ceil(dataset.splits.train.labels.length / recipe.batchSize);
    const sampleStats = arena.floats(capacity * STATS_FLOATS);
    const stepStats = arena.floats(stepsPerEpoch * STATS_FLOATS);
    const { launches, parts, access } = this.path.training({ arena, capacity, weights, feed }, sampleStats);
    const blocks = parts.flatMap((part) => sumsOf(part, settings.variants));
    const sums = arena.copyOf(new Struct(device.Sum).pack(blocks));
    const vectors = { weights, gradient, state, trained, steering };
    const { clipNorm: norm = 0 } = recipe;
    const clipping = { squares: norm ? arena.floats(device.WARP) : NULL, norm, epsilon: CLIP_EPSILON };
    const ending = (phases: number): Launch =>
      launchOf(
        'sumAndUpdate',
        { sums, vectors, clipping, phases, sampleStats, stepStats },
        { program: 'update', variant: `_${recipe.optimizer}`, blocks: [blocks.length + 1] },
      );
    const { sum, apply, both } = device.Phase;
    const measure = launchOf('sumSquares', { vectors, clipping }, { program: 'update', blocks: [device.WARP] });
    const penalties = penaltyLaunches(model.tensors, weights, sampleStats, arena);
    const constraints = constraintLaunches(model.tensors, weights);
    const summing = inSection(Section.gradientSum, [...penalties, ending(sum)]);
    this.#apply = inSection(Section.update, [...(norm ? [measure] : []), ending(apply), ...constraints]);
    this.#records = new StepRecords(scalarNames(recipe.optimizer));
    const graphsOf = (all: Launch[], maxGroupSteps = 1): StepGraphs => {
      const graphs = new StepGraphs(stream, arena, all, { recordBytes: this.#records.bytes, maxGroupSteps, profiler });
      this.#allGraphs.push(graphs);
      return graphs;
    };
    const segmented = (all: Launch[]): Segment[] =>
      (workers > 1 ? segmentsOf(all) : [{ launches: all }]).map(({ launches, ...rest }) => ({
        ...rest,
        graphs: graphsOf(launches),
      }));
    const updating = norm
      ? [...summing, ...this.#apply]
      : inSection(Section.sumAndUpdate, [...penalties, ending(both), ...constraints]);
    this.#graphs = {
      gradients: graphsOf([...launches, ...summing]),
      steps: graphsOf([...launches, ...updating], stepsPerEpoch),
    };
    this.#segments = workers > 1 ? segmented([...launches, ...summing]) : [];
    if (hasHooks && access) {
      const [preparing, forward, backward] = [access.preparing, access.forward, [...access.backward, ...summing]].map(
        segmented,
      );
      const device = { stream, access, sampleStats, profiler };
      this.#hookedStep = (whole, peers) =>
        runHookedStep(job, whole, device, {
          preparing: (batch) => this.#runSegments(preparing, batch, peers),
          forward: (batch) => this.#runSegments(forward, batch, peers),
          backward: (batch) => this.#runSegments(backward, batch, peers),
        });
    }
    this.#losses = feed.losses;
    this.#order = feed.order;
    this.#stepStats = stepStats;
    if (workers === 1 && !hasHooks) this.#graphs.steps.recordAll();
    for (const { graphs } of this.#segments) graphs.recordAll();
    stream.synchronize();
  }

  gradients(batch: Batch, peers?: Peers): BatchStats {
    const steps = oneStep({ batch, scalars: {} });
    if (!peers && !batch.hooks) return this.#run(this.#graphs.gradients, steps)[0];
    this.#uploadSamples(steps);
    if (batch.hooks) this.#hookedStep?.(batch, peers);
    else this.#runSegments(this.#segments, batch, peers);
    return this.#downloadStats(steps)[0];
  }

  allReduceGradient(transport: Transport): void {
    const gradient = this.read('gradient');
    transport.allReduce({ slots: transport.workers, own: new Map([[transport.rank, gradient]]) }, gradient);
    this.stream.upload(this.#vectors.gradient.address, gradient);
  }

  update(scalars: Scalars): void {
    const { table } = this.#graphs.gradients;
    this.stream.upload(table, this.#records.packScalars(scalars));
    this.stream.run(this.#apply, table);
    this.stream.synchronize();
  }

  fusedSteps(steps: Steps): BatchStats[] {
    return this.#run(this.#graphs.steps, steps);
  }

  prepareSteps(steps: Steps): void {
    this.#uploadSamples(steps);
    this.#records.prepare(steps);
  }

  read(vector: string): Float32Array {
    const { address, length } = this.#vectors[vector];
    return this.stream.download(address, new Float32Array(length));
  }

  write(vector: string, values: Float32Array): void {
    this.stream.upload(this.#vectors[vector].address, values);
    this.stream.synchronize();
  }

  setMask(mask: Uint8Array | undefined): void {
    this.#steering.set('mask', mask);
  }

  override releaseMemory(): void {
    attemptAll([() => super.releaseMemory(), ...this.#allGraphs.map((graphs) => () => graphs.release())]);
  }

  #uploadSamples(steps: Steps): void {
    const { order, keys, sampleWeights, targets } = steps.at(0).batch;
    if (order !== this.#uploadedOrder) this.stream.upload(this.#order, order);
    this.#uploadedOrder = order;
    this.#steering.set('keys', keys);
    this.#steering.set('sampleWeights', sampleWeights);
    this.#steering.set('targets', targets);
  }

  #runSegments(segments: readonly Segment[], batch: Batch, peers?: Peers): void {
    const { rank, workers, size: batchSize } = batch;
    const sum = (own: Float64Array) =>
      sumOverRanks({ slots: workers, own: new Map([[rank, own]]) }, own.length, peers?.transport);
    const share = { rank, samples: shareOf(batchSize, rank, workers).size, batchSize, sum };
    for (const { exchange, graphs } of segments) {
      exchange?.(this.stream, share);
      graphs.run(1, (first, end) => this.#records.pack(oneStep({ batch, scalars: {} }), first, end));
    }
  }

  #run(graphs: StepGraphs, steps: Steps): BatchStats[] {
    this.#uploadSamples(steps);
    graphs.run(steps.length, (first, end) => this.#records.pack(steps, first, end));
    return this.#downloadStats(steps);
  }

  #downloadStats(steps: Steps): BatchStats[] {
    const [{ batch }, { batch: last }] = [steps.at(0), steps.at(steps.length - 1)];
    // Only a single rank runs several steps at once, so these positions are all this rank's.
    const first = batch.first + shareOf(batch.size, batch.rank, batch.workers).first;
    const lastShare = shareOf(last.size, last.rank, last.workers);
    const losses = batch.losses?.subarray(first, last.first + lastShare.first + lastShare.size);
    if (losses && !batch.hooks) this.stream.download(advance(this.#losses, first), losses);
    const sums = this.stream.download(this.#stepStats, new Float32Array(steps.length * STATS_FLOATS));
    return statsOf(steps, sums);
  }
}
