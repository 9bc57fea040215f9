import { unlessStalled } from '../core/unless-stalled.js';

/** A hook this slow causes a warning. The run keeps waiting, because the hook may be uploading or prompting a person. */
const SLOW_SECONDS = 60;
/** After an interruption, the warning comes sooner, and the hook is then abandoned. */
const INTERRUPTED_SECONDS = { warn: 2, abandon: 10 };
/** An `onRunEnd` called after the interruption gets longer, because it has only just started its work. */
const RUN_END_SECONDS = 60;

export class HookAbandoned extends Error {}

interface Wait {
  plugin: string;
  member: string;
  seconds: number;
  secondsSinceInterruption: number;
  allowed: number;
  abandon(error: HookAbandoned): void;
}

/** Times the hook that is being awaited. One timer serves all hooks, because thousands are called per second. */
export class HookWatch {
  #wait?: Wait;
  #timer?: NodeJS.Timeout;

  constructor(
    private readonly run: { readonly interrupted: boolean },
    private readonly warn: (message: string) => void,
  ) {}

  /** Rejects with `HookAbandoned` if the hook holds up a run that was interrupted. */
  waitFor<Value>(pending: Value | PromiseLike<Value>, plugin: string, member: string): Promise<Value> {
    this.#timer ??= setInterval(() => this.#tick(), 1000).unref();
    const allowed = member === 'onRunEnd' && this.run.interrupted ? RUN_END_SECONDS : INTERRUPTED_SECONDS.abandon;
    const watched = new Promise<Value>((resolve, reject) => {
      this.#wait = { plugin, member, seconds: 0, secondsSinceInterruption: 0, allowed, abandon: reject };
      Promise.resolve(pending).then(resolve, reject);
    });
    return unlessStalled(watched).finally(() => {
      this.#wait = undefined;
    });
  }

  close(): void {
    clearInterval(this.#timer);
  }

  #tick(): void {
    const wait = this.#wait;
    if (!wait) return;
    const stuck = `Plugin "${wait.plugin}" has not returned from ${wait.member}`;
    if (!this.run.interrupted) {
      if (++wait.seconds === SLOW_SECONDS) this.warn(`${stuck} in ${SLOW_SECONDS} seconds. The run waits for it.`);
    } else if (++wait.secondsSinceInterruption === INTERRUPTED_SECONDS.warn) {
      this.warn(`${stuck}. The run was interrupted, and waits at most ${wait.allowed} seconds for it.`);
    } else if (wait.secondsSinceInterruption === wait.allowed) {
      wait.abandon(new HookAbandoned(`${stuck}, so the run ends without it.`));
    }
  }
}
