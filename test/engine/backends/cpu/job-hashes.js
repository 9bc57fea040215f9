// Prints a hash of each job's results: node job-hashes.js JOBS CODE, where CODE is a library or kernels.wasm.
// It needs nothing but koffi, so it starts quickly on an emulated Node.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { deserialize } from 'node:v8';
import { createReplica } from '../../../../dist/engine/backends/cpu/replica.js';

const [jobsFile, code] = process.argv.slice(2);
const settings = { code: code.endsWith('.wasm') ? new WebAssembly.Module(readFileSync(code)) : code };

for (const { name, job, scalars } of deserialize(readFileSync(jobsFile))) {
  const replica = createReplica(job, { rank: 0, workers: 1, settings });
  const { pixels, labels } = job.dataset.splits.train;
  const order = Int32Array.from(labels.keys());
  const hash = createHash('sha256');
  for (const epoch of [1, 2]) {
    hash.update(
      JSON.stringify(
        replica.gradients({ epoch, order, first: 0, size: order.length, weight: order.length, rank: 0, workers: 1 }),
      ),
    );
    replica.update(scalars);
  }
  console.log(name, hash.update(replica.read('weights')).update(replica.logits(pixels)).digest('hex'));
}
