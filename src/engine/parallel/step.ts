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
    const [started, first] = [performance.now(), records.length];
    const decision = collective.decide(first < steps.length);
    if (decision !== 'go') return { records, ending: decision };
    const tallies = fused?.(steps) ?? [takeStep(replica, collective, steps.slice(first, first + 1)[0])];
    const seconds = (performance.now() - started) / 1000 / tallies.length;
    steps.slice(first, first + tallies.length).forEach(({ batch }, index) => {
      const { samples, lossSum, correct } = tallies[index];
      records.push({ samples, lossSum, correct, seconds, lossGain: batch.size / batch.weight });
    });
  }
  return { records, ending: 'go' };
}
