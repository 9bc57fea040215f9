// What plugins set to steer the step: the order, weights and targets of the samples, and masks of the model's weights.
// Each is validated and copied here, and a checkpoint stores the copy.

import { inspect } from 'node:util';
import { didYouMean } from '../core/settings.js';
import { isObject } from '../core/values.js';
import type { Plugin } from '../events/contract.js';
import { targetsProblem } from '../recipe/loss.js';
import type { Steering } from '../runs/checkpoint-file.js';
import type { Workers } from './workers.js';

/** A smaller share of the largest weight counts as 0, so that a batch's weight always has a float32 reciprocal. */
const SMALLEST_WEIGHT = 1e-30;

export class SteeringState {
  /** True until the epoch's steps begin. */
  takesOrder = false;
  /**
   * True while a resumed run repeats the start of an epoch that is under way. What plugins set then was set before, from
   * the state of that time, so it is ignored now.
   */
  isRepeating = false;
  #current: Steering = {};
  readonly #callers = new Map<string, Plugin>();

  constructor(private readonly workers: Workers) {}

  get current(): Steering {
    return this.#current;
  }

  /** Returns the other plugin, if any, whose earlier call this one overrides. */
  apply(change: Steering, epoch: number, caller?: { call: string; plugin: Plugin }): Plugin | undefined {
    if (this.isRepeating) return undefined;
    this.#current = { ...this.#current, ...change };
    this.workers.steer(change, epoch);
    if (!caller) return undefined;
    const earlier = this.#callers.get(caller.call);
    this.#callers.set(caller.call, caller.plugin);
    return earlier === caller.plugin ? undefined : earlier;
  }

  /** An order lasts for one epoch. */
  endEpoch(): void {
    this.#current = { ...this.#current, order: undefined };
  }
}

export function checkedOrder(rows: unknown, samples: number): Int32Array {
  const given = numbersOf('setSampleOrder()', rows, samples, 'one row for each training sample; a row may repeat');
  const order = new Int32Array(new SharedArrayBuffer(4 * samples));
  for (let i = 0; i < samples; i++) {
    if (!(Number.isInteger(given[i]) && given[i] >= 0 && given[i] < samples))
      refuseItem('setSampleOrder()', given, i, `A row is a whole number from 0 to ${samples - 1}`);
    order[i] = given[i];
  }
  return order;
}

/** Only the ratios matter, so the largest becomes 1, which keeps sums within float32's range. */
export function checkedWeights(weights: unknown, samples: number): Float32Array {
  const given = numbersOf('setSampleWeights()', weights, samples, 'one weight for each training sample');
  let largest = 0;
  for (let i = 0; i < samples; i++) {
    if (!(Number.isFinite(given[i]) && given[i] >= 0))
      refuseItem('setSampleWeights()', given, i, 'A weight is a finite number of 0 or more');
    largest = Math.max(largest, given[i]);
  }
  if (largest === 0) throw new Error('setSampleWeights() got only zeros. Give at least one sample a weight above 0.');
  const scaled = new Float32Array(new SharedArrayBuffer(4 * samples));
  for (let i = 0; i < samples; i++) scaled[i] = given[i] / largest < SMALLEST_WEIGHT ? 0 : given[i] / largest;
  return scaled;
}

export function checkedTargets(probabilities: unknown, samples: number, classes: number): Float32Array {
  const layout = `${classes} probabilities for each of the ${samples} training samples, in one flat array`;
  const given = numbersOf('setTargets()', probabilities, samples * classes, layout);
  const problem = targetsProblem(given, classes);
  if (problem) throw new Error(`setTargets() cannot be applied: ${problem}`);
  const targets = new Float32Array(new SharedArrayBuffer(4 * given.length));
  targets.set(given);
  return targets;
}

export function checkedMasks(masks: unknown, sizes: ReadonlyMap<string, number>): Record<string, Uint8Array> {
  const names = [...sizes.keys()];
  if (!isObject(masks) || Symbol.iterator in masks)
    throw new Error(`setWeightMasks() takes an object of masks by tensor name, as in { '${names[0]}': mask }.`);
  const checked = Object.entries(masks).map(([name, mask]) => {
    const size = sizes.get(name);
    if (size === undefined) {
      const remedy = didYouMean(name, names) || ' Use the names that weights() gives, except moving statistics.';
      throw new Error(`setWeightMasks() got a mask for ${name}, which is not a weight of the model.${remedy}`);
    }
    const call = `setWeightMasks(), for ${name},`;
    const given = numbersOf(call, mask, size, 'one value for each weight, in one flat array');
    for (let i = 0; i < size; i++)
      if (given[i] !== 0 && given[i] !== 1) refuseItem(call, given, i, 'A mask holds 0 or 1');
    return [name, new Uint8Array(given)];
  });
  return Object.fromEntries(checked);
}

function numbersOf(call: string, given: unknown, length: number, layout: string): ArrayLike<number> {
  const found = isObject(given) ? given.length : undefined;
  if (found === length) return given as ArrayLike<number>;
  const what = typeof found === 'number' ? `${found} values` : inspect(given, { depth: -1 });
  throw new Error(`${call} got ${what}, and needs an array of ${length} numbers. Give ${layout}.`);
}

function refuseItem(call: string, given: ArrayLike<unknown>, index: number, rule: string): never {
  throw new Error(`${call} got ${inspect(given[index], { depth: -1 })} at index ${index}. ${rule}.`);
}
