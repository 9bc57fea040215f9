import { explanationOf, ifPossible, MnistTrainError } from '../core/errors.js';
import type { Interrupter } from '../parallel/interrupter.js';
import { CadenceClock } from './cadence.js';
import { checkPlugin } from './check-plugin.js';
import type { Context, HookEvents, Plugin, PluginState, RunOutcome } from './contract.js';
import { copyOf } from './copy.js';
import { HookAbandoned, HookWatch } from './hook-watch.js';
import { type Logged, MetricQueue } from './metric-queue.js';
import { resolveState } from './plugin-state.js';

/** A hook to call, on every plugin or `only` on some. */
export type Delivery = { only?: readonly Plugin[] } & (
  | { [Name in keyof HookEvents]: { hook: Name; event: HookEvents[Name] } }[keyof HookEvents]
  | { hook: 'flush'; event?: undefined }
);

/** What each plugin saved, under its name; a repeated name gets `#2`, `#3` and so on. */
export type PluginStates = Record<string, PluginState>;

interface PluginEntry {
  plugin: Plugin;
  key: string;
  context: Context;
  pauseClock?: CadenceClock;
  started: boolean;
  failed: boolean;
  milliseconds: number;
}

type Callable = (event: unknown, context: Context) => void | Promise<void>;

/** These are called after `context.signal` has aborted, to save what the plugin has. */
const SAVING_MEMBERS = ['flush', 'saveState', 'onRunEnd'];

/** Detects an endless loop of metrics logged in response to metrics. Far above any legitimate chain. */
const MAX_ECHOES = 10_000;

/**
 * Calls the plugins in order, one event at a time. It never throws: a failing hook fails the run through the
 * interrupter, and the other plugins still receive every step that ran. The failed plugin receives only `onRunEnd`.
 */
export class PluginHost {
  readonly #entries: PluginEntry[];
  readonly #watch: HookWatch;
  readonly #logged = new MetricQueue();
  /** The current hook. `waiting` is set once it has returned a promise, after which timers can fire. */
  #running?: { plugin: Plugin; hook: string; waiting: boolean };
  #echoes = 0;
  #deliveries = 0;
  #lastDelivery: Promise<void> = Promise.resolve();

