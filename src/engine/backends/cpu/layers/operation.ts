import type { Profiler } from '../../../core/profiler.js';
import type { TensorSpec } from '../../../model/plan.js';
import type { Port as PlanPort } from '../../../model/program.js';
import type { Heap } from '../heap.js';
import type { Region } from '../region.js';

export type Port = PlanPort<Region>;

/** What a layer is built on. */
export interface Site {
  heap: Heap;
  /** The most samples in one pass. */
  capacity: number;
  input: Port;
  output: Port;
  weightsOf(tensor: TensorSpec): Region;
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
    sums: Region;
  };
}

export interface Operation {
  forward(pass: Pass): void;
  /** From the output's `gradient`, it adds to the weights', and writes the input's to `result`, if that has one. */
  backward(pass: Pass, gradient: Region, result: Region | undefined): void;
}

/** Undefined for a tensor that is absent or frozen. */
export function sumsOf(tensor: TensorSpec | undefined, { training }: Pass): Region | undefined {
  return tensor && tensor.role !== 'frozen' ? training?.sums.part(tensor.offset, tensor.size) : undefined;
}
