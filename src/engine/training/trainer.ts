import { setImmediate } from 'node:timers/promises';
import { MnistTrainError, messageOf } from '../core/errors.js';
import type { Scores, Split } from '../core/values.js';
import type { Context, Plugin, RunInfo, RunOutcome } from '../events/contract.js';
import { EventProcessor } from '../events/event-processor.js';
import { MetricAggregator } from '../events/metric-summary.js';
import { PluginHost } from '../events/plugin-host.js';
import { isMidEpoch, type Position } from '../events/position.js';
import type { Interrupter } from '../parallel/interrupter.js';
import { scoresOf, sumStats } from '../recipe/loss.js';
import type { Snapshot } from '../runs/checkpoint-file.js';
import { deviceNames } from '../runs/result.js';
import { createContext } from './context.js';
import { LearningRates } from './learning-rates.js';
import { RunProfile } from './profile.js';
import { type RunParts, StepRunner } from './step-runner.js';
import type { Schedule, Workers } from './workers.js';

export interface SnapshotSink {
  /** It takes a snapshot whenever a plugin asks. With this, it also takes a last one of a run that is cut short. */
  keepsUnfinished: boolean;
  /** How many of each metric's last epochs a snapshot has. By default, all. */
  metricEpochs?: number;
  save(snapshot: Snapshot): void;
  /** Resolves once all that it was given is stored. It is awaited before `onRunEnd`. */
  drain?(): Promise<void>;
}

export interface TrainerSetup {
  run: RunInfo;
  schedule: Schedule;
  workers: Workers;
  interrupter: Interrupter;
  plugins: readonly Plugin[];
  warn(message: string): void;
  /** Gets the final weights before `onRunEnd`, whenever they are sound. */
  keepWeights?(weights: Float32Array, temperature?: number): void;
  /** Gets the trace of a profiled run before `onRunEnd`. */
  keepTrace?(json: string): void;
  snapshots?: SnapshotSink;
  resumeFrom?: Snapshot;
  /** Replaces calls of every plugin's context. */
  context?: Partial<Context>;
}

/** Leads one run through its epochs, on workers that have started. */
export class Trainer {
  readonly #parts: RunParts;
  readonly #metrics: MetricAggregator;
  readonly #stepRunner: StepRunner;
  /** Of the weights as they are now. */
  #valid?: Scores;
  #test?: Scores;
  /** Of the weights that were last validated. */
  #temperature?: number;
  #snapshotWanted = false;
  #usesGradients: boolean;
  /** Set by the last snapshot of a run that is cut short: what follows it is not part of a resumed run. */
  #sealed = false;
  #lastSnapshot?: { position: Position; handedOver: Promise<void> };

