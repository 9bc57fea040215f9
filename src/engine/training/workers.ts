// What the trainer leads. pooled-workers.ts has the real ones; mnist-train/testing plays a script in their place.
import type { Split } from '../core/values.js';
import type { Context, Weights } from '../events/contract.js';
import type { EvalBatch } from '../events/event-processor.js';
import type { ReplicaState, Span } from '../parallel/rank.js';
import type { SpanReport } from '../parallel/step.js';
import type { Pace } from './span-pacer.js';

/** Calls are answered in the order in which they are made. */
export interface Workers extends Pick<Context, 'samples' | 'restoreWeights' | 'predict' | 'memory' | 'releaseMemory'> {
  readonly pace: Pace;
  /** The backend's guess, if it has one. */
  readonly stepSeconds?: number;
  /** False once a worker has failed, after which the replicas may disagree or be gone. */
  readonly sound: boolean;
  /** In seconds, for `trainSeconds`. */
  now(): number;
  sizeOf(split: Split, epoch: number): number;
  /** A report from each rank. */
  train(span: Span): Promise<SpanReport[]>;
  /** Names the span that is likely to come next, so that it can start sooner. */
  prepare?(span: Span): void;
  /** The samples `first` to before `end`, in batches. */
  score(split: 'valid' | 'test', range: { epoch: number; first: number; end: number }): Promise<EvalBatch[]>;
  /** Of the present weights, on the validation samples. Only while the workers are idle. */
  temperature?(): Promise<number | undefined>;
  tensors(vector: 'weights' | 'gradient'): Promise<Weights['tensors']>;
  readState(withGradient?: boolean): Promise<ReplicaState>;
  writeState(state: ReplicaState): Promise<void>;
}

/** How far a run goes, and at which rates. */
export interface Course {
  epochs: number;
  maxSteps?: number;
  plannedSteps: number;
  batchSize: number;
  validBatchSize: number;
  learningRateAt(step: number): number;
}
