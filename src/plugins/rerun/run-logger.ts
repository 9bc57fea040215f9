import { randomUUID } from 'node:crypto';
import { join, resolve } from 'node:path';
import type { Artifact, At, Context, EvalBatchEvent, HookEvents, Metric, RunOutcome, StepEvent } from '../../index.js';
import { count } from '../support.js';
import { logArtifact, MAX_SHOWN, type Shown } from './artifacts.js';
import { dashboard } from './dashboard.js';
import { sendBlueprint } from './encoder/blueprint.js';
import { StoreEncoder, type Times } from './encoder/chunk.js';
import { DATA } from './encoder/components.js';
import type { Message } from './encoder/messages.js';
import { type Counters, MetricLogger } from './metric-logger.js';
import { RECORDING_NAME, type RerunOptions } from './options.js';
import { Overview, type ShownScore } from './overview.js';
import { RecordingFile } from './recording-file.js';
import type { LiveStream } from './server/live-stream.js';
import type { ViewerServer } from './server/server.js';
import { logOutcome, logSplitEnd } from './summaries.js';
import { ValidationLogger, type ValidationResults } from './validation-logger.js';

/** How long a row may wait in memory, and so about how much a killed run loses. */
const FLUSH_MILLISECONDS = 500;

export type SavedRun = {
  id: string;
  length: number;
  checksum?: number;
  elapsedMilliseconds: number;
  counters: Counters;
  findings: ValidationResults | null;
  /** The last step of each epoch, from epoch 1. */
  epochEnds: number[];
  artifacts?: Shown[];
  /** The loss of the validation pass that the dashboard shows. */
  validLoss?: number;
  score?: ShownScore;
};

/** Turns one run's events into a recording, and sends that to a file and a live stream. */
export class RunLogger {
  readonly #encoder: StoreEncoder;
  readonly #metrics: MetricLogger;
  readonly #validation: ValidationLogger;
  readonly #overview: Overview;
  readonly #epochEnds: number[];
  readonly #artifacts: Map<string, Shown>;
  /** When the run would have started, had it never been interrupted. */
  readonly #origin: number;
  readonly #timer: NodeJS.Timeout;
  #shownLayout = '';
  #validLoss?: number;

  static async start(options: RerunOptions, context: Context, saved?: SavedRun): Promise<RunLogger | undefined> {
    const { run } = context;
    const stream = (options.server as ViewerServer | undefined)?.stream;
    const path = options.file === undefined ? run.dir && join(run.dir, RECORDING_NAME) : resolve(options.file);
    if (!path && !stream) {
      context.warn(
        'The rerun plugin has nowhere to log to. Give the plugin a file or a server, or give the run an out folder.',
      );
      return undefined;
    }
    const continuation = saved && { ...saved, replay: (message: Message) => stream?.publish(message) };
    const file = path ? await RecordingFile.open(path, context, continuation) : undefined;
    return new RunLogger(context, options.previewSamples ?? (run.options.quick ? 4 : 8), file, stream, saved);
  }

  private constructor(
    private readonly context: Context,
    previews: number,
    private readonly recording: RecordingFile | undefined,
    private readonly stream: LiveStream | undefined,
    saved: SavedRun | undefined,
  ) {
    const { name } = context.run;
    const id = saved?.id ?? `${name}/${randomUUID()}`;
    this.#origin = Date.now() - (saved?.elapsedMilliseconds ?? 0);
    this.#epochEnds = saved?.epochEnds ?? [];
    this.#validLoss = saved?.validLoss;
    this.#artifacts = new Map(saved?.artifacts?.map((shown) => [`${shown.kind} ${shown.name}`, shown]));
    this.#encoder = new StoreEncoder({ kind: 'recording', id }, this.#send);
    this.#metrics = new MetricLogger(this.#encoder, this.#origin, context.warn, saved?.counters);
    this.#validation = new ValidationLogger(this.#encoder, context, previews, saved?.findings);
    this.#overview = new Overview(this.#encoder, context.run, saved?.score);
    if (!recording?.continued) {
      const { name: title, start_time: start } = DATA.RecordingInfo;
      this.#encoder.announce();
      this.#encoder.log('/__properties', {}, title.of(name), start.of(this.#origin * 1e6));
      this.#overview.logStart();
      this.#validation.logGalleryImages();
      recording?.flush();
    }
    this.#timer = setInterval(() => this.flush(), FLUSH_MILLISECONDS).unref();
  }