  constructor(
    plugins: readonly Plugin[],
    contextFor: (plugin: Plugin) => Context,
    private readonly interrupter: Interrupter,
    private readonly warn: (message: string) => void,
    /** Called after each batch of hook calls, with the time at which the batch started. */
    private readonly afterTurn?: (start: number) => void,
  ) {
    this.#watch = new HookWatch(interrupter, warn);
    this.#entries = plugins.map((plugin, index) => {
      const duplicates = plugins.slice(0, index).filter((other) => other.name === plugin.name).length;
      const key = duplicates === 0 ? plugin.name : `${plugin.name}#${duplicates + 1}`;
      return { plugin, key, context: contextFor(plugin), started: false, failed: false, milliseconds: 0 };
    });
  }

  /** Metrics logged during startup wait until all plugins have started. Plugins after a failing one never start. */
  start(states: PluginStates = {}): Promise<void> {
    return this.#inTurn(async () => {
      for (const entry of this.#entries) {
        const { plugin, key } = entry;
        if (Object.hasOwn(states, key))
          await this.#guard(entry, 'loadState', () => plugin.loadState?.(copyOf(states[key])));
        if (entry.failed) break;
        entry.started = true;
        await this.#call(entry, 'onRunStart', entry.context.run);
        if (plugin.pauseEvery) await this.#guard(entry, 'onRunStart', () => checkPlugin(plugin));
        if (entry.failed) break;
        entry.pauseClock = plugin.pauseEvery && new CadenceClock(plugin.pauseEvery);
      }
      await this.#drain();
    });
  }

  /** `deliveries` is read lazily, so a generator may update its state between one event and the next. */
  deliver(deliveries: Iterable<Delivery>): Promise<void> {
    return this.#inTurn(() => this.#deliver(deliveries));
  }

  /** A metric that is logged from `onRunEnd` reaches the plugins that have not ended yet. */
  end(outcome: () => RunOutcome): Promise<void> {
    return this.#inTurn(async () => {
      for (const entry of this.#entries.filter(({ started }) => started)) {
        await this.#drain();
        entry.started = false;
        if (entry.plugin.onRunEnd) await this.#call(entry, 'onRunEnd', copyOf(outcome()));
      }
      this.#watch.close();
    });
  }

  /** Queues a plugin's metric or artifact for delivery after the current event. */
  post(logged: Logged, source: Plugin): void {
    const running = this.#running;
    const isEcho = running?.hook === 'onMetric' || running?.hook === 'onArtifact';
    // While such a hook is awaiting, the entry could also come from one of the same plugin's timers.
    if (running?.plugin === source && !(isEcho && running.waiting)) {
      if (isEcho && ++this.#echoes > MAX_ECHOES) {
        const kind = running.hook === 'onMetric' ? 'metrics' : 'artifacts';
        throw new Error(
          `it logs "${logged.event.name}" in response to its own ${kind}, in an endless loop. Ignore those ${kind} in ${running.hook}.`,
        );
      }
      this.#logged.addFromHook(logged);
    } else {
      if (running?.waiting && this.#logged.full) this.#dropOldest(logged, source);
      this.#logged.addBackground(logged);
    }
    if (this.#deliveries === 0) void this.deliver([]);
  }

  /** The plugins whose `pauseEvery` fires at `step`. */
  pausesAt(step: number): Plugin[] {
    return this.#entries.filter((entry) => entry.pauseClock?.fires(step)).map((entry) => entry.plugin);
  }

  stepsUntilPause(step: number): number {
    return Math.min(...this.#entries.map((entry) => entry.pauseClock?.stepsUntilDue(step) ?? Infinity));
  }

  /** Flushes the plugins and collects their states, with no event in between. Undefined if any plugin fails to save. */
  async saveStates(): Promise<PluginStates | undefined> {
    const states: PluginStates = {};
    let complete = this.#entries.every((entry) => entry.started);
    await this.#inTurn(async () => {
      await this.#drain();
      for (const entry of this.#entries.filter(({ started }) => started)) {
        const failedBefore = entry.failed;
        entry.failed = false;
        await this.#call(entry, 'flush', undefined);
        const saved = await this.#guard(entry, 'saveState', async () => {
          const state = await resolveState(entry.plugin.saveState?.());
          if (state !== undefined) states[entry.key] = state;
          // This lets a resumed run notice that it lacks the plugin's worker hooks.
          else if (entry.plugin.worker && !entry.plugin.loadState) states[entry.key] = null;
        });
        complete &&= saved && !entry.failed;
        entry.failed ||= failedBefore;
      }
    });
    return complete ? states : undefined;
  }

  get isProvisional(): boolean {
    return this.#entries.some(({ plugin }) => ifPossible(() => plugin.provisional) === true);
  }

  get pluginSeconds(): RunOutcome['pluginSeconds'] {
    return this.#entries.map(({ plugin, milliseconds }) => ({ name: plugin.name, seconds: milliseconds / 1000 }));
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    this.#deliveries++;
    const timedWork = (): Promise<void> => {
      const start = performance.now();
      return work().finally(() => this.afterTurn?.(start));
    };
    this.#lastDelivery = this.#lastDelivery.then(this.afterTurn ? timedWork : work).finally(() => {
      // Yield to the event loop, so that a stream of metrics cannot starve the workers' replies.
      if (--this.#deliveries === 0 && !this.#logged.empty) setImmediate(() => this.#deliverLeftovers());
    });
    return this.#lastDelivery;
  }

  #deliverLeftovers(): void {
    if (this.#deliveries === 0) void this.deliver([]);
  }

  #dropOldest(logged: Logged, source: Plugin): void {
    this.#logged.evictFor(logged);
    const problem = `Plugin "${source.name}" logs metrics faster than the plugins can process them, so some are dropped.`;
    this.warn(`${problem} Log less often, or from a hook.`);
  }

  #drain(): Promise<void> {
    return this.#deliver([], true);
  }

  // A GPU produces tens of thousands of events per second, so a hook is awaited only if it returns a promise.
  async #deliver(deliveries: Iterable<Delivery>, allLogged = false): Promise<void> {
    const source = deliveries[Symbol.iterator]();
    this.#logged.beginRound(allLogged);
    for (let next = this.#next(source); next; next = this.#next(source)) {
      for (const entry of this.#entries) {
        if (!entry.started || entry.failed || next.only?.includes(entry.plugin) === false) continue;
        const pending = entry.plugin[next.hook] && this.#call(entry, next.hook, copyOf(next.event));
        if (pending) await pending;
      }
    }
  }

  #next(source: Iterator<Delivery>): Delivery | undefined {
    const logged = this.#logged.next();
    if (logged) return logged;
    this.#echoes = 0;
    this.#logged.beginRound();
    return source.next().value;
  }

  #call(entry: PluginEntry, hook: Delivery['hook'], event: unknown): Promise<void> | undefined {
    const { plugin, context } = entry;
    const method = plugin[hook] as Callable | undefined;
    if (!method) return undefined;
    const started = performance.now();
    const running = { plugin, hook, waiting: false };
    this.#running = running;
    try {
      const result = method.call(plugin, event, context);
      if (typeof result?.then === 'function') {
        running.waiting = true;
        return this.#watch
          .waitFor(result, plugin.name, hook)
          .catch((error: unknown) => this.#handleError(entry, hook, error))
          .then(() => this.#finish(entry, started));
      }
    } catch (error) {
      this.#handleError(entry, hook, error);
    }
    this.#finish(entry, started);
    return undefined;
  }

  #finish(entry: PluginEntry, started: number): void {
    entry.milliseconds += performance.now() - started;
    this.#running = undefined;
  }

  /** Returns whether the call succeeded. */
  async #guard(entry: PluginEntry, member: string, call: () => unknown): Promise<boolean> {
    try {
      await this.#watch.waitFor(call(), entry.plugin.name, member);
      return true;
    } catch (error) {
      this.#handleError(entry, member, error);
      return false;
    }
  }

  #handleError(entry: PluginEntry, member: string, cause: unknown): void {
    const { signal } = this.interrupter;
    // Even inspecting a thrown value can throw.
    if (signal.aborted && ifPossible(() => [cause, (cause as Error).cause].includes(signal.reason))) {
      // A rejection caused by `context.signal` is not a failure. Warn only if the hook was saving something.
      if (!SAVING_MEMBERS.includes(member)) return;
      const problem = `Plugin "${entry.plugin.name}" did not finish ${member}, since context.signal had aborted.`;
      this.warn(`${problem} Give its requests there a signal of their own, such as AbortSignal.timeout(5000).`);
      return;
    }
    entry.failed = true;
    if (ifPossible(() => cause instanceof HookAbandoned)) this.warn(explanationOf(cause));
    else this.interrupter.fail(pluginFailure(entry.plugin, member, cause));
  }
}

export function pluginFailure({ name }: Plugin, member: string, cause: unknown): MnistTrainError {
  const isWrite = ifPossible(() => cause instanceof MnistTrainError && cause.code === 'IO_FAILED');
  const message = `Plugin "${name}" failed in ${member}: ${explanationOf(cause)}`;
  return new MnistTrainError(isWrite ? 'IO_FAILED' : 'PLUGIN_FAILED', message, { cause });
}
