// The workers of one run, spread over all of a cluster's processes, or in a single process for a sweep's trial.

import type { Job, PlacementRequest } from '../backends/backend.js';
import { type Choice, chooseBackend } from '../backends/choose-backend.js';
import { chunkCount } from '../backends/chunks.js';
import { MnistTrainError } from '../core/errors.js';
import { sizeOf } from '../core/shape.js';
import type { Device } from '../core/values.js';
import type { Context, Plugin } from '../events/contract.js';
import { Interrupter } from '../parallel/interrupter.js';
import type { Rank } from '../parallel/rank.js';
import { type Argument, dealImages, joinLogits, type Result, type WorkerGroup } from '../parallel/worker-group.js';
import type { BackendName, ResolvedOptions } from '../recipe/options.js';
import type { WorkerStarter } from '../training/session.js';
import { type Asking, type Cluster, inCluster } from './cluster.js';
import { bindingWarning, type Cores, coreShare } from './cores.js';
import { jobSpecOf } from './job-spec.js';
import type { LocalInput, ProcessStatus } from './process-agent.js';

export interface Starters {
  /** Starts one run's workers in all processes. */
  together: WorkerStarter;
  /** One starter for each process, for a run whose workers are all in that process. */
  apart: WorkerStarter[];
}

/** Process 0 runs `lead`. Every process gets its result or error, so the result must be plain data. */
export function distribute<Result>(own: LocalInput, lead: (starters: Starters) => Promise<Result>): Promise<Result> {
  return inCluster(own, (cluster) => {
    const { processes } = cluster;
    return lead({
      together: processGroupStarter(cluster, processes),
      apart: processes.map((peer) => processGroupStarter(cluster, [peer])),
    });
  });
}

function processGroupStarter(cluster: Cluster, members: number[]): WorkerStarter {
  return async (options: ResolvedOptions, job: Job, request: PlacementRequest): Promise<Choice<ProcessGroup>> => {
    if (members[0] === 0) cluster.agent.job = job;
    const jobSpec = jobSpecOf(options, job);
    await cluster.ask(
      members.filter((peer) => peer > 0),
      'load',
      () => jobSpec,
    );
    return chooseBackend(options.backend, async (backend, gpuOnly) => {
      const count = members.length;
      const { workers, warning } = planWorkers(cluster, backend, request);
      try {
        const placements = await cluster.ask(members, 'start', (index) => ({
          backend,
          request: { ...request, numWorkers: count * workers, gpuOnly },
          neighbour: neighboursOf(cluster, members[index]).indexOf(members[index]),
          processes: count > 1 ? { index, count } : undefined,
        }));
        const processGroup = new ProcessGroup(cluster, members, placements, sizeOf(job.dataset));
        if (warning) processGroup.placement.warnings?.push(warning);
        const others = members.filter((peer) => peer > 0);
        await cluster.ask(others, 'watch', (place) => ({
          process: others[place],
          devices: processGroup.placement.devices,
        }));
        return processGroup;
      } catch (error) {
        await cluster.ask(members, 'close', () => undefined);
        throw error;
      }
    });
  };
}

function neighboursOf({ processes, greetings }: Cluster, peer: number): number[] {
  return processes.filter((other) => greetings[other].machine === greetings[peer].machine);
}

/** The number of workers in each process, and a warning if the launcher withholds cores that they could use. */
function planWorkers(
  cluster: Cluster,
  backend: BackendName,
  { numWorkers, batchSize }: PlacementRequest,
): { workers: number; warning?: string } {
  if (backend === 'cuda' || backend === 'tensorflow') return { workers: numWorkers ?? 1 };
  const cores = cluster.greetings.map((greeting) => greeting.cores);
  const coresBeside = (peer: number): Cores[] => neighboursOf(cluster, peer).map((other) => cores[other]);
  const shares = cores.map((own, peer) => coreShare(own, coresBeside(peer)));
  const useful = Math.floor(chunkCount(batchSize) / cores.length);
  return {
    workers: numWorkers ?? Math.max(1, Math.floor(Math.min(...shares, useful))),
    warning: bindingWarning(cores, numWorkers ?? useful),
  };
}

