import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Tally } from '../engine/backends/backend.js';
import type { Scores } from '../engine/core/values.js';
import { checkPlugin } from '../engine/events/check-plugin.js';
import type { Context, Metric, Plugin, RunOutcome, Weights } from '../engine/events/contract.js';
import { EventProcessor } from '../engine/events/event-processor.js';
import { MetricBook, type Series } from '../engine/events/metric-book.js';
import { PluginHost } from '../engine/events/plugin-host.js';
import { EMPTY_TALLY } from '../engine/events/split-progress.js';
import { Interrupter } from '../engine/parallel/interrupter.js';
import { deviceNames } from '../engine/runs/result.js';
import { reportingCalls } from '../engine/training/context.js';
import { memoryLogger } from '../plugins/loggers/memory-logger.js';
import { BATCH_SIZE, type CheckedScript, type Checkpoint, checkScript, LEARNING_RATE, type Script } from './script.js';
import { ScriptedDevice } from './scripted-device.js';

export interface PlayedRun extends RunOutcome {
  /** The engine's and the plugins', in order. */
  metrics: Metric[];
  /** The values of one metric. The split defaults to `train`. */
  values(name: string, split?: Metric['split']): Metric['value'][];
  warnings: string[];
  checkpoints: Checkpoint[];
  /** How often `releaseMemory` was called. */
  cleanups: number;
  /** What `restoreWeights` was given. */
  restored: Weights[];
}

const STEP_SECONDS = 0.001;

/** Plays a script through the engine's own plugin host, with no training. Like `train`, it rejects if the run fails. */
export async function playRun(plugins: Plugin | readonly Plugin[], script: Script = {}): Promise<PlayedRun> {
  const list = [plugins].flat();
  for (const plugin of list) checkPlugin(plugin);
  return new Player(list, checkScript(script)).play();
}

class Player {
  readonly #interrupter = new Interrupter();
  readonly #heard = memoryLogger();
  readonly #warnings = new Set<string>();
  readonly #checkpoints: Checkpoint[] = [];
  readonly #resumed?: { metrics: Series[]; tally: Tally };
  readonly #book: MetricBook;
  readonly #device: ScriptedDevice;
  readonly #host: PluginHost;
  readonly #events: EventProcessor;
  #checkpointWanted = false;
  #valid?: Scores;

  constructor(
    plugins: Plugin[],
    private readonly script: CheckedScript,
  ) {
    const { resumeFrom } = script;
    this.#resumed = resumeFrom?.engine as { metrics: Series[]; tally: Tally } | undefined;
    this.#book = new MetricBook(this.#resumed?.metrics);
    this.#device = new ScriptedDevice(script, () => this.#events.at.step);
    const listener = { name: 'playRun', onMetric: this.#heard.onMetric };
    this.#host = new PluginHost([...plugins, listener], (plugin) => this.#contextFor(plugin), this.#interrupter);
    const start = resumeFrom && { step: resumeFrom.step, epoch: Math.min(resumeFrom.epoch, script.epochs.length) };
    this.#events = new EventProcessor(this.#host, this.#book, this.#interrupter, start);
  }

  async play(): Promise<PlayedRun> {
    const { run, epochs, resumeFrom } = this.script;
    const started = performance.now();
    await this.#host.start(run, resumeFrom?.states);
    if (!resumeFrom) await this.#events.device(deviceNames(run));
    for (let epoch = resumeFrom?.epoch ?? 1; epoch <= epochs.length && !this.#interrupter.halted; epoch++) {
      await this.#playEpoch(epoch, (epoch === resumeFrom?.epoch && this.#resumed?.tally) || EMPTY_TALLY);
    }
    if (!this.#interrupter.aborted) await this.#host.deliver([{ hook: 'onTrainEnd', event: { ...this.#events.at } }]);
    await this.#host.end(() => this.#outcome(started));
    this.#interrupter.close();
    if (this.#interrupter.error) throw this.#interrupter.error;
    const [{ metrics, values }, { cleanups, restored }] = [this.#heard, this.#device];
    const [warnings, checkpoints] = [[...this.#warnings], this.#checkpoints];
    return { ...this.#outcome(started), metrics, values, warnings, checkpoints, cleanups, restored };
  }

  async #playEpoch(epoch: number, carried: Tally): Promise<void> {
    const [events, { steps, valid }] = [this.#events, this.script.epochs[epoch - 1]];
    await events.startEpoch(epoch);
    await events.startSplit('train', steps.length * BATCH_SIZE, carried);
    for (const step of steps.slice(carried.samples / BATCH_SIZE)) {
      if (this.#interrupter.halted) break;
      await this.#playStep(typeof step === 'number' ? { loss: step, accuracy: 0 } : step);
      await this.#checkpointIfWanted(epoch, events.tally);
    }
    const train = await events.endSplit();
    this.#valid = undefined;
    if (valid && !this.#interrupter.aborted) {
      await events.startSplit('valid', BATCH_SIZE);
      const batch = { ...tallyOf(valid), predictions: this.#device.predictions(BATCH_SIZE), seconds: STEP_SECONDS };
      await this.#whileBusy(() => events.evalBatches([batch]));
      this.#valid = await events.endSplit();
    }
    await events.endEpoch(train, this.#valid);
    await this.#checkpointIfWanted(epoch + 1, EMPTY_TALLY);
  }

  async #playStep(scores: Scores): Promise<void> {
    const record = { ...tallyOf(scores), learningRate: LEARNING_RATE, seconds: STEP_SECONDS };
    await this.#whileBusy(() => this.#events.steps([{ records: [record], ending: 'go' }]));
    const { step } = this.#events.at;
    if (!this.#interrupter.error) await this.#events.pause(this.#host.pausesAt(step));
    this.#checkpointWanted ||= step === this.script.checkpointAt;
  }

  /** Timers get their turn first, as they do while real workers compute. */
  async #whileBusy(deliver: () => Promise<void>): Promise<void> {
    this.#device.idle = false;
    await nextTurn();
    await deliver();
    this.#device.idle = true;
  }

  async #checkpointIfWanted(epoch: number, tally: Tally): Promise<void> {
    if (!this.#checkpointWanted) return;
    this.#checkpointWanted = false;
    const states = await this.#host.saveStates();
    const engine = { metrics: this.#book.save(), tally };
    if (states) this.#checkpoints.push({ step: this.#events.at.step, epoch, states, engine });
  }

  #contextFor(plugin: Plugin): Context {
    const reporting = reportingCalls(plugin, {
      run: this.script.run,
      interrupter: this.#interrupter,
      log: (key, value) => this.#host.post(this.#book.record(key, value, this.#events.at), plugin),
      warn: (message) => this.#warnings.add(message),
      requestSnapshot: () => {
        this.#checkpointWanted = true;
      },
    });
    return { ...reporting, ...this.#device.calls(), ...this.script.context };
  }

  #outcome(started: number): RunOutcome {
    const { status, stopReason, error } = this.#interrupter;
    const { step: steps, epoch: epochs } = this.#events.at;
    return {
      ...{ status, stopReason, error, epochs, steps },
      valid: this.#valid,
      trainSeconds: steps * STEP_SECONDS,
      imagesPerSecond: BATCH_SIZE / STEP_SECONDS,
      summary: this.#book.summary(),
      pluginSeconds: this.#host.pluginSeconds.slice(0, -1),
      runSeconds: (performance.now() - started) / 1000,
    };
  }
}

function tallyOf({ loss, accuracy }: Scores): Tally {
  return { samples: BATCH_SIZE, lossSum: loss * BATCH_SIZE, correct: accuracy * BATCH_SIZE };
}
