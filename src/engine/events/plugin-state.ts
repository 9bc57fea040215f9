// A plugin's state is JSON that may also contain typed arrays, promises and non-finite numbers at any depth.

import { types } from 'node:util';
import { isObject } from '../core/values.js';
import type { JsonValue, PluginState } from './contract.js';

/** A value extracted from a state, and the key path at which it was found. */
export interface Part<Value> {
  path: string[];
  value: Value;
}

/** JSON would write `best: Infinity` as null. */
export function isBeyondJson(value: unknown): value is NodeJS.TypedArray | number {
  return typeof value === 'number' ? !Number.isFinite(value) : types.isTypedArray(value);
}

function copyOf(value: NodeJS.TypedArray | number): NodeJS.TypedArray | number {
  return typeof value === 'number' ? value : value.slice();
}

/** Returns a deep copy in which every promise is replaced by its resolved value. */
export async function resolveState(state: unknown): Promise<PluginState | undefined> {
  const isPromise = (value: unknown) => typeof (value as PromiseLike<unknown> | null)?.then === 'function';
  const { json, parts } = takeOut(state, (value): value is unknown => isBeyondJson(value) || isPromise(value));
  const values = await Promise.all(
    parts.map(async ({ value }) => (isBeyondJson(value) ? copyOf(value) : resolveState(await value))),
  );
  return putBack(
    json,
    parts.map(({ path }, index) => ({ path, value: values[index] })),
  );
}

/** Extracts the values that match `isPart`. `json` has null in place of each. */
export function takeOut<Value>(
  state: unknown,
  isPart: (value: unknown) => value is Value,
): { json: JsonValue; parts: Part<Value>[] } {
  const parts: Part<Value>[] = [];
  const paths = new Map<unknown, string[]>();
  const text = JSON.stringify(state, function (this: unknown, key: string, value: unknown) {
    if (!isObject(value) && !isBeyondJson(value)) return value;
    const above = paths.get(this);
    const path = above ? [...above, key] : [];
    paths.set(value, path);
    if (!isPart(value)) return value;
    parts.push({ path, value });
    return null;
  });
  return { json: text && JSON.parse(text), parts };
}

export function putBack(json: JsonValue, parts: Part<unknown>[]): PluginState {
  type Holder = Record<string, unknown>;
  const root = { state: json };
  for (const { path, value } of parts) {
    const keys = ['state', ...path];
    const holder = keys.slice(0, -1).reduce((outer, key) => outer[key] as Holder, root as Holder);
    holder[keys[path.length]] = value;
  }
  return root.state;
}
