// One rank of step-coordinator.test.ts: it asks for decisions until one is not `go`, and reports them all.
import { parentPort, workerData } from 'node:worker_threads';
import { source } from '../../../scripts/source.js';

const { BarrierAborted } = await source('engine/parallel/transport/barrier.ts');
const { ThreadTransport } = await source('engine/parallel/transport/threads.ts');
const { StepCoordinator } = await source('engine/parallel/step-coordinator.ts');

const { memory, halt, batches, haltAfterGo } = workerData;
const coordinator = new StepCoordinator(new ThreadTransport(memory.transport, 0), halt, memory.coordinator);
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
