import type { Profiler } from '../../../core/profiler.js';
import type { TensorSpec } from '../../../model/plan.js';
import type { Port as PlanPort } from '../../../model/program.js';
import type { BufferView } from '../buffer-view.js';
import type { Heap } from '../heap.js';

export type Port = PlanPort<BufferView>;

/** What a layer is built on. */
export interface BuildContext {
  heap: Heap;
  /** The most samples in one pass. */
  capacity: number;
  input: Port;
  output: Port;
  weightsOf(tensor: TensorSpec): BufferView;
  /** For what a layer derives from its weights. */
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
    /** This pass's part of the global batch, from 0 to 1. */
    share: number;
    /** The gradient so far, laid out as the weights. A statistic's place takes the batch's value. */
    sums: BufferView;
  };
}

export interface Operation {
  forward(pass: Pass): void;
  /** From the output's `gradient`, it adds to the weights', and writes the input's to `result`, if that has one. */
  backward(pass: Pass, gradient: BufferView, result: BufferView | undefined): void;
}

/** Undefined for a tensor that is absent or frozen. */
export function sumsOf(tensor: TensorSpec | undefined, { training }: Pass): BufferView | undefined {
  return tensor && tensor.role !== 'frozen' ? training?.sums.part(tensor.offset, tensor.size) : undefined;
}
