// Decides when a run's state is captured, and gathers it into a snapshot. runs/checkpoint-writer.ts writes that to disk.

import { setImmediate } from 'node:timers/promises';
import { allFinite } from '../core/math.js';
import type { Position } from '../events/position.js';
import type { Snapshot } from '../runs/checkpoint-file.js';
import type { RunParts, StepRunner } from './step-runner.js';

export interface SnapshotSink {
  /** Whether to take a snapshot when the run ends early. One is always taken when a plugin requests it. */
  keepsUnfinished: boolean;
  /** How many of each metric's last epochs a snapshot has. By default, all. */
  metricEpochs?: number;
  save(snapshot: Snapshot): void;
  /** Resolves once every snapshot is stored. It is awaited before `onRunEnd`. */
  drain?(): Promise<void>;
}

/** The part of a snapshot that only the trainer knows. */
type TrainerState = (
  metricEpochs?: number,
) => Promise<Pick<Snapshot, 'valid' | 'temperature' | 'leastLead' | 'metrics' | 'steering' | 'sampleLosses'>>;

export class Checkpointer {
  #requested = false;
  /** Whether a plugin has read gradients. If so, snapshots must include them. */
  #usesGradients: boolean;
  /** Set by the final snapshot of a run that ends early. Later events are not part of a resumed run. */
  #sealed = false;
  #last?: { position: Position; handedOver: Promise<void> };

  constructor(
    private readonly parts: RunParts,
    private readonly stepRunner: StepRunner,
    private readonly trainerState: TrainerState,
    private readonly sink?: SnapshotSink,
    private readonly resumedFrom?: Snapshot,
  ) {
    this.#usesGradients = resumedFrom?.state.gradient !== undefined;
  }

  get isRequested(): boolean {
    return this.#requested;
  }

  request(): void {
    this.#requested = this.sink !== undefined;
  }

  requestUnlessCurrent(): void {
    if (this.#last?.position !== this.parts.events.position) this.request();
  }

  /** Later snapshots include the gradient. Returns false if the workers hold none after `step`. */
  noteGradientUse(step: number): boolean {
    this.#usesGradients = true;
    return this.#holdsGradient(step);
  }

  /** Call it only while the workers are idle and every step that ran has been delivered. */
  async saveIfDue(): Promise<void> {
    const { sink, stepRunner } = this;
    const { workers, interrupter, host, events, rates } = this.parts;
    const isDue = this.#requested || (interrupter.halted && sink?.keepsUnfinished);
    if (!sink || this.#sealed || !isDue) return;
    this.#requested = false;
    this.#sealed = interrupter.halted;
    // A logger that could not write has missed steps, and a later checkpoint would make that gap permanent.
    if (!workers.isHealthy || events.diverged || interrupter.error?.code === 'IO_FAILED') return;
    await this.#last?.handedOver;
    const plugins = await host.saveStates();
    if (!plugins) return;

    const { trainSeconds, trainedSamples } = stepRunner;
    const { position } = events;
    const progress = { position, ...(await this.trainerState(sink.metricEpochs)), trainSeconds, trainedSamples };
    // A resumed run may reach a plugin's first request for gradients with no step in between.
    const endsWithoutStep =
      interrupter.halted ||
      position.phase !== 'train' ||
      position.stats.samples === workers.sizeOf('train', events.at.epoch);
    const withGradient = (this.#usesGradients || endsWithoutStep) && this.#holdsGradient(position.step);
    const [step, state] = await Promise.all([stepRunner.stepReached(), workers.readState(withGradient)]);
    const learningRate = rates.fixed;
    const provisional = host.isProvisional || undefined;
    const handedOver = interrupter.guard(async () => {
      // Yields first, so that the workers get their next step group without waiting for this check.
      await setImmediate();
      if (step === position.step && Object.values(state).every(allFinite))
        sink.save({ ...progress, provisional, learningRate, state, plugins });
    });
    this.#last = { position, handedOver };
  }

  /** Waits until every snapshot is stored. */
  async drain(): Promise<void> {
    await this.#last?.handedOver;
    await this.sink?.drain?.();
  }

  #holdsGradient(step: number): boolean {
    const { resumedFrom } = this;
    return step > (resumedFrom?.position.step ?? 0) || resumedFrom?.state.gradient !== undefined;
  }
}