  get file(): string | undefined {
    return this.recording?.path;
  }

  step({ batchSize }: StepEvent): void {
    this.#metrics.counters.samples.train += batchSize;
  }

  evalBatch(batch: EvalBatchEvent): void {
    this.#metrics.counters.samples[batch.split] += batch.predictions.classes.length;
    if (batch.split === 'valid') this.#validation.add(batch);
  }

  metric(metric: Metric): void {
    this.#metrics.add(metric);
  }

  artifact(artifact: Artifact): void {
    const { kind, name } = artifact;
    const hasCaption = Boolean(
      this.#artifacts.get(`${kind} ${name}`)?.hasCaption || ('caption' in artifact && artifact.caption),
    );
    this.#artifacts.set(`${kind} ${name}`, { kind, name, hasCaption });
    if (this.#artifacts.size > MAX_SHOWN) {
      this.context.warn(
        `The Rerun dashboard shows the first ${MAX_SHOWN} images and histograms. The rest are in the viewer's streams panel.`,
      );
    }
    logArtifact(this.#encoder, artifact, this.#timesOf(artifact));
  }

  splitEnd(event: HookEvents['onSplitEnd']): void {
    const { step, epoch, split, loss, accuracy, progress } = event;
    const { options, data } = this.context.run;
    const times = this.#timesOf(event);
    this.#epochEnds[epoch - 1] = step;
    logSplitEnd(this.#encoder, event, times);
    const isHeadline = split === 'train' ? data.samples.valid === 0 : progress.items === progress.total;
    if (isHeadline && loss !== undefined && accuracy !== undefined) {
      const subject = `after epoch ${epoch} of ${options.epochs}, step ${count(step)}`;
      this.#overview.logScores({ split, loss, accuracy }, subject, times);
    }
    if (split !== 'valid') return;
    this.#validation.finish(times);
    this.#validLoss = event.loss;
  }

  /** If a plugin restored other weights after the last validation, logs the results of the saved model instead. */
  async showSavedModel({ status, valid, test, steps: step, epochs: epoch }: RunOutcome): Promise<void> {
    if (!valid || valid.loss === this.#validLoss || (status !== 'completed' && status !== 'stopped')) return;
    const times = this.#timesOf({ step, epoch });
    await this.#validation.showCurrentWeights(this.context, times);
    if (!test) this.#overview.logScores({ split: 'valid', ...valid }, 'of the saved model', times);
  }

  flush(): void {
    this.#metrics.flush();
    // A new blueprint resets the user's arrangement of the viewer, so one is sent only when the panels change.
    const layout = dashboard(this.context.run, this.#metrics.counters, this.#validation.pictures, [
      ...this.#artifacts.values(),
    ]);
    const described = JSON.stringify(layout);
    if (described !== this.#shownLayout) sendBlueprint(layout, this.#send);
    this.#shownLayout = described;
    this.recording?.flush();
  }

  save(): SavedRun {
    this.flush();
    return {
      id: this.#encoder.store.id,
      length: this.recording?.length ?? 0,
      checksum: this.recording?.checksum,
      elapsedMilliseconds: Date.now() - this.#origin,
      counters: this.#metrics.counters,
      findings: this.#validation.findings,
      epochEnds: this.#epochEnds,
      artifacts: [...this.#artifacts.values()],
      validLoss: this.#validLoss,
      score: this.#overview.score,
    };
  }

  end(outcome: RunOutcome): void {
    clearInterval(this.#timer);
    this.flush();
    logOutcome(this.#encoder, { ...outcome, summary: this.#metrics.recordedOf(outcome.summary) }, this.#epochEnds);
    this.#overview.logEnd(outcome, this.#timesOf({ step: outcome.steps, epoch: Math.max(1, outcome.epochs) }));
    this.recording?.finish();
  }

  #timesOf({ step, epoch }: At): Times {
    return { step: [step], epoch: [epoch], elapsed: [(Date.now() - this.#origin) * 1e6] };
  }

  readonly #send = (message: Message): void => {
    this.recording?.write(message);
    this.stream?.publish(message);
  };
}
