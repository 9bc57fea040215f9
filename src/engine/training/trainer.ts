import { setImmediate } from 'node:timers/promises';
import type { Job } from '../backends/backend.js';
import { MnistTrainError, messageOf } from '../core/errors.js';
import type { Scores } from '../core/values.js';
import type { Plugin, RunInfo, RunOutcome } from '../events/contract.js';
import { EventProcessor } from '../events/event-processor.js';
import { MetricBook } from '../events/metric-book.js';
import { PluginHost } from '../events/plugin-host.js';
import { EMPTY_TALLY, scoresOf, sumTallies } from '../events/split-progress.js';
import type { Interrupter } from '../parallel/interrupter.js';
import type { WorkerGroup } from '../parallel/worker-group.js';
import { deviceNames } from '../runs/result.js';
import type { Cursor, Snapshot, SnapshotSink } from '../runs/snapshot.js';
import { createContext } from './context.js';
import { type RunParts, SpanRunner } from './span-runner.js';

export interface TrainerSetup {
  run: RunInfo;
  job: Job;
  workers: WorkerGroup;
  interrupter: Interrupter;
  plugins: readonly Plugin[];
  warn(message: string): void;
  /** Gets the final weights before `onRunEnd`, whenever they are sound. */
  keepWeights(weights: Float32Array): void | Promise<void>;
  saveSnapshot?: SnapshotSink;
  /** Resolves once all that `saveSnapshot` was given is stored. It is awaited before `onRunEnd`. */
  snapshotsStored?(): Promise<void>;
  resumeFrom?: Snapshot;
}

/** Leads one run through its epochs, on workers that have started. */
export class Trainer {
  readonly #parts: RunParts;
  readonly #metrics: MetricBook;
  readonly #spans: SpanRunner;
  #cursor: Cursor;
  /** Of the weights as they are now. */
  #valid?: Scores;
  #test?: Scores;
  #snapshotWanted = false;
  /** Set by the last snapshot of a run that is cut short: what follows it is not part of a resumed run. */
  #sealed = false;
  #lastSnapshot?: { cursor: Cursor; handedOver: Promise<void> };
  #epochsBegun: number;

  constructor(private readonly setup: TrainerSetup) {
    const { run, job, workers, interrupter, plugins, resumeFrom } = setup;
    this.#cursor = resumeFrom?.cursor ?? { step: 0, epoch: 1, phase: 'train', tally: EMPTY_TALLY };
    this.#epochsBegun = resumeFrom?.epochsBegun ?? 0;
    this.#valid = resumeFrom?.valid;
    this.#metrics = new MetricBook(resumeFrom?.metrics);
    const contextFor = (plugin: Plugin) =>
      createContext(plugin, {
        ...setup,
        log: (key, value) => host.post(this.#metrics.record(key, value, events.at), plugin),
        requestSnapshot: () => {
          this.#snapshotWanted = setup.saveSnapshot !== undefined;
        },
        idle: () => this.#spans.idle,
        weightsReplaced: () => {
          this.#valid = undefined;
        },
      });
    const host = new PluginHost(plugins, contextFor, interrupter);
    const events = new EventProcessor(host, this.#metrics, interrupter, {
      step: this.#cursor.step,
      epoch: Math.max(1, this.#epochsBegun),
    });
    this.#parts = { run, dataset: job.dataset, workers, interrupter, host, events };
    this.#spans = new SpanRunner(this.#parts);
    this.#spans.trainSeconds = resumeFrom?.trainSeconds ?? 0;
    this.#spans.trainedSamples = resumeFrom?.trainedSamples ?? 0;
  }

  /** It never rejects: a failure is in the outcome. */
  async run(): Promise<RunOutcome> {
    const { run, workers, interrupter, host, events } = this.#parts;
    const { resumeFrom } = this.setup;
    const started = performance.now();
    await this.#guarded(async () => {
      if (resumeFrom) await workers.all('writeState', { ...resumeFrom.state, step: resumeFrom.cursor.step });
      await host.start(run, resumeFrom?.plugins);
      if (!resumeFrom) await events.device(deviceNames(run));
      // A stop never skips the validation of the epoch under way, even one that comes as a run resumes.
      if (this.#midEpoch && !interrupter.aborted) await this.#runEpoch();
      while (this.#cursor.epoch <= run.options.epochs && !interrupter.halted) await this.#runEpoch();
      // No snapshot can follow `onTrainEnd`, so this one is what a run that is cut in its test split goes on from.
      if (run.data.samples.test > 0 && this.#lastSnapshot?.cursor !== this.#cursor) this.#snapshotWanted = true;
      await this.#snapshotIfDue();
      await this.#scoreFinalWeights();
    });
    this.#spans.idle = true;
    await this.#guarded(() => this.#keepWeights());
    await this.#lastSnapshot?.handedOver;
    await this.#guarded(async () => this.setup.snapshotsStored?.());
    // Taken once, so that every plugin, the result and run.json report the same times.
    const times = { pluginSeconds: host.pluginSeconds, runSeconds: (performance.now() - started) / 1000 };
    await host.end(() => this.#outcome(times));
    interrupter.close();
    return this.#outcome(times);
  }

  async #runEpoch(): Promise<void> {
    const { run, interrupter, events } = this.#parts;
    const { epoch, phase } = this.#cursor;
    if (!this.#midEpoch && this.#stopAtStepLimit()) return;
    this.#epochsBegun = epoch;
    await events.startEpoch(epoch);

    if (phase === 'train') {
      const train = await this.#runSplit('train', async () => {
        this.#valid = undefined;
        await this.#spans.train(
          () => this.#snapshotWanted,
          () => this.#snapshotIfDue(events.tally),
        );
        if (events.tally.samples < run.data.samples.train) this.#stopAtStepLimit();
      });
      this.#cursor = { ...events.at, phase: 'valid', tally: EMPTY_TALLY, train };
      await this.#snapshotIfDue();
    }
    if (interrupter.aborted) return;
    if (phase !== 'closing' && run.data.samples.valid > 0) {
      const valid = await this.#runSplit('valid', () => this.#spans.evaluate('valid'));
      if (events.tally.samples === run.data.samples.valid) this.#valid = valid;
      this.#cursor = { ...this.#cursor, phase: 'closing', tally: EMPTY_TALLY, valid };
    }
    if (interrupter.halted) return;
    await events.endEpoch(this.#cursor.train, this.#cursor.valid);
    this.#cursor = { step: events.at.step, epoch: epoch + 1, phase: 'train', tally: EMPTY_TALLY };
    await this.#snapshotIfDue();
  }

  async #runSplit(split: 'train' | 'valid', work: () => Promise<void>): Promise<Scores | undefined> {
    const { run, events } = this.#parts;
    await events.startSplit(split, run.data.samples[split], this.#cursor.tally);
    await this.#guarded(work);
    this.#spans.idle = true;
    // A resumed run ends this split again, so a run that is cut short saves itself before it does.
    if (this.#parts.interrupter.halted) await this.#snapshotIfDue(events.tally);
    return events.endSplit();
  }

  get #midEpoch(): boolean {
    return this.#cursor.phase !== 'train' || this.#cursor.tally.samples > 0;
  }

  #stopAtStepLimit(): boolean {
    const { run, interrupter, events } = this.#parts;
    const reached = run.options.maxSteps !== undefined && events.at.step >= run.options.maxSteps;
    if (reached) interrupter.stop(`reached the step limit of ${run.options.maxSteps}`);
    return reached;
  }

