import { refuseOption } from '../core/errors.js';
import { didYouMean, setting } from '../core/settings.js';
import { isObject } from '../core/values.js';
import type { HookEvents, Plugin } from './contract.js';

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
  'onArtifact',
  'onRunEnd',
  'onOtherProcess',
] as const satisfies (keyof Plugin)[];

const PAUSE_EVERY = setting.cadence({ help: 'When to call onPause' });

const WORKER = "worker: { module: new URL('./file.ts', import.meta.url), options }";

/** Keras and tfjs callback names, for which a spelling suggestion would point to the wrong hook. */
const HOOKS_BY_OTHER_NAME = new Map<string, keyof HookEvents>([
  ['ontrainbegin', 'onRunStart'],
  ['ontrainstart', 'onRunStart'],
  ['onepochbegin', 'onEpochStart'],
  ['onbatchbegin', 'onStep'],
  ['onbatchend', 'onStep'],
  ['ontrainbatchend', 'onStep'],
]);

/** Validates a plugin and returns it. Also infers the hooks' types, and keeps the types of any other members. */
export function definePlugin<Extended extends Plugin>(plugin: Extended & Plugin): Extended {
  checkPlugin(plugin);
  return plugin;
}

export function checkPlugin(candidate: unknown): asserts candidate is Plugin {
  if (typeof candidate === 'function')
    refuseOption(`The plugin ${candidate.name} is a factory. Call it: ${candidate.name}().`);
  const plugin = (candidate ?? {}) as Record<string, unknown>;
  if (typeof plugin.name !== 'string' || plugin.name === '') {
    refuseOption("A plugin must be an object with a name, as in { name: 'mine', onStep() {} }.");
  }
  const subject = `Plugin "${plugin.name}"`;
  for (const member of membersOf(plugin)) {
    const bare = member.toLowerCase().replaceAll('_', '');
    const meant = HOOKS.find((hook) => hook.toLowerCase() === bare) ?? HOOKS_BY_OTHER_NAME.get(bare);
    if (member === meant || member.startsWith('_') || !(meant || /^on[A-Z]/.test(member))) continue;
    const hint = didYouMean(meant ?? member, HOOKS) || ` Hooks: ${HOOKS.join(', ')}.`;
    refuseOption(`${subject} has an unknown hook ${member}.${hint}`);
  }
  for (const member of [...HOOKS, 'flush', 'saveState', 'loadState']) {
    if (plugin[member] !== undefined && typeof plugin[member] !== 'function') {
      refuseOption(`${subject}: ${member} must be a function.`);
    }
  }
  if (typeof plugin.transformBatch === 'function' && !plugin.worker)
    refuseOption(`${subject}: transformBatch runs in the workers. Move it to a module, and name that in ${WORKER}.`);
  if (plugin.worker !== undefined && !isWorker(plugin.worker))
    refuseOption(`${subject}: worker must have a file's path or URL, and options that are JSON, as in ${WORKER}.`);
  if (plugin.pauseEvery !== undefined && !PAUSE_EVERY.accepts(plugin.pauseEvery)) {
    refuseOption(`${subject}: pauseEvery must be ${PAUSE_EVERY.allowed}.`);
  }
}

function isWorker(worker: unknown): boolean {
  const { module, options = {} } = Object(worker);
  const isFile = module instanceof URL ? module.protocol === 'file:' : typeof module === 'string' && module !== '';
  return isFile && isJson(options);
}

/** A function, a Map or a typed array would reach the workers as something else. */
function isJson(value: unknown): boolean {
  if (!isObject(value))
    return typeof value === 'number' ? Number.isFinite(value) : !['function', 'bigint'].includes(typeof value);
  return (
    ['[object Object]', '[object Array]'].includes(Object.prototype.toString.call(value)) &&
    Object.values(value).every(isJson)
  );
}

/** Includes inherited members, because a plugin may be a class instance. */
function membersOf(object: object | null): string[] {
  if (object === null || object === Object.prototype) return [];
  return [...Object.getOwnPropertyNames(object), ...membersOf(Object.getPrototypeOf(object))];
}