  constructor(private readonly setup: TrainerSetup) {
    const { schedule, workers, interrupter, plugins, resumeFrom } = setup;
    this.#valid = resumeFrom?.valid;
    this.#temperature = resumeFrom?.temperature;
    this.#metrics = new MetricAggregator(resumeFrom?.metrics);
    const rates = new LearningRates(schedule.learningRateAt, resumeFrom?.learningRate);
    this.#usesGradients = resumeFrom?.state.gradient !== undefined;
    const contextFor = (plugin: Plugin): Context => ({
      ...createContext(plugin, {
        ...setup,
        rates,
        stepRunner: () => this.#stepRunner,
        at: () => events.at,
        log: (key, value) =>
          host.post({ hook: 'onMetric', event: this.#metrics.record(key, value, events.at) }, plugin),
        logArtifact: (event) => host.post({ hook: 'onArtifact', event }, plugin),
        holdsGradient: (step) => {
          this.#usesGradients = true;
          return this.#holdsGradient(step);
        },
        requestSnapshot: () => {
          this.#snapshotWanted = setup.snapshots !== undefined;
        },
        weightsReplaced: () => {
          this.#valid = undefined;
        },
      }),
      ...setup.context,
    });
    const profile = setup.run.options.profile ? new RunProfile(setup.run.workers) : undefined;
    const host = new PluginHost(plugins, contextFor, interrupter, setup.warn, profile?.addHooks.bind(profile));
    const events = new EventProcessor(host, this.#metrics, interrupter, resumeFrom?.position);
    this.#parts = { schedule, rates, workers, interrupter, host, events, profile };
    this.#stepRunner = new StepRunner(this.#parts);
    this.#stepRunner.trainSeconds = resumeFrom?.trainSeconds ?? 0;
    this.#stepRunner.trainedSamples = resumeFrom?.trainedSamples ?? 0;
  }

  /** It never rejects: a failure is in the outcome. */
  async run(): Promise<RunOutcome> {
    const { schedule, workers, interrupter, host, events, profile } = this.#parts;
    const { run, resumeFrom, snapshots, keepTrace } = this.setup;
    const started = performance.now();
    await this.#guarded(async () => {
      if (resumeFrom) await workers.writeState(resumeFrom.state);
      const { epoch, step, stats } = events.position;
      this.#stepRunner.prepare({ epoch, afterStep: step, afterItems: stats.samples });
      await host.start(resumeFrom?.plugins);
      if (!resumeFrom) await events.device(deviceNames(run));
      // A stop never skips the validation of the epoch under way, even one that comes as a run resumes.
      if (isMidEpoch(events.position) && !interrupter.aborted) await this.#runEpoch();
      while (events.position.epoch <= schedule.epochs && !interrupter.halted) await this.#runEpoch();
      // No snapshot can follow `onTrainEnd`, so this one is what a run that is cut in its test split goes on from.
      if (this.#sizeOf('test') > 0 && this.#lastSnapshot?.position !== events.position) this.#snapshotWanted = true;
      await this.#snapshotIfDue();
      await this.#scoreFinalWeights();
    });
    await this.#guarded(() => this.#keepWeights());
    await this.#lastSnapshot?.handedOver;
    await this.#guarded(async () => snapshots?.drain?.());
    if (profile) await this.#guarded(async () => keepTrace?.(profile.trace));
    // Taken once, so that every plugin, the result and run.json report the same times.
    const runSeconds = (performance.now() - started) / 1000;
    const times = { pluginSeconds: host.pluginSeconds, runSeconds, ...(profile && { profile: profile.rows }) };
    await host.end(() => this.#outcome(times));
    interrupter.close();
    return this.#outcome(times);
  }

  async #runEpoch(): Promise<void> {
    const { interrupter, events } = this.#parts;
    const { phase } = events.position;
    if (!isMidEpoch(events.position) && this.#stopAtStepLimit()) return;
    await events.startEpoch();
    if (phase === 'train') {
      await this.#runSplit('train', () => this.#train());
      await this.#snapshotIfDue();
    }
    if (interrupter.aborted) return;
    if (phase !== 'closing' && this.#sizeOf('valid') > 0) {
      this.#valid = await this.#runSplit('valid', () => this.#stepRunner.evaluate('valid'));
    }
    if (interrupter.halted) return;
    await events.endEpoch();
    await this.#snapshotIfDue();
  }

  /** Its scores, if it ran to its end. */
  async #runSplit(split: Split, work: () => Promise<void>): Promise<Scores | undefined> {
    const { interrupter, events } = this.#parts;
    await events.startSplit(split, this.#sizeOf(split));
    await this.#guarded(work);
    this.#stepRunner.idle = true;
    // A resumed run ends this split again, so a run that is cut short saves itself before it does.
    if (interrupter.halted && split !== 'test') await this.#snapshotIfDue();
    const isWhole = events.position.stats.samples === this.#sizeOf(split);
    const scores = await events.endSplit();
    return isWhole ? scores : undefined;
  }

  async #train(): Promise<void> {
    this.#valid = undefined;
    await this.#stepRunner.train(
      () => this.#snapshotWanted,
      () => this.#snapshotIfDue(),
    );
    if (this.#parts.events.position.stats.samples < this.#sizeOf('train')) this.#stopAtStepLimit();
  }

  #sizeOf(split: Split): number {
    return this.#parts.workers.sizeOf(split, this.#parts.events.at.epoch);
  }

  #stopAtStepLimit(): boolean {
    const { schedule, interrupter, events } = this.#parts;
    const reached = events.position.step >= (schedule.maxSteps ?? Infinity);
    if (reached) interrupter.stop(`reached the step limit of ${schedule.maxSteps}`);
    return reached;
  }

