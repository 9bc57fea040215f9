import util from 'node:util';

/** Node 23 removed two functions that the binding's package still calls. Each thread has its own `util`. */
export function supplyRemovedUtilities(): void {
  const removed = { isArray: Array.isArray, isNullOrUndefined: (value: unknown) => (value ?? null) === null };
  for (const [name, replacement] of Object.entries(removed)) if (!(name in util)) Reflect.set(util, name, replacement);
}
