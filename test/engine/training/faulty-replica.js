// The wasm replica, with a fault at `settings.fault`'s rank and step. It counts the steps begun in `settings.begun`.
import { createReplica as createWasmReplica } from '../../../dist/engine/backends/cpu/replica.js';

export function createReplica(job, rankContext) {
  const { fault = {}, begun } = rankContext.settings;
  const faulty = rankContext.rank === fault.rank;
  if (faulty && fault.step === 0) throw new Error('no device');
  const replica = createWasmReplica(job, rankContext);
  const gradients = replica.gradients.bind(replica);
  replica.gradients = (batch, peers) => {
    const step = Atomics.add(begun, rankContext.rank, 1) + 1;
    if (faulty && step === fault.step) {
      // Long enough for the peers to fall asleep at the barrier.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
      if (fault.kind === 'die') process.exit(9);
      throw new Error('device lost');
    }
    return gradients(batch, peers);
  };
  return replica;
}