  /** Only while the workers are idle and every step that ran has been delivered. */
  async #snapshotIfDue(): Promise<void> {
    const { workers, interrupter, host, events } = this.#parts;
    const { snapshots } = this.setup;
    const isDue = this.#snapshotWanted || (interrupter.halted && snapshots?.keepsUnfinished);
    if (!snapshots || this.#sealed || !isDue) return;
    this.#snapshotWanted = false;
    this.#sealed = interrupter.halted;
    // A logger that could not write has missed steps, and a checkpoint from here on would keep that gap for good.
    if (!this.#isHealthy || interrupter.error?.code === 'IO_FAILED') return;
    await this.#lastSnapshot?.handedOver;
    const plugins = await host.saveStates();
    if (!plugins) return;
    const { trainSeconds, trainedSamples } = this.#stepRunner;
    const { position } = events;
    const metrics = this.#metrics.save(snapshots.metricEpochs);
    const temperature = await this.#fitTemperature();
    const standing = { position, valid: this.#valid, temperature, metrics, trainSeconds, trainedSamples };
    // A resumed run may come to a plugin's first request with no step in between.
    const endsWithoutStep =
      interrupter.halted || position.phase !== 'train' || position.stats.samples === this.#sizeOf('train');
    const withGradient = (this.#usesGradients || endsWithoutStep) && this.#holdsGradient(position.step);
    const [step, state] = await Promise.all([this.#stepRunner.stepReached(), workers.readState(withGradient)]);
    const learningRate = this.#parts.rates.fixed;
    const handedOver = this.#guarded(async () => {
      // The workers have their next span by then, so they wait for none of this.
      await setImmediate();
      if (step === position.step && Object.values(state).every(allFinite))
        snapshots.save({ ...standing, learningRate, state, plugins });
    });
    this.#lastSnapshot = { position, handedOver };
  }

  async #scoreFinalWeights(): Promise<void> {
    const { workers, interrupter, host, events } = this.#parts;
    if (interrupter.aborted) return;
    await host.deliver([{ hook: 'onTrainEnd', event: events.at }]);
    const range = { epoch: events.at.epoch, first: 0, end: this.#sizeOf('valid') };
    if (range.end > 0 && !this.#valid && !interrupter.aborted) {
      this.#valid = scoresOf(sumStats(await workers.score('valid', range)));
    }
    if (this.#sizeOf('test') === 0 || interrupter.aborted) return;
    this.#test = await this.#runSplit('test', () => this.#stepRunner.evaluate('test'));
  }

  async #keepWeights(): Promise<void> {
    const { workers, events } = this.#parts;
    if (!this.#isHealthy) return;
    const { weights } = await workers.readState();
    if (allFinite(weights)) this.setup.keepWeights?.(weights, await this.#fitTemperature());
    else events.diverge(`The weights after step ${events.at.step} are not finite`);
  }

  async #fitTemperature(): Promise<number | undefined> {
    if (this.#valid) this.#temperature = await this.#parts.workers.temperature?.();
    return this.#temperature;
  }

  #holdsGradient(step: number): boolean {
    const { resumeFrom } = this.setup;
    return step > (resumeFrom?.position.step ?? 0) || resumeFrom?.state.gradient !== undefined;
  }

  get #isHealthy(): boolean {
    return this.#parts.workers.isHealthy && !this.#parts.events.diverged;
  }

  async #guarded(work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (cause) {
      const known = cause instanceof MnistTrainError;
      this.#parts.interrupter.fail(known ? cause : new MnistTrainError('WORKER_FAILED', messageOf(cause), { cause }));
    }
  }

  #outcome(times: Pick<RunOutcome, 'pluginSeconds' | 'runSeconds' | 'profile'>): RunOutcome {
    const { interrupter, events } = this.#parts;
    const { trainSeconds, trainedSamples } = this.#stepRunner;
    return {
      status: interrupter.status,
      stopReason: interrupter.stopReason,
      error: interrupter.error,
      epochs: events.position.epochsBegun,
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
