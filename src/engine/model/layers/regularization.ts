// A weight's regularizer and constraint, from its layer's settings.

import { product } from '../../core/math.js';
import type { Constraint, TensorSpec } from '../../graph/weights.js';
import type { Topology } from '../model.js';
import type { LayerBuilder } from './layer.js';

/** The settings that `regularizationOf` reads. */
export const WEIGHT_SETTING = /^(kernel|bias|depthwise|pointwise|gamma|beta|alpha)_(regularizer|constraint)$/;

export function regularizationOf(
  suffix: string,
  shape: readonly number[],
  settings: Topology['config'],
  refuse: LayerBuilder['refuse'],
): Pick<TensorSpec, 'regularizer' | 'constraint'> {
  const stem = suffix.replace('_kernel', '');
  const [regularizer, constraint] = ['regularizer', 'constraint'].map(
    (kind) => settings[`${stem}_${kind}`] as Topology | null,
  );
  if (regularizer && regularizer.class_name !== 'L1L2')
    refuse(`has a ${stem}_regularizer of type ${regularizer.class_name}`);
  return {
    ...(regularizer && { regularizer: { l1: Number(regularizer.config.l1), l2: Number(regularizer.config.l2) } }),
    ...(constraint && {
      constraint:
        constraintOf(constraint, shape) ??
        refuse(`has the ${stem}_constraint ${constraint.class_name} ${JSON.stringify(constraint.config)}`),
    }),
  };
}

/** Undefined for an unknown kind, and for a norm over axes that are not adjacent. */
function constraintOf({ class_name, config }: Topology, shape: readonly number[]): Constraint | undefined {
  if (class_name === 'NonNeg') return 'nonNegative';
  // A depthwise layer's settings are stored in camel case.
  const [min, max, rate] = [config.min_value ?? config.minValue, config.max_value ?? config.maxValue, config.rate].map(
    Number,
  );
  const limits = {
    MaxNorm: { min: 0, max, rate: 1 },
    UnitNorm: { min: 1, max: 1, rate: 1 },
    MinMaxNorm: { min, max, rate },
  }[class_name];
  const axes = ([config.axis].flat() as number[]).map((axis) => (axis < 0 ? axis + shape.length : axis));
  const [first, end] = [Math.min(...axes), Math.max(...axes) + 1];
  if (!limits || first < 0 || end > shape.length || end - first !== axes.length) return undefined;
  const [outer, length, inner] = [shape.slice(0, first), shape.slice(first, end), shape.slice(end)].map(product);
  return { outer, length, inner, ...limits };
}
