// The layers and settings that the layer plan covers. Whatever is not listed here is refused, never ignored.
import type { Topology } from './model.js';
import { ACTIVATIONS } from './plan.js';

/** Thrown while reading the plan. Its message completes "..., which wasm does not cover". */
export class Uncovered extends Error {}

/** Whether a setting's value is covered. A null value means that the setting is off, and always is. */
type Rule = (value: unknown) => boolean;

const anyValue: Rule = () => true;
const oneOf =
  (...values: unknown[]): Rule =>
  (value) =>
    [value].flat().every((item) => values.includes(item));

const activation = oneOf('linear', ...ACTIVATIONS);
const data_format = oneOf('channels_last');
const window = { strides: anyValue, padding: oneOf('valid', 'same'), data_format };
const weighted = { activation, use_bias: anyValue };
const EVERY_LAYER = { name: anyValue, trainable: anyValue, batch_input_shape: anyValue, dtype: oneOf('float32') };

const COVERED: Record<string, Record<string, Rule>> = {
  Conv2D: { filters: anyValue, kernel_size: anyValue, dilation_rate: oneOf(1), ...window, ...weighted },
  Dense: { units: anyValue, ...weighted },
  MaxPooling2D: { pool_size: anyValue, ...window },
  AveragePooling2D: { pool_size: anyValue, ...window },
  GlobalMaxPooling2D: { data_format },
  GlobalAveragePooling2D: { data_format },
  ZeroPadding2D: { padding: anyValue, data_format },
  Add: {},
  Concatenate: { axis: anyValue },
  BatchNormalization: { axis: anyValue, momentum: anyValue, epsilon: anyValue, center: anyValue, scale: anyValue },
  // Masks come from the run's seed on every backend.
  Dropout: { rate: anyValue, seed: anyValue },
  Flatten: { data_format },
  Reshape: { target_shape: anyValue },
  Activation: { activation },
  ReLU: {},
};

export function checkCovered({ class_name, config }: Topology): void {
  if (!Object.hasOwn(COVERED, class_name)) throw new Uncovered(`layer ${config.name} is of type ${class_name}`);
  const rules: Record<string, Rule | undefined> = { ...EVERY_LAYER, ...COVERED[class_name] };
  for (const [setting, value] of Object.entries(config)) {
    // Initializers have done their work before a backend sees the weights.
    if (value === null || setting.endsWith('_initializer') || rules[setting]?.(value)) continue;
    throw new Uncovered(`layer ${config.name} has ${describeSetting(setting, value)}`);
  }
}

export function describeSetting(setting: string, value: unknown): string {
  const whole = typeof value === 'object' && !Array.isArray(value);
  return whole ? `a ${setting}` : `${setting} ${JSON.stringify(value)}`;
}
