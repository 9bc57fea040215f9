import type { Graph } from '../../../graph/graph.js';
import { weightsOf } from '../../../graph/graph.js';
import type { TensorSpec } from '../../../graph/weights.js';
import { isTrained } from '../../../graph/weights.js';
import type { Arena } from '../arena.js';
import type { GradientParts } from '../pass.js';
import { advance } from '../structs.js';

/** Each part holds a vector for each of a layer's tensors, `pitch` floats apart. */
interface PartsLayout {
  pitch: number;
  count: number;
  /** The most parts that any use of the layer can have. */
  most: number;
}

/** Where each tensor's gradient comes from. One block sums and updates a weight, so all uses of a layer share one entry. */
export class PartsTable {
  readonly #entries = new Map<string, GradientParts>();
  readonly #buffers = new Map<string, { start: bigint; taken: number }>();

  constructor(
    private readonly arena: Arena,
    private readonly graph: Graph,
  ) {}

  get all(): GradientParts[] {
    return [...this.#entries.values()];
  }

  /** Returns zeroed memory for one use's parts, and registers them as partial gradients of the trained `tensors`. */
  allocate(tensors: (TensorSpec | undefined)[], { pitch, count, most }: PartsLayout): bigint {
    const stride = tensors.length * pitch;
    const owner = tensors.find(isTrained)?.name;
    if (owner === undefined) return this.arena.zeros(count * stride);
    const others = this.#usesOf(owner) - 1;
    const buffer = this.#buffers.get(owner) ?? { start: this.arena.zeros((count + others * most) * stride), taken: 0 };
    this.#buffers.set(owner, buffer);
    buffer.taken += count;
    tensors.forEach((tensor, i) => {
      if (isTrained(tensor)) this.set({ tensor, terms: advance(buffer.start, i * pitch), stride, count: buffer.taken });
    });
    return advance(buffer.start, (buffer.taken - count) * stride);
  }

  /** Replaces the entry of an earlier use of the layer. */
  set(parts: GradientParts): void {
    this.#entries.set(parts.tensor.name, parts);
  }

  #usesOf(tensor: string): number {
    return this.graph.nodes.filter((node) => weightsOf(node).some(({ name }) => name === tensor)).length;
  }
}
