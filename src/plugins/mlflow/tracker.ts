// Turns one run's events into MLflow's parameters, tags, metrics and artifacts.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Artifact, Context, Metric, RunOutcome, Split, SplitEvent } from '../../index.js';
import { MODEL_FOLDER } from './artifacts.js';
import { Backlog, type SavedBacklog } from './backlog.js';
import { paramsOf, tagsOf } from './description.js';
import { keyOf } from './limits.js';
import { ParentRun } from './parent-run.js';
import type { Status } from './runs.js';
import { type Destination, Sender } from './sender.js';

export interface TrackerOptions extends Pick<Destination, 'server' | 'experiment' | 'onOpen'> {
  uploadModel: boolean;
  waitSeconds: number;
  parent?: string;
  params?: object;
  family?: string;
  saved?: SavedBacklog;
}

const STATUS_TAG = 'mnist-train.status';
const STATUSES: Record<RunOutcome['status'], Status> = {
  completed: 'FINISHED',
  stopped: 'FINISHED',
  interrupted: 'KILLED',
  failed: 'FAILED',
};

export class Tracker {
  readonly #backlog: Backlog;
  readonly #sender: Sender;
  readonly #dir?: string;
  /** MLflow's key for each `split/name`. */
  readonly #keys = new Map<string, string>();
  /** All batches of a validation or test pass share one step, so only their mean is sent. */
  #pass?: { split: Split; latest: Map<string, Metric> };
  readonly #lastImages = new Map<string, { step: number; index: number }>();

  constructor(
    private readonly options: TrackerOptions,
    { run, warn }: Context,
  ) {
    const { server, experiment, onOpen } = options;
    const { id, name, dir, resumedAt } = run;
    if (options.uploadModel && dir === undefined)
      warn('MLflow gets no model, since the run has no folder. Set `out`, or `uploadModel: false`.');
    this.#dir = dir;
    this.#backlog = new Backlog(warn, options.saved);
    for (const param of paramsOf(run, options.params)) this.#backlog.setParam(...param);
    for (const tag of tagsOf(run, options.family)) this.#backlog.setTag(...tag);
    this.#backlog.setTag(STATUS_TAG, 'running');
    const identity = { id, name, dir, mayExist: resumedAt !== undefined };
    const parent = ParentRun.join(run, options.parent, server.address, experiment);
    this.#sender = new Sender({ server, experiment, identity, parent, onOpen }, this.#backlog, warn);
  }

  startSplit(split: Split): void {
    this.#pass = split === 'train' ? undefined : { split, latest: new Map() };
  }

  endSplit({ step, progress }: SplitEvent): void {
    const latest = progress.items === progress.total ? this.#pass?.latest : undefined;
    for (const [name, { running, time }] of latest ?? []) this.#addPoint(name, Number(running), step, time);
    this.#pass = undefined;
  }

  addMetric(metric: Metric): void {
    const { split, value, step, time } = metric;
    const name = `${split}/${metric.name}`;
    if (typeof value === 'string') this.#backlog.setTag(name, value);
    else if (split === this.#pass?.split) this.#pass.latest.set(name, metric);
    else this.#addPoint(name, value, step, time);
  }

  /** MLflow has no histograms. */
  addArtifact(artifact: Artifact): void {
    if (artifact.kind !== 'image') return;
    const { name, step, pixels, height, width, channels, caption } = artifact;
    const last = this.#lastImages.get(name);
    const index = last?.step === step ? last.index + 1 : 0;
    this.#lastImages.set(name, { step, index });
    this.#backlog.addImage({ name, step, index, pixels, height, width, channels });
    this.#backlog.setTag('mlflow.loggedImages', 'True');
    if (caption) this.#backlog.setTag(`caption/${name}`, caption);
  }

  save(): SavedBacklog {
    return this.#backlog.save();
  }

  close({ status, error, steps, valid, test }: RunOutcome): Promise<void> {
    const { uploadModel, waitSeconds } = this.options;
    // The final weights may be an average or an earlier epoch's, so their scores can differ from the last epoch's.
    for (const [split, scores] of Object.entries({ valid, test })) {
      if (!scores) continue;
      this.#addPoint(`final/${split}_loss`, scores.loss, steps, Date.now());
      this.#addPoint(`final/${split}_accuracy`, scores.accuracy, steps, Date.now());
    }
    // An error's message is left out, because a plugin may have quoted a secret in it.
    this.#backlog.setTag(STATUS_TAG, error ? `${status} (${error.code})` : status);
    const dir = this.#dir;
    const modelOf = uploadModel && dir !== undefined && existsSync(join(dir, MODEL_FOLDER)) ? dir : undefined;
    return this.#sender.close({ status: STATUSES[status], modelOf, waitSeconds });
  }

  #addPoint(name: string, value: number, step: number, timestamp: number): void {
    // JSON has no infinity, which is the throughput of a batch that was too quick to time.
    if (!Number.isFinite(value)) return;
    let key = this.#keys.get(name);
    if (key === undefined) {
      key = keyOf(name);
      this.#keys.set(name, key);
    }
    this.#backlog.addPoint({ key, value, step, timestamp });
  }
}
