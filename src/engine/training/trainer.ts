import { allFinite } from '../core/math.js';
import type { Scores, Split } from '../core/values.js';
import type { Context, Plugin, RunInfo, RunOutcome } from '../events/contract.js';
import { EventProcessor } from '../events/event-processor.js';
import { MetricAggregator } from '../events/metric-summary.js';
import { PluginHost } from '../events/plugin-host.js';
import { isMidEpoch } from '../events/position.js';
import type { Interrupter } from '../parallel/interrupter.js';
import { type Calibration, calibrationOf } from '../recipe/calibration.js';
import { scoresOf, sumStats } from '../recipe/loss.js';
import type { Snapshot } from '../runs/checkpoint-file.js';
import { deviceNames } from '../runs/result.js';
import type { SnapshotSink } from './checkpointer.js';
import { Checkpointer } from './checkpointer.js';
import { createContext } from './context.js';
import { LearningRates } from './learning-rates.js';
import { RunProfile } from './profile.js';
import { SteeringState } from './steering.js';
import { type RunParts, StepRunner } from './step-runner.js';
import type { Schedule, Workers } from './workers.js';

export interface TrainerSetup {
  run: RunInfo;
  schedule: Schedule;
  workers: Workers;
  interrupter: Interrupter;
  plugins: readonly Plugin[];
  warn(message: string): void;
  /** Receives the final weights before `onRunEnd`, if they are valid. */
  keepWeights?(weights: Float32Array, calibration: Calibration): void;
  /** Gets the trace of a profiled run before `onRunEnd`. */
  keepTrace?(json: string): void;
  /** A warning that is given before the first step, unless a plugin has set the samples' order or weights. */
  imbalance?: string;
  snapshots?: SnapshotSink;
  resumeFrom?: Snapshot;
  /** Overrides methods of every plugin's context. */
  context?: Partial<Context>;
}

/** Drives one run through its epochs, on workers that have already started. */
export class Trainer {
  readonly #parts: RunParts;
  readonly #metrics: MetricAggregator;
  readonly #stepRunner: StepRunner;
  readonly #checkpointer: Checkpointer;
  readonly #steering: SteeringState;
  /** The scores of the current weights. */
  #valid?: Scores;
  #test?: Scores;
  /** Fitted for the weights that were last validated. */
  #calibration: Calibration;

  constructor(private readonly setup: TrainerSetup) {
    const { schedule, workers, interrupter, plugins, resumeFrom } = setup;
    this.#valid = resumeFrom?.valid;
    this.#calibration = calibrationOf(resumeFrom ?? {});
    this.#metrics = new MetricAggregator(resumeFrom?.metrics);
    const rates = new LearningRates(schedule.learningRateAt, resumeFrom?.learningRate);
    this.#steering = new SteeringState(workers);
    const contextFor = (plugin: Plugin): Context => ({
      ...createContext(plugin, {
        ...setup,
        rates,
        steering: this.#steering,
        stepRunner: () => this.#stepRunner,
        at: () => events.at,
        log: (key, value) =>
          host.post({ hook: 'onMetric', event: this.#metrics.record(key, value, events.at) }, plugin),
        logArtifact: (event) => host.post({ hook: 'onArtifact', event }, plugin),
        holdsGradient: (step) => this.#checkpointer.noteGradientUse(step),
        requestSnapshot: () => this.#checkpointer.request(),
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
    const state = async (metricEpochs?: number) => ({
      metrics: this.#metrics.save(metricEpochs),
      ...(await this.#calibrate()),
      valid: this.#valid,
      steering: this.#steering.current,
      sampleLosses: await workers.sampleLosses(),
    });
    this.#checkpointer = new Checkpointer(this.#parts, this.#stepRunner, state, setup.snapshots, resumeFrom);
  }

  /** Never rejects: a failure is reported in the outcome. */
  async run(): Promise<RunOutcome> {
    const { schedule, workers, interrupter, host, events, profile } = this.#parts;
    const { run, resumeFrom, keepTrace } = this.setup;
    const started = performance.now();
    await interrupter.guard(async () => {
      const { epoch, step, stats } = events.position;
      if (resumeFrom) await workers.writeState(resumeFrom.state, resumeFrom.sampleLosses);
      if (resumeFrom?.steering) this.#steering.apply(resumeFrom.steering, epoch);
      this.#stepRunner.prepare({ epoch, afterStep: step, afterItems: stats.samples });
      await host.start(resumeFrom?.plugins);
      if (!resumeFrom) await events.device(deviceNames(run));
      // A stop never skips the current epoch's validation, even if it is requested just as the run resumes.
      if (isMidEpoch(events.position) && !interrupter.aborted) await this.#runEpoch();
      while (events.position.epoch <= schedule.epochs && !interrupter.halted) await this.#runEpoch();
      // No snapshot can follow `onTrainEnd`, so a run that is interrupted in its test split resumes from this one.
      if (this.#sizeOf('test') > 0) this.#checkpointer.requestUnlessCurrent();
      await this.#checkpointer.saveIfDue();
      await this.#scoreFinalWeights();
    });
    await interrupter.guard(() => this.#keepWeights());
    await interrupter.guard(() => this.#checkpointer.drain());
    if (profile) await interrupter.guard(async () => keepTrace?.(profile.trace));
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
    const steering = this.#steering;
    steering.isRepeating = isMidEpoch(events.position);
    steering.takesOrder = true;
    await events.startEpoch();
    steering.takesOrder = false;
    steering.isRepeating &&= events.position.stats.samples > 0;
    if (phase === 'train') {
      await this.#runSplit('train', () => this.#train());
      await this.#checkpointer.saveIfDue();
    }
    if (interrupter.aborted) return;
    if (phase !== 'closing' && this.#sizeOf('valid') > 0) {
      this.#valid = await this.#runSplit('valid', () => this.#stepRunner.evaluate('valid'));
    }
    if (interrupter.halted) return;
    await events.endEpoch();
    steering.endEpoch();
    await this.#checkpointer.saveIfDue();
  }

  /** Returns the split's scores, if the split ran to its end. */
  async #runSplit(split: Split, work: () => Promise<void>): Promise<Scores | undefined> {
    const { interrupter, events } = this.#parts;
    await events.startSplit(split, this.#sizeOf(split));
    this.#steering.isRepeating = false;
    await interrupter.guard(work);
    this.#stepRunner.idle = true;
    // A resumed run ends this split again, so an interrupted run must take its snapshot before the split ends.
    if (interrupter.halted && split !== 'test') await this.#checkpointer.saveIfDue();
    const isWhole = events.position.stats.samples === this.#sizeOf(split);
    const scores = await events.endSplit();
    return isWhole ? scores : undefined;
  }

  async #train(): Promise<void> {
    const { imbalance, warn } = this.setup;
    const { order, sampleWeights } = this.#steering.current;
    if (imbalance && !order && !sampleWeights) warn(imbalance);
    this.#valid = undefined;
    await this.#stepRunner.train(
      () => this.#checkpointer.isRequested,
      () => this.#checkpointer.saveIfDue(),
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
    if (allFinite(weights)) this.setup.keepWeights?.(weights, await this.#calibrate());
    else events.diverge(`The weights after step ${events.at.step} are not finite`);
  }

  async #calibrate(): Promise<Calibration> {
    if (this.#valid) this.#calibration = (await this.#parts.workers.calibration?.()) ?? {};
    return this.#calibration;
  }

  get #isHealthy(): boolean {
    return this.#parts.workers.isHealthy && !this.#parts.events.diverged;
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
