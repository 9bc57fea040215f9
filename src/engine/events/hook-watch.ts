import { unlessStalled } from '../core/unless-stalled.js';

/** A hook that takes this long is named. The run still waits for it, since it may be uploading or waiting for a person. */
const SLOW_SECONDS = 60;
/** Once the run is ending, a hook is named sooner, and then left behind. */
const ENDING_SECONDS = { named: 2, left: 10 };
/** For an `onRunEnd` that was called on the way out, and has had no time yet for its work. */
const FAREWELL_SECONDS = 60;

export class LeftBehind extends Error {}

interface Wait {
  plugin: string;
  member: string;
  seconds: number;
  secondsSinceInterruption: number;
  allowed: number;
  leave(error: LeftBehind): void;
}

/** Watches the one hook that is being waited for. A single timer serves all, since hooks come by the thousand. */
export class HookWatch {
  #wait?: Wait;
  #timer?: NodeJS.Timeout;

  constructor(
    private readonly run: { readonly interrupted: boolean },
    private readonly warn: (message: string) => void,
  ) {}

  /** Rejects with `LeftBehind` if the hook holds up a run that was interrupted. */
  waitFor<Value>(pending: Value | PromiseLike<Value>, plugin: string, member: string): Promise<Value> {
    this.#timer ??= setInterval(() => this.#tick(), 1000).unref();
    const allowed = member === 'onRunEnd' && this.run.interrupted ? FAREWELL_SECONDS : ENDING_SECONDS.left;
    const watched = new Promise<Value>((resolve, reject) => {
      this.#wait = { plugin, member, seconds: 0, secondsSinceInterruption: 0, allowed, leave: reject };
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
    } else if (++wait.secondsSinceInterruption === ENDING_SECONDS.named) {
      this.warn(`${stuck}. The run was interrupted, and waits at most ${wait.allowed} seconds for it.`);
    } else if (wait.secondsSinceInterruption === wait.allowed) {
      wait.leave(new LeftBehind(`${stuck}, so the run ends without it.`));
    }
  }
}
