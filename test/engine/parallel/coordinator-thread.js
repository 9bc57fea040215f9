// One rank of step-coordinator.test.ts: it asks for decisions until one is not `go`, and reports them all.
import { parentPort, workerData } from 'node:worker_threads';
import { source } from '../../../scripts/source.js';

const { Barrier, BarrierAborted } = await source('engine/parallel/barrier.ts');
const { StepCoordinator } = await source('engine/parallel/step-coordinator.ts');

const { ranks, memory, halt, batches, haltAfterGo } = workerData;
const coordinator = new StepCoordinator(ranks, new Barrier(ranks, memory.barrier), halt, memory.coordinator);
const decisions = [];
parentPort.postMessage('arriving');
try {
  do {
    decisions.push(coordinator.decide(decisions.length < batches));
    if (decisions.length === haltAfterGo) Atomics.store(halt, 0, 1);
  } while (decisions.at(-1) === 'go');
} catch (error) {
  if (!(error instanceof BarrierAborted)) throw error;
  decisions.push('aborted');
}
parentPort.postMessage(decisions);
