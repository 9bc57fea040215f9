// The memory in which the native workers of one process keep a single model, its optimizer's state and a step's sums.
import { type TensorSpec, weightCount } from '../../model/plan.js';
import { OPTIMIZERS, type OptimizerName } from '../../recipe/optimizers.js';
import type { CommonMemory } from '../backend.js';
import { type BufferView, FLOAT } from './buffer-view.js';
import type { Heap } from './heap.js';
import { SLACK } from './kernels.generated.js';

/** How many weights a worker sums and updates in one go. */
export const BLOCK_FLOATS = 2 ** 13;

export interface CommonModel {
  /** `weights`, `gradient` and the optimizer's vectors. */
  vectors: Record<string, BufferView>;
  /** One for each chunk. A worker keeps reusing a few, and the others are never paged in. */
  rooms: BufferView[];
  board: Board;
}

/** Where the workers tell each other how far a step has come. */
type Board = Record<(typeof BOARD)[number], Int32Array>;

const BOARD = [
  // For each chunk: the round in which it was last claimed, and the room that holds its sum.
  'chunkClaims',
  'chunkRooms',
  // For each stage: how many chunks have passed it.
  'arrivals',
  // For each block: the round in which it was last claimed.
  'blockClaims',
  // One number.
  'blocksSummed',
] as const;

export function commonBytes(
  tensors: readonly TensorSpec[],
  optimizer: OptimizerName,
  chunks: number,
): Record<string, number> {
  const length = weightCount(tensors);
  const rooms = Array.from({ length: chunks }, (_, chunk) => `room${chunk}`);
  const vectors = Object.keys(vectorLengths(tensors, optimizer));
  const mostBlocks = 1 + tensors.length + Math.ceil(length / BLOCK_FLOATS);
  return Object.fromEntries([
    ...[...vectors, ...rooms].map((name) => [name, (length + 2 * SLACK) * FLOAT]),
    ...BOARD.map((name) => [name, Math.max(chunks, mostBlocks) * Int32Array.BYTES_PER_ELEMENT]),
  ]);
}

export function commonModel(
  memory: CommonMemory,
  heap: Heap,
  tensors: readonly TensorSpec[],
  optimizer: OptimizerName,
): CommonModel {
  const lengths = Object.entries(vectorLengths(tensors, optimizer));
  const rooms = Object.keys(memory).filter((name) => name.startsWith('room'));
  return {
    vectors: Object.fromEntries(lengths.map(([name, length]) => [name, heap.adopt(memory[name], length)])),
    rooms: rooms.map((name) => heap.adopt(memory[name], weightCount(tensors))),
    board: Object.fromEntries(BOARD.map((name) => [name, new Int32Array(memory[name])])) as Board,
  };
}

function vectorLengths(tensors: readonly TensorSpec[], optimizer: OptimizerName): Record<string, number> {
  const state = OPTIMIZERS[optimizer].vectors.map((name) => [name, weightCount(tensors, 'trained')]);
  return { weights: weightCount(tensors), gradient: weightCount(tensors), ...Object.fromEntries(state) };
}
