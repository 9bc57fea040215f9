import type { HookEvents, Plugin } from '../contract.js';
import { MnistTrainError } from '../errors.js';
import { didYouMean } from '../suggest.js';
import { CADENCE_FORMS, isCadence } from './cadence.js';

export const HOOKS = [
  'onRunStart',
  'onEpochStart',
  'onSplitStart',
  'onStep',
  'onPause',
  'onEvalBatch',
  'onSplitEnd',
  'onEpochEnd',
  'onTrainEnd',
  'onMetric',
  'onRunEnd',
] as const satisfies (keyof HookEvents)[];

/** Checks a plugin and returns it. It also gives the hooks their types, and keeps the type of any other member. */
export function definePlugin<Extended extends Plugin>(plugin: Extended & Plugin): Extended {
  checkPlugin(plugin);
  return plugin;
}

export function checkPlugin(candidate: unknown): asserts candidate is Plugin {
  if (typeof candidate === 'function')
    refuse(`The plugin ${candidate.name} is a factory. Call it: ${candidate.name}().`);
  const plugin = (candidate ?? {}) as Record<string, unknown>;
  if (typeof plugin.name !== 'string' || plugin.name === '') {
    refuse("A plugin must be an object with a name, as in { name: 'mine', onStep() {} }.");
  }
  const subject = `Plugin "${plugin.name}"`;
  for (const member of membersOf(plugin)) {
    const looksLikeHook = /^on[A-Z]/.test(member) || HOOKS.some((hook) => hook.toLowerCase() === member.toLowerCase());
    if (looksLikeHook && !HOOKS.some((hook) => hook === member)) {
      refuse(`${subject} has an unknown hook ${member}.${didYouMean(member, HOOKS) || ` Hooks: ${HOOKS.join(', ')}.`}`);
    }
  }
  for (const member of [...HOOKS, 'flush', 'saveState', 'loadState']) {
    if (plugin[member] !== undefined && typeof plugin[member] !== 'function') {
      refuse(`${subject}: ${member} must be a function.`);
    }
  }
  if (plugin.pauseEvery !== undefined && !isCadence(plugin.pauseEvery)) {
    refuse(`${subject}: pauseEvery must be ${CADENCE_FORMS}.`);
  }
}

/** Inherited ones too, for a plugin that is an instance of a class. */
function membersOf(object: object | null): string[] {
  if (object === null || object === Object.prototype) return [];
  return [...Object.getOwnPropertyNames(object), ...membersOf(Object.getPrototypeOf(object))];
}

function refuse(message: string): never {
  throw new MnistTrainError('INVALID_OPTION', message);
}
