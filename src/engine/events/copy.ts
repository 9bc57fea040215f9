// Copies isolate a plugin's writes from the engine and from other plugins. Freezing would make such writes throw.
import { types } from 'node:util';
import type { RunInfo } from './contract.js';

/** Copies plain objects, arrays and typed arrays. Anything else, such as an error or a user's model, is shared. */
export function copyOf<Value>(value: Value): Value {
  if (typeof value !== 'object' || value === null) return value;
  if (Object.getPrototypeOf(value) !== Object.prototype) {
    return (Array.isArray(value) ? value.map(copyOf) : types.isTypedArray(value) ? value.slice() : value) as Value;
  }
  const copy = { ...value };
  for (const key in copy) if (typeof copy[key] === 'object') copy[key] = copyOf(copy[key]);
  return copy;
}

/** In-memory datasets are not copied: they belong to the caller, and the run trains on its own copy. */
export function copyOfRun({ options: { data, validData, ...options }, ...run }: RunInfo): RunInfo {
  return { ...copyOf(run), options: { ...copyOf(options), ...(data && { data }), ...(validData && { validData }) } };
}
