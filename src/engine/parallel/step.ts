// The training step, and a span of them. Nothing else knows the order.
import type { Replica, Step, Steps } from '../backends/backend.js';
import type { Collective, Decision } from '../backends/collective.js';
import type { Tally } from '../recipe/loss.js';

export interface StepRecord extends Tally {
  seconds: number;
  /** What class weights multiply the step's loss by. It is applied to the sum over all ranks, which is exact. */
  lossGain?: number;
}

export interface SpanReport {
  records: StepRecord[];
  /** The collective's last decision: `go` if the span ran to its full length. */
  ending: Decision;
}

function takeStep(replica: Replica, collective: Collective, { batch, scalars }: Step): Tally {
  const tally = replica.gradients(batch);
  if (collective.workers > 1) replica.reduce(collective);
  replica.update(scalars);
  return tally;
}

/** Takes `length` steps, unless `steps` run out or the run is halted. A lone rank that can fuse them is granted all. */
export function takeSpan(replica: Replica, collective: Collective, steps: Steps, length: number): SpanReport {
  const fused = collective.workers === 1 ? replica.fusedSteps?.bind(replica) : undefined;
  const records: StepRecord[] = [];
  while (records.length < length) {
    const started = performance.now();
    const decision = collective.decide(records.length < steps.length);
    if (decision !== 'go') return { records, ending: decision };
    const tallies = fused?.(steps) ?? [takeStep(replica, collective, steps.at(records.length))];
    const seconds = (performance.now() - started) / 1000 / tallies.length;
    for (const { samples, lossSum, correct } of tallies) {
      const { size, weight } = steps.at(records.length).batch;
      records.push({ samples, lossSum, correct, seconds, lossGain: size / weight });
    }
  }
  return { records, ending: 'go' };
}
