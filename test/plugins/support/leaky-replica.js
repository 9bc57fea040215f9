// The wasm replica, with a bug: each step takes a MiB of WebAssembly memory and never gives it back.
import { source } from '../../../scripts/source.js';

const { Heap } = await source('engine/backends/cpu/heap.ts');
const { createReplica: createSound } = await source('engine/backends/cpu/replica.ts');

export function createReplica(setup) {
  const replica = createSound(setup);
  const leak = new Heap(setup.settings.module);
  const [trainStep, memory] = [replica.trainStep.bind(replica), replica.memory.bind(replica)];
  return Object.assign(replica, {
    trainStep(batch) {
      leak.allocate(2 ** 18);
      return trainStep(batch);
    },
    memory: () => ({
      reservedBytes: memory().reservedBytes + leak.reservedBytes,
      inUseBytes: memory().inUseBytes + leak.inUseBytes,
    }),
  });
}
