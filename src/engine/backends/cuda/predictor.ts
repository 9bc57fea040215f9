import { sizeOf } from '../../core/shape.js';
import type { MemoryUse } from '../../core/values.js';
import { type InferenceJob, type Predictor, requireGraph } from '../backend.js';
import { Arena } from './arena.js';
import type { CudaSettings } from './backend.js';
import { fusedPath } from './fused/path.js';
import { Step } from './kernels.generated.js';
import type { Launch } from './launch.js';
import { layeredPath } from './layered/path.js';
import { BLANK_STEP, inferenceFeed, type Path } from './pass.js';
import { attemptAll, type Stream } from './stream.js';
import { Struct } from './structs.js';

const STEP = new Struct(Step);

interface Workspace {
  capacity: number;
  step: bigint;
  pixels: bigint;
  logits: bigint;
  launches: Launch[];
}

/** Inference, in a workspace that is made when first needed and grows with the requests. */
export class CudaPredictor implements Predictor {
  protected readonly path: Path;
  protected readonly weights: bigint;
  readonly #workArena: Arena;
  #workspace?: Workspace;

  /** `arena` holds the allocations that last as long as the predictor. */
  constructor(
    protected readonly job: InferenceJob,
    { fused, precision, variants }: CudaSettings,
    protected readonly stream: Stream,
    private readonly arena: Arena,
  ) {
    this.path = fused ? fusedPath(fused) : layeredPath(requireGraph(job.model, 'cuda'), { precision, variants });
    this.weights = arena.copyOf(job.model.weights);
    this.#workArena = new Arena(stream);
  }

  logits(pixels: Uint8Array): Float32Array {
    const { stream, job } = this;
    const bytes = sizeOf(job.dataset);
    const classes = job.dataset.classes.length;
    const images = pixels.length / bytes;
    const logits = new Float32Array(images * classes);
    for (let first = 0; first < images; ) {
      const workspace = this.#workspaceFor(images, bytes);
      const end = Math.min(images, first + workspace.capacity);
      stream.upload(workspace.step, STEP.pack([{ ...BLANK_STEP, count: end - first }]));
      stream.upload(workspace.pixels, pixels.subarray(first * bytes, end * bytes));
      stream.run(workspace.launches, workspace.step);
      stream.download(workspace.logits, logits.subarray(first * classes, end * classes));
      first = end;
    }
    return logits;
  }

  memory(): MemoryUse {
    const [lasting, work] = [this.arena.use, this.#workArena.use];
    return {
      reservedBytes: lasting.reservedBytes + work.reservedBytes,
      inUseBytes: lasting.inUseBytes + work.inUseBytes,
    };
  }

  releaseMemory(): void {
    this.#workspace = undefined;
    this.#workArena.free();
  }

  dispose(): void {
    attemptAll([() => this.releaseMemory(), () => this.arena.free(), () => this.stream.close()]);
  }

  #workspaceFor(images: number, bytes: number): Workspace {
    const { job, path, weights } = this;
    const capacity = Math.min(2 ** Math.ceil(Math.log2(images)), path.inferenceCapacity);
    if (this.#workspace && this.#workspace.capacity >= capacity) return this.#workspace;
    const arena = this.#workArena;
    this.#workspace = undefined;
    arena.free();
    const pixels = arena.bytes(capacity * bytes);
    const pass = path.inference({ arena, capacity, weights, feed: inferenceFeed(job, pixels) });
    this.#workspace = { capacity, step: arena.bytes(STEP.bytes), pixels, ...pass };
    return this.#workspace;
  }
}
