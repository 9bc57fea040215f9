// A step group: consecutive steps that a worker runs as one task.

import type { Steps } from '../backends/backend.js';
import type { HookRunner } from '../backends/worker-hooks.js';
import { type Profiler, Section, type Timeline } from '../core/profiler.js';
import type { BatchStats } from '../recipe/loss.js';
import type { Decision, StepCoordinator } from './step-coordinator.js';
import type { GradientSync } from './sync/strategy.js';

export interface StepRecord extends BatchStats {
  seconds: number;
  /** What class and sample weights multiply the step's loss by. It is applied to the sum over all ranks, which is exact. */
  lossGain?: number;
}

export interface StepGroupReport {
  records: StepRecord[];
  /** The coordinator's last decision: `go` if the group ran to its full length. */
  ending: Decision;
  /** Set if a plugin's worker hook failed on this rank. All ranks then abandoned the step after the last record. */
  failure?: string;
  timeline?: Timeline;
}

/** A report with `RECORD_FIELDS` numbers for each record. Objects would take a millisecond to pass between threads. */
export interface PackedReport extends Omit<StepGroupReport, 'records'> {
  records: Float64Array;
}

const RECORD_FIELDS = 5;

export function stepsIn({ records }: PackedReport): number {
  return records.length / RECORD_FIELDS;
}

export function unpackReport({ records: packed, ...rest }: PackedReport): StepGroupReport {
  const records: StepRecord[] = [];
  for (let at = 0; at < packed.length; ) {
    records.push({
      samples: packed[at++],
      lossSum: packed[at++],
      correct: packed[at++],
      seconds: packed[at++],
      lossGain: packed[at++],
    });
  }
  return { ...rest, records };
}

interface StepLoop {
  sync: GradientSync;
  coordinator: StepCoordinator;
  workers: number;
  hooks?: HookRunner;
  profiler?: Profiler;
}

/** Runs `length` steps, unless `steps` run out or the run halts. A single rank with `fusedSteps` runs all at once. */
export function runStepGroup(
  { sync, coordinator, workers, hooks, profiler }: StepLoop,
  steps: Steps,
  length: number,
): PackedReport {
  const records = new Float64Array(steps.length * RECORD_FIELDS);
  let at = 0;
  let isAbandoned = false;
  const hooksSucceeded = (): boolean => {
    isAbandoned = !coordinator.allAgree(hooks?.failure === undefined);
    return !isAbandoned;
  };
  for (let done = 0; done < length; ) {
    const started = performance.now();
    // With several processes, the last rank to arrive also waits, for the other processes' votes.
    if (workers > 1) profiler?.enter(Section.waiting);
    const decision = coordinator.decide(done < steps.length);
    profiler?.enter(Section.coordination);
    if (decision !== 'go') return { records: records.slice(0, at), ending: decision };
    const batchStats = hooks
      ? [sync.step(steps.at(done), hooksSucceeded)]
      : (sync.fusedSteps?.(steps) ?? [sync.step(steps.at(done))]);
    if (isAbandoned) return { records: records.slice(0, at), ending: 'stop', failure: hooks?.failure };
    profiler?.enter(Section.coordination);
    const seconds = (performance.now() - started) / 1000 / batchStats.length;
    for (let i = 0; i < batchStats.length; i++) {
      const { size, weight } = steps.at(done++).batch;
      records[at++] = batchStats[i].samples;
      records[at++] = batchStats[i].lossSum;
      records[at++] = batchStats[i].correct;
      records[at++] = seconds;
      records[at++] = size / weight;
    }
  }
  return { records, ending: 'go' };
}
