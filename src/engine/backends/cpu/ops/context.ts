// What a CPU kernel is given when a node is compiled, and when it runs.

import type { Profiler } from '../../../core/profiler.js';
import type { KernelTable, Memo } from '../../../graph/program.js';
import type { TensorSpec } from '../../../graph/weights.js';
import type { BufferView } from '../buffer-view.js';
import type { Heap } from '../heap.js';

export interface CpuContext {
  heap: Heap;
  /** The most samples in one pass. */
  capacity: number;
  training: boolean;
  memo: Memo;
  weightsOf(tensor: TensorSpec): BufferView;
  /** `derive` runs before the first pass after each change of the weights. */
  whenWeightsChange(derive: () => void): void;
}

/** The samples that go through the network together. */
export interface Pass {
  samples: number;
  profiler?: Profiler;
  /** Absent in inference. */
  training?: {
    /** The random stream of the pass's sample `index` for `purpose`. */
    keyOf(purpose: number, index: number): number;
    /** The size of the global batch. */
    batchSize: number;
    /** Whether the pass has the batch's first sample. Only that pass reports the batch statistics. */
    isFirst: boolean;
    /** The gradient so far, laid out like the weights. A moving statistic's slot receives the batch's value. */
    sums: BufferView;
  };
}

/** The code of a node that needs a sum over the whole batch, and so runs in two parts. */
export interface BatchSumCode {
  /** Doubles. `before` writes this pass's part of the sum here, and `after` reads the whole batch's sum from here. */
  totals: BufferView;
  before(pass: Pass): void;
  after(pass: Pass): void;
}

export type NodeCode = ((pass: Pass) => void) | BatchSumCode;

export type CpuKernels = KernelTable<BufferView, CpuContext, NodeCode>;

/** Where a tensor's gradient is summed. Undefined for a tensor that is absent or frozen. */
export function sumsOf(tensor: TensorSpec | undefined, { training }: Pass): BufferView | undefined {
  return tensor && tensor.role !== 'frozen' ? training?.sums.part(tensor.offset, tensor.size) : undefined;
}

/** A normalization's gamma and beta, with ones and zeros for those that it lacks. */
export function gammaAndBeta(
  node: { gamma?: TensorSpec; beta?: TensorSpec },
  size: number,
  { heap, weightsOf }: CpuContext,
): BufferView[] {
  return [node.gamma, node.beta].map((tensor, index) => {
    if (tensor) return weightsOf(tensor);
    const buffer = heap.allocate(size);
    buffer.floats().fill(1 - index);
    return buffer;
  });
}
