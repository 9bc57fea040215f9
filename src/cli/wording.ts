// The library's messages name options, in backticks. The command shows their flags instead.
import { ENGINE_SETTINGS } from '../engine/recipe/options.js';
import { flagOf } from './flags.js';
import type { Flag } from './plugin-flags.js';

const OPTION = /`(\w+)(?:: ([^`]+))?`/g;
/** The members of a report that hold messages, and never a user's own text alone. */
const MESSAGE_KEYS = ['warnings', 'error', 'message', 'reason', 'notes', 'detail'];

export class Wording {
  readonly #flags: Map<string, string>;

  constructor(flags: Record<string, Flag> = {}) {
    const named = Object.entries<Flag>({ ...ENGINE_SETTINGS, ...flags });
    this.#flags = new Map(named.map(([key, { option = key }]) => [option, flagOf(key)]));
  }

  of(message: string): string {
    return message.replace(OPTION, (whole, option: string, value?: string) => {
      const flag = this.#flags.get(option);
      return flag && value ? `${flag} ${value.replace(/['[\] ]/g, '')}` : (flag ?? whole);
    });
  }

  /** For JSON.stringify. */
  readonly replacer = (key: string, value: unknown): unknown => {
    const reword = (item: unknown) => (typeof item === 'string' ? this.of(item) : item);
    if (!MESSAGE_KEYS.includes(key)) return value;
    return Array.isArray(value) ? value.map(reword) : reword(value);
  };
}
