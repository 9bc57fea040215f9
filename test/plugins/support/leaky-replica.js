// The wasm replica, with a bug: each step takes a MiB of WebAssembly memory and never gives it back.
import { createReplica as createOriginal } from '../../../dist/engine/backends/cpu/replica.js';
import { source } from '../../../scripts/source.js';

const { Heap } = await source('engine/backends/cpu/heap.ts');

export function createReplica(job, rankContext) {
  const replica = createOriginal(job, rankContext);
  const leak = new Heap(rankContext.settings.code);
  const [gradients, memory] = [replica.gradients.bind(replica), replica.memory.bind(replica)];
  return Object.assign(replica, {
    gradients(batch, peers) {
      leak.allocate(2 ** 18);
      return gradients(batch, peers);
    },
    memory: () => ({
      reservedBytes: memory().reservedBytes + leak.memory.reservedBytes,
      inUseBytes: memory().inUseBytes + leak.memory.inUseBytes,
    }),
  });
}
