// The library's messages name options, in backticks. The command shows their flags instead.
import { ENGINE_SETTINGS } from '../engine/recipe/options.js';
import { flagOf } from './flags.js';
import type { Flag } from './plugin-flags.js';

const OPTION = /`(\w+)(?:: ([^`]+))?`/g;
/** The members of a report that hold messages, and never a user's own text alone. */
const MESSAGE_KEYS = ['warnings', 'error', 'message', 'reason', 'notes', 'detail'];
/** A shorter value would be found inside ordinary words and numbers. */
const MIN_SECRET_LENGTH = 6;

export class Wording {
  readonly #flags: Map<string, string>;
  readonly #standIns = new Map<string, string>();

  constructor(flags: Record<string, Flag> = {}) {
    const named = Object.entries<Flag>({ ...ENGINE_SETTINGS, ...flags });
    this.#flags = new Map(named.map(([key, { option = key }]) => [option, flagOf(key)]));
  }

  /** From now on, no message shows `secret`. */
  conceal(secret: string, standIn: string): void {
    if (secret.length >= MIN_SECRET_LENGTH)
      this.#standIns.set(secret, standIn).set(encodeURIComponent(secret), standIn);
  }

  discreet(text: string): string {
    return [...this.#standIns].reduce((shown, [secret, standIn]) => shown.split(secret).join(standIn), text);
  }

  of(message: string): string {
    return this.discreet(message).replace(OPTION, (whole, option: string, value?: string) => {
      const flag = this.#flags.get(option);
      if (flag && (value === 'true' || value === 'false')) return value === 'true' ? flag : `--no-${flag.slice(2)}`;
      return flag && value ? `${flag} ${value.replace(/['[\] ]/g, '')}` : (flag ?? whole);
    });
  }

  /** For JSON.stringify. */
  readonly replacer = (key: string, value: unknown): unknown => {
    const reword = (item: unknown) => (typeof item === 'string' ? this.of(item) : item);
    if (key === 'stopReason' && typeof value === 'string') return this.discreet(value);
    if (!MESSAGE_KEYS.includes(key)) return value;
    return Array.isArray(value) ? value.map(reword) : reword(value);
  };
}
