// The wasm replica, with a fault at `settings.fault`'s rank and step. It counts the steps begun in `settings.begun`.
import { createReplica as createWasmReplica } from '../../../dist/engine/backends/cpu/replica.js';

export function createReplica(setup) {
  const { fault = {}, begun } = setup.settings;
  const faulty = setup.rank === fault.rank;
  if (faulty && fault.step === 0) throw new Error('no device');
  const replica = createWasmReplica(setup);
  const trainStep = replica.trainStep.bind(replica);
  replica.trainStep = (batch) => {
    Atomics.add(begun, setup.rank, 1);
    if (faulty && batch.step === fault.step) {
      // Long enough for the peers to fall asleep at the barrier.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
      if (fault.kind === 'die') process.exit(9);
      throw new Error('device lost');
    }
    return trainStep(batch);
  };
  return replica;
}
