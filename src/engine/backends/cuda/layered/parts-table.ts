import { isTrained, type Plan, type TensorSpec, weightsOf } from '../../../model/plan.js';
import type { Arena } from '../arena.js';
import type { GradientParts } from '../pass.js';
import { advance } from '../structs.js';

/** Each part holds a vector for each of a layer's tensors, `pitch` floats apart. */
interface Room {
  pitch: number;
  count: number;
  /** The most parts that any use of the layer can have. */
  most: number;
}

/** Where each tensor's gradient comes from. One block sums and updates a weight, so all uses of a layer share one entry. */
export class PartsTable {
  readonly #entries = new Map<string, GradientParts>();
  readonly #rooms = new Map<string, { start: bigint; taken: number }>();

  constructor(
    private readonly arena: Arena,
    private readonly plan: Plan,
  ) {}

  get all(): GradientParts[] {
    return [...this.#entries.values()];
  }

  /** Zeros for one use's parts, which are the gradients of those of the `tensors` that train. */
  roomFor(tensors: (TensorSpec | undefined)[], { pitch, count, most }: Room): bigint {
    const stride = tensors.length * pitch;
    const owner = tensors.find(isTrained)?.name;
    if (owner === undefined) return this.arena.zeros(count * stride);
    const others = this.#usesOf(owner) - 1;
    const room = this.#rooms.get(owner) ?? { start: this.arena.zeros((count + others * most) * stride), taken: 0 };
    this.#rooms.set(owner, room);
    room.taken += count;
    tensors.forEach((tensor, i) => {
      if (isTrained(tensor)) this.set({ tensor, terms: advance(room.start, i * pitch), stride, count: room.taken });
    });
    return advance(room.start, (room.taken - count) * stride);
  }

  /** It replaces what an earlier use has set. */
  set(parts: GradientParts): void {
    this.#entries.set(parts.tensor.name, parts);
  }

  #usesOf(tensor: string): number {
    return this.plan.layers.filter((layer) => weightsOf(layer).some(({ name }) => name === tensor)).length;
  }
}