  /** Only while the workers are idle and every step that ran has been delivered. */
  async #snapshotIfDue(tally = this.#cursor.tally): Promise<void> {
    const { workers, interrupter, host, events } = this.#parts;
    const { saveSnapshot } = this.setup;
    if (!saveSnapshot || this.#sealed || !(this.#snapshotWanted || interrupter.halted)) return;
    this.#snapshotWanted = false;
    this.#sealed = interrupter.halted;
    // A logger that could not write has missed steps, and a checkpoint from here on would keep that gap for good.
    if (!this.#sound || interrupter.error?.code === 'IO_FAILED') return;
    await this.#lastSnapshot?.handedOver;
    const plugins = await host.saveStates();
    if (!plugins) return;
    const { trainSeconds, trainedSamples } = this.#spans;
    const cursor = { ...this.#cursor, step: events.at.step, tally };
    const standing = { cursor, epochsBegun: this.#epochsBegun, valid: this.#valid, metrics: this.#metrics.save() };
    const { step, ...state } = await workers.first('readState');
    const handedOver = this.#guarded(async () => {
      // The workers have their next span by then, so they wait for none of this.
      await setImmediate();
      if (step !== cursor.step || !Object.values(state).every(allFinite)) return;
      await saveSnapshot({ ...standing, state, plugins, trainSeconds, trainedSamples });
    });
    this.#lastSnapshot = { cursor: this.#cursor, handedOver };
  }

  async #scoreFinalWeights(): Promise<void> {
    const { run, interrupter, host, events } = this.#parts;
    const { valid, test } = run.data.samples;
    if (interrupter.aborted) return;
    await host.deliver([{ hook: 'onTrainEnd', event: { ...events.at } }]);
    if (valid > 0 && !this.#valid && !interrupter.aborted) {
      this.#valid = scoresOf(sumTallies(await this.#spans.score('valid', 0, valid)));
    }
    if (test === 0 || interrupter.aborted) return;
    await events.startSplit('test', test);
    await this.#guarded(() => this.#spans.evaluate('test'));
    const scores = await events.endSplit();
    if (events.tally.samples === test) this.#test = scores;
  }

  async #keepWeights(): Promise<void> {
    const { workers, events } = this.#parts;
    if (!this.#sound) return;
    const { weights } = await workers.first('readState');
    if (allFinite(weights)) await this.setup.keepWeights(weights);
    else events.diverge(`The weights after step ${events.at.step} are not finite`);
  }

  get #sound(): boolean {
    return this.#parts.workers.sound && !this.#parts.events.diverged;
  }

  async #guarded(work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (cause) {
      const known = cause instanceof MnistTrainError;
      this.#parts.interrupter.fail(known ? cause : new MnistTrainError('WORKER_FAILED', messageOf(cause), { cause }));
    }
  }

  #outcome(times: Pick<RunOutcome, 'pluginSeconds' | 'runSeconds'>): RunOutcome {
    const { interrupter, events } = this.#parts;
    const { trainSeconds, trainedSamples } = this.#spans;
    return {
      status: interrupter.status,
      stopReason: interrupter.stopReason,
      error: interrupter.error,
      epochs: this.#epochsBegun,
      steps: events.at.step,
      valid: this.#valid,
      test: this.#test,
      trainSeconds,
      imagesPerSecond: trainSeconds > 0 ? trainedSamples / trainSeconds : 0,
      summary: this.#metrics.summary(),
      ...times,
    };
  }
}

function allFinite(values: Float32Array): boolean {
  for (let i = 0; i < values.length; i++) if (!Number.isFinite(values[i])) return false;
  return true;
}
