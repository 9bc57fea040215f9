import { sizeOf } from '../../core/shape.js';
import type { MemoryUse } from '../../core/values.js';
import { type InferenceJob, type Predictor, requireGraph } from '../backend.js';
import { PASS_SAMPLES } from '../chunks.js';
import { Feed } from './feed.js';
import type { CpuCode } from './heap.js';
import { Heap } from './heap.js';
import { Network, runAlone } from './network.js';

export class CpuPredictor implements Predictor {
  /** It has a separate heap, since dropping a heap is the only way to free its memory. */
  #workspace?: { network: Network; feed: Feed };

  constructor(
    protected readonly job: InferenceJob,
    private readonly code: CpuCode,
  ) {}

  logits(pixels: Uint8Array): Float32Array {
    const { dataset } = this.job;
    const { network, feed } = this.#workspace ?? this.#makeWorkspace();
    const program = network.program(0);
    const classes = dataset.classes.length;
    const rows = new Int32Array(pixels.length / sizeOf(dataset)).map((_, row) => row);
    const logits = new Float32Array(rows.length * classes);
    network.weights.floats().set(this.weights());
    network.weightsChanged();
    for (let first = 0; first < rows.length; first += PASS_SAMPLES) {
      const samples = Math.min(PASS_SAMPLES, rows.length - first);
      feed.load(program.input, pixels, rows.subarray(first, first + samples));
      runAlone(network.forward(program, { samples }));
      logits.set(program.logits.part(0, samples * classes).floats(), first * classes);
    }
    return logits;
  }

  memory(): MemoryUse {
    return this.#workspace?.network.heap.memory ?? { reservedBytes: 0, inUseBytes: 0 };
  }

  releaseMemory(): void {
    this.#workspace = undefined;
  }

  dispose(): void {
    this.releaseMemory();
  }

  protected weights(): Float32Array {
    return this.job.model.weights;
  }

  #makeWorkspace(): { network: Network; feed: Feed } {
    const network = new Network(new Heap(this.code), requireGraph(this.job.model, 'wasm'), PASS_SAMPLES, false);
    this.#workspace = { network, feed: new Feed(network, this.job.dataset) };
    return this.#workspace;
  }
}
