// Serves process 0's requests. Every process has one agent, including process 0.
import { hostname } from 'node:os';
import { isDeepStrictEqual } from 'node:util';
import type { Job, PlacementRequest, Processes } from '../backends/backend.js';
import { listGpus, openDriver } from '../backends/nvidia/devices.js';
import { driverPath } from '../backends/nvidia/driver.js';
import { packageVersion } from '../core/environment.js';
import { ifPossible, messageOf } from '../core/errors.js';
import type { Device } from '../core/values.js';
import type { Dataset } from '../data/dataset.js';
import { DatasetCache, loadDataset } from '../data/load-dataset.js';
import type { Context, Plugin } from '../events/contract.js';
import type { Rank } from '../parallel/rank.js';
import { startOn } from '../parallel/start-workers.js';
import { SpareThreads } from '../parallel/threads.js';
import type { WorkerGroup } from '../parallel/worker-group.js';
import type { BackendName, EngineOptions, ResolvedOptions } from '../recipe/options.js';
import { rulesOf } from '../runs/migrate.js';
import { loadJob } from '../training/job.js';
import { ownCores } from './cores.js';
import { checkSameJob, checkSameOptions, type JobSpec } from './job-spec.js';

/** The arguments that this process was called with. */
export interface LocalInput extends Pick<EngineOptions, 'data' | 'validData'> {
  /** A new run's options, to compare with process 0's. Resumed runs and sweep trials use only process 0's options. */
  options?: ResolvedOptions;
  plugins?: readonly Plugin[];
  signal?: AbortSignal;
}

/** Sent to process 0 with each answer. */
export interface ProcessStatus {
  interrupted: boolean;
  metrics: Parameters<Context['log']>[];
  warnings: string[];
}

export interface Start {
  backend: BackendName;
  request: PlacementRequest;
  /** The local rank: this process's index among those on its machine. */
  neighbour: number;
  processes?: Omit<Processes, 'library'>;
}

export class ProcessAgent {
  /** On process 0 this is assigned directly, without `load`. */
  job?: Job;
  workers?: WorkerGroup;
  readonly threads = new SpareThreads();
  readonly #datasetCache = new DatasetCache();
  readonly #status: Omit<ProcessStatus, 'interrupted'> = { metrics: [], warnings: [] };
  #ownJob?: Promise<Job>;
  #ending?: AbortController;

  constructor(
    private readonly own: LocalInput,
    private readonly library: string,
  ) {}

  /** Also starts loading the local job, in parallel with process 0. */
  greet() {
    this.#ownJob = this.own.options && loadJob(this.own.options);
    this.#ownJob?.catch(() => undefined);
    return { version: packageVersion(), machine: hostname(), cores: ownCores() };
  }

  async load(jobSpec: JobSpec): Promise<void> {
    if (this.own.options) checkSameOptions(this.own.options, jobSpec);
    const own = await this.#ownJob;
    this.#ownJob = undefined;
    if (own) checkSameJob(own, jobSpec);
    // Process 0's plugins may have caused a different holdout, and the other processes do not know of those plugins.
    const { model, recipe, data } = jobSpec;
    const isSame = own && isDeepStrictEqual(own.dataset.spec, data.spec);
    const dataset = { ...(isSame ? own.dataset : await this.#datasetOf(jobSpec)), normalization: data.normalization };
    this.job = { model: own?.model ?? model, recipe, dataset };
    checkSameJob(this.job, jobSpec);
  }

  async start({ backend, request, neighbour, processes }: Start): Promise<WorkerGroup['placement']> {
    const all =
      this.own.options?.gpus ??
      request.gpus ??
      (backend === 'cuda' || backend === 'tensorflow' ? visibleGpus(backend) : undefined);
    const gpus = all && [all[neighbour % all.length]];
    const among = processes && { ...processes, library: this.library };
    this.workers = await startOn(backend, this.job as Job, { ...request, gpus }, this.threads, among);
    const { devices, workers, warnings } = this.workers.placement;
    return { devices, workers, warnings };
  }

  async watch(event: { process: number; devices: Device[] }): Promise<void> {
    this.#ending = new AbortController();
    const { metrics, warnings } = this.#status;
    const context = {
      signal: this.#ending.signal,
      log: (...metric: Parameters<Context['log']>) => void metrics.push(metric),
      warn: (message: string) => void warnings.push(`Process ${event.process}: ${message}`),
    };
    for (const plugin of this.own.plugins ?? []) {
      try {
        await plugin.onOtherProcess?.(structuredClone(event), context);
      } catch (error) {
        context.warn(`Plugin "${plugin.name}" failed in onOtherProcess: ${messageOf(error)}`);
      }
    }
  }

  run({ on, method, argument }: { on: 'all' | 'first'; method: keyof Rank; argument: unknown }): Promise<unknown> {
    return (this.workers as WorkerGroup)[on](method, argument as never);
  }

  logits(pixels: Uint8Array): Promise<Float32Array> {
    return (this.workers as WorkerGroup).logits(pixels);
  }

  async close(): Promise<void> {
    this.#ending?.abort();
    await this.workers?.close();
    this.workers = undefined;
  }

  status(): ProcessStatus {
    const { metrics, warnings } = this.#status;
    return { interrupted: this.own.signal?.aborted === true, metrics: metrics.splice(0), warnings: warnings.splice(0) };
  }

  #datasetOf({ options: given, model, format, data: { spec, classes } }: JobSpec): Promise<Dataset> {
    const inMemory = (['data', 'validData'] as const)
      .filter((key) => given[key] === null)
      .map((key) => [key, this.own[key]]);
    const [{ channels }, rules] = [model.input, rulesOf(format, classes).data];
    const options = this.own.options ?? { ...given, ...Object.fromEntries(inMemory) };
    return loadDataset(options, { channels, datasetCache: this.#datasetCache, spec, rules });
  }
}

/**
 * The tensorflow binding must choose its GPU before the driver starts, so for it only CUDA_VISIBLE_DEVICES can be used.
 */
function visibleGpus(backend: 'cuda' | 'tensorflow'): number[] | undefined {
  if (backend === 'cuda') return ifPossible(() => listGpus(openDriver(driverPath())).map(({ index }) => index));
  const listed = process.env.CUDA_VISIBLE_DEVICES?.split(',') ?? [];
  return listed.length > 1 ? [...listed.keys()] : undefined;
}
