// What keeps one plugin's writes from the engine and from the others. Nothing is frozen, since plugins may write.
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

/** Data that was given in memory is the caller's own, and the run trains from a copy of it. */
export function copyOfRun({ options: { data, validData, ...options }, ...run }: RunInfo): RunInfo {
  return { ...copyOf(run), options: { ...copyOf(options), ...(data && { data }), ...(validData && { validData }) } };
}
