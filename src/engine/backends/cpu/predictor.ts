import type { MemoryUse } from '../../core/values.js';
import { ImagePreparer } from '../../recipe/image-preparer.js';
import { type InferenceJob, type Predictor, requirePlan } from '../backend.js';
import { PASS_SAMPLES } from './chunks.js';
import { Heap } from './heap.js';
import { Network } from './network.js';

export class CpuPredictor implements Predictor {
  protected readonly preparer: ImagePreparer;
  /** In an instance of its own, since dropping an instance is the only way to give its memory back. */
  #network?: Network;

  constructor(
    protected readonly job: InferenceJob,
    private readonly module: WebAssembly.Module,
  ) {
    this.preparer = new ImagePreparer(job.dataset);
  }

  logits(pixels: Uint8Array): Float32Array {
    const { model, dataset } = this.job;
    this.#network ??= new Network(new Heap(this.module), requirePlan(model, 'wasm'), PASS_SAMPLES);
    const network = this.#network;
    const { heap, program } = network;
    const area = dataset.height * dataset.width;
    const classes = dataset.classes.length;
    heap.floats(network.weights, model.weights.length).set(this.weights());
    const inputs = heap.floats(program.input, PASS_SAMPLES * area);
    const images = pixels.length / area;
    const logits = new Float32Array(images * classes);
    for (let first = 0; first < images; first += PASS_SAMPLES) {
      const count = Math.min(PASS_SAMPLES, images - first);
      for (let slot = 0; slot < count; slot++) this.preparer.normalize(pixels, first + slot, inputs, slot);
      network.run('forward', { count });
      logits.set(heap.floats(program.logits.values, count * classes), first * classes);
    }
    return logits;
  }

  memory(): MemoryUse {
    const { reservedBytes = 0, inUseBytes = 0 } = this.#network?.heap ?? {};
    return { reservedBytes, inUseBytes };
  }

  releaseMemory(): void {
    this.#network = undefined;
  }

  dispose(): void {
    this.releaseMemory();
  }

  protected weights(): Float32Array {
    return this.job.model.weights;
  }
}
