// Marks a run folder as in use. Each process writes its own lock file and then looks for others. So two processes can
// never both proceed, and a killed process's stale lock needs no racy takeover.

import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, readlinkSync, rmSync, statSync, utimes, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { ifPossible, MnistTrainError, writing } from '../core/errors.js';

export const LOCK_NAME = /^alive-[0-9a-f]+\.lock$/;
const HEARTBEAT_SECONDS = 5;
/** A process on another machine cannot be checked, so it counts as alive until its heartbeat is this old. */
const SILENCE_SECONDS = 30;

interface Holder {
  pid: number;
  host: string;
  /** The scope in which `pid` is unique: on Linux, the boot id and the PID namespace. */
  realm: string;
  /** Distinguishes the process from a later one with the same `pid`. Linux only. */
  startTicks?: string;
  /** Distinguishes the folder from a copy of it. */
  inode: string;
}

export class RunLock {
  readonly #path: string;
  readonly #heartbeat: NodeJS.Timeout;

  /** Throws `INVALID_RUN` if a live process has the folder. */
  constructor(dir: string) {
    const name = `alive-${randomBytes(6).toString('hex')}.lock`;
    const path = join(dir, name);
    const me = thisProcess(dir);
    const beat = (): void => {
      if (existsSync(path)) utimes(path, new Date(), new Date(), () => undefined);
      else ifPossible(() => writeFileSync(path, JSON.stringify(thisProcess(dir))));
    };
    this.#path = path;
    this.#heartbeat = setInterval(beat, HEARTBEAT_SECONDS * 1000).unref();
    try {
      writing(path, () => writeFileSync(path, JSON.stringify(me)));
      const others = writing(dir, () => readdirSync(dir)).filter((other) => other !== name && LOCK_NAME.test(other));
      for (const other of others) {
        const holder = liveHolder(join(dir, other), me);
        if (holder) throw stillAlive(dir, holder, me);
        ifPossible(() => rmSync(join(dir, other)));
      }
    } catch (error) {
      this.release();
      throw error;
    }
  }

  release(): void {
    clearInterval(this.#heartbeat);
    ifPossible(() => rmSync(this.#path));
  }
}

function thisProcess(dir: string): Holder {
  const boot = ifPossible(() => readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim());
  return {
    pid: process.pid,
    host: hostname(),
    realm: [boot, ifPossible(() => readlinkSync('/proc/self/ns/pid'))].join(' '),
    startTicks: startTicksOf(process.pid),
    inode: String(statSync(dir, { bigint: true }).ino),
  };
}

function liveHolder(path: string, me: Holder): Holder | undefined {
  return ifPossible(() => {
    const holder: Holder = JSON.parse(readFileSync(path, 'utf8'));
    const alive = isNeighbour(holder, me)
      ? holder.inode === me.inode && isRunning(holder)
      : Date.now() - statSync(path).mtimeMs < SILENCE_SECONDS * 1000;
    return alive ? holder : undefined;
  });
}

function isNeighbour(holder: Holder, me: Holder): boolean {
  return holder.host === me.host && holder.realm === me.realm;
}

function isRunning({ pid, startTicks }: Holder): boolean {
  if (startTicks !== undefined) return startTicksOf(pid) === startTicks;
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

/** Undefined for a process that has exited, including a zombie. See proc_pid_stat(5). */
function startTicksOf(pid: number): string | undefined {
  const stat = ifPossible(() => readFileSync(`/proc/${pid}/stat`, 'utf8'));
  const fieldsFromThird = stat?.slice(stat.lastIndexOf(')') + 2).split(' ');
  const [state, startTime] = [3, 22].map((field) => fieldsFromThird?.[field - 3]);
  return state === 'Z' ? undefined : startTime;
}

function stillAlive(dir: string, holder: Holder, me: Holder): MnistTrainError {
  const orDead = isNeighbour(holder, me) ? '' : ` If it has just died, try again in ${SILENCE_SECONDS} seconds.`;
  const message = `The run in ${dir} is still running, as process ${holder.pid} on ${holder.host}.`;
  return new MnistTrainError('INVALID_RUN', `${message} Stop it first, or let it finish.${orDead}`);
}