class ProcessGroup implements WorkerGroup {
  readonly interrupter: Interrupter;
  readonly placement: WorkerGroup['placement'];
  readonly processes: number;
  /** A plugin that forwards the other processes' metrics and warnings. */
  readonly relay: Plugin;
  readonly #deviceByMember: number[];
  #context?: Context;
  #lastTask: Promise<unknown> = Promise.resolve();
  #failure?: unknown;
  #closed?: Promise<void>;

  constructor(
    private readonly cluster: Cluster,
    private readonly members: number[],
    placements: WorkerGroup['placement'][],
    private readonly imageBytes: number,
  ) {
    this.interrupter = (members[0] === 0 && cluster.agent.workers?.interrupter) || new Interrupter();
    this.processes = members.length;
    const devices = new Map<string, Device>();
    this.#deviceByMember = placements.map(({ devices: [device] }, place) => {
      const process = members[place];
      const key = `${cluster.greetings[process].machine} ${device.uuid ?? device.name}`;
      if (!devices.has(key)) devices.set(key, process > 0 ? { ...device, process } : device);
      return [...devices.keys()].indexOf(key);
    });
    const warnings = placements.flatMap((placement) => placement.warnings ?? []);
    this.placement = { devices: [...devices.values()], workers: placements[0].workers, warnings };
    this.relay = {
      name: 'otherProcesses',
      onRunStart: (_run, context) => {
        this.#context = context;
      },
    };
  }

  get isHealthy(): boolean {
    return this.#failure === undefined;
  }

  deviceOf(rank: number): number {
    return this.#deviceByMember[Math.floor((rank * this.processes) / this.placement.workers)];
  }

  async all<Method extends keyof Rank>(method: Method, argument?: Argument<Method>): Promise<Result<Method>[]> {
    const task = { on: 'all', method, argument } as const;
    const results = await this.#inTurn((asking) =>
      this.cluster.ask(this.members, 'run', () => task, { ...asking, isTogether: this.processes > 1 }),
    );
    return results.flat() as Result<Method>[];
  }

  async first<Method extends keyof Rank>(method: Method, argument?: Argument<Method>): Promise<Result<Method>> {
    const task = { on: 'first', method, argument } as const;
    const [result] = await this.#inTurn((asking) =>
      this.cluster.ask(this.members.slice(0, 1), 'run', () => task, asking),
    );
    return result as Result<Method>;
  }

  async logits(pixels: Uint8Array): Promise<Float32Array> {
    // Copied, because the caller may change the pixels while this request is queued.
    const shares = dealImages(
      pixels.buffer instanceof SharedArrayBuffer ? pixels : new Uint8Array(pixels),
      this.imageBytes,
      this.processes,
    );
    return joinLogits(
      await this.#inTurn((asking) => this.cluster.ask(this.members, 'logits', (place) => shares[place], asking)),
    );
  }

  close(): Promise<void> {
    this.#failure ??= new MnistTrainError('WORKER_FAILED', 'The run has ended, and its workers have stopped.');
    this.#closed ??= this.#lastTask.then(async () => {
      await this.cluster.ask(this.cluster.world.isBroken ? [0] : this.members, 'close', () => undefined);
    });
    return this.#closed;
  }

  #inTurn<Value>(task: (asking: Asking) => Promise<Value>): Promise<Value> {
    const result = this.#lastTask.then(() =>
      this.#failure ? Promise.reject(this.#failure) : task({ onStatus: this.#onStatus }),
    );
    this.#lastTask = result.catch((error: MnistTrainError) => {
      if (this.isHealthy) this.interrupter.fail(error);
      this.#failure ??= error;
    });
    return result;
  }

  readonly #onStatus = ({ interrupted, metrics, warnings }: ProcessStatus): void => {
    if (interrupted) this.interrupter.interrupt();
    for (const metric of metrics) this.#context?.log(...metric);
    for (const warning of warnings) this.#context?.warn(warning);
  };
}
