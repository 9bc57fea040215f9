// Several elementwise steps that one kernel runs in one pass over memory. chains.ts makes them.

import type { Dims } from '../op.js';
import { defineOp } from '../op.js';
import type { StridedView } from '../strided-view.js';
import { ACTIVATIONS } from './activation.js';
import type { Operand } from './elementwise.js';
import { OPERATORS } from './elementwise.js';

/** The kernels' limits for one chain. */
export const CHAIN = { inputs: 4, outputs: 4, steps: 8 };

/** Every expression that a step can have. The kernels know each by its index. */
export const FORMULAS = [
  ...new Set([
    ...Object.values(OPERATORS).flatMap(({ value, gradients }) => [value, ...gradients]),
    ...Object.values(ACTIVATIONS).flatMap(({ value, gradient }) => [value, gradient]),
  ]),
];

/** Each operand is a slot. Slot i is input i, and slot `CHAIN.inputs + n` is the result of step n. */
export interface ChainStep extends Record<Operand, number> {
  /** An index into `FORMULAS`. */
  formula: number;
  parameter: number;
  /** The index of the output that stores the result, or -1 if only later steps read it. */
  output: number;
}

export interface ChainAttributes {
  steps: ChainStep[];
  /** For each input, how it is broadcast. */
  views: StridedView[];
  /** Of each output. All have the same number of floats. */
  shapes: Dims[];
}

export const chain = defineOp<ChainAttributes>()({ name: 'chain', inferShape: (_, { shapes }) => shapes });
