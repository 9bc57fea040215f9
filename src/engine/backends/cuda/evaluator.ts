import type { Job } from '../backend.js';
import { Arena } from './arena.js';
import { feedOf, type Path } from './pass.js';
import { inferenceStep, STEP_WORDS } from './step-records.js';
import type { Launch, Stream } from './stream.js';

interface Workspace {
  capacity: number;
  step: bigint;
  pixels: bigint;
  logits: bigint;
  launches: Launch[];
}

/** Inference, in a workspace that is made when first needed and grows with the requests. */
export class Evaluator {
  readonly arena: Arena;
  #workspace?: Workspace;

  constructor(
    private readonly stream: Stream,
    private readonly job: Job,
    private readonly path: Path,
    private readonly weights: bigint,
  ) {
    this.arena = new Arena(stream);
  }

  logits(pixels: Uint8Array): Float32Array {
    const { stream, job } = this;
    const [area, classes] = [job.dataset.height * job.dataset.width, job.dataset.classes.length];
    const images = pixels.length / area;
    const logits = new Float32Array(images * classes);
    for (let first = 0; first < images; ) {
      const workspace = this.#workspaceFor(images, area);
      const end = Math.min(images, first + workspace.capacity);
      stream.upload(workspace.step, inferenceStep(end - first));
      stream.upload(workspace.pixels, pixels.subarray(first * area, end * area));
      stream.run(workspace.launches, workspace.step);
      stream.download(workspace.logits, logits.subarray(first * classes, end * classes));
      first = end;
    }
    return logits;
  }

  release(): void {
    this.#workspace = undefined;
    this.arena.free();
  }

  #workspaceFor(images: number, area: number): Workspace {
    const { arena, job, path, weights } = this;
    const capacity = Math.min(2 ** Math.ceil(Math.log2(images)), path.inferenceCapacity);
    if (this.#workspace && this.#workspace.capacity >= capacity) return this.#workspace;
    this.release();
    const [step, pixels] = [arena.floats(STEP_WORDS), arena.bytes(capacity * area)];
    const pass = path.inference({ arena, capacity, weights, feed: feedOf(job, pixels) });
    this.#workspace = { capacity, step, pixels, ...pass };
    return this.#workspace;
  }
}
