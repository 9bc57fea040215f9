import type { TensorSpec } from '../../../model/plan.js';
import type { Port as PlanPort } from '../../../model/program.js';
import type { Heap } from '../heap.js';

/** The addresses of a tensor and of its gradient, which is 0 where nothing needs it. */
export type Port = Required<PlanPort<number>>;

/** What a layer is built on. */
export interface Site {
  heap: Heap;
  /** The most samples in one pass. */
  capacity: number;
  input: Port;
  output: Port;
  weightsOf(tensor: TensorSpec): number;
  /** For what a layer derives from its weights. */
  whenWeightsChange(derive: () => void): void;
  /** Where a tensor's gradient, or a statistic's batch value, goes; 0 if it has none. */
  sumsOf(tensor: TensorSpec | undefined): number;
}

/** The samples that go through the network together. */
export interface Pass {
  count: number;
  /** Absent in inference. */
  training?: {
    /** The random stream of the pass's sample `index` for `purpose`. */
    keyOf(purpose: number, index: number): number;
    /** This pass's part of the global batch, from 0 to 1. */
    share: number;
  };
}

export interface Operation {
  forward(pass: Pass): void;
  /** Adds to the weights' gradients, and writes the input's. Called only where the output has a gradient. */
  backward(pass: Pass): void;
}
