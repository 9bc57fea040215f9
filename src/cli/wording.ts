// The library's messages name options, in backticks. The command shows their flags instead.
import { ENGINE_SETTINGS } from '../engine/recipe/options.js';
import { flagOf } from './flags.js';
import type { Flag } from './plugin-flags.js';

const OPTION = /`(\w+)(?:: ([^`]+))?`/g;
/** The fields of a report that contain messages, as opposed to plain user text. */
const MESSAGE_KEYS = ['warnings', 'error', 'message', 'reason', 'notes', 'detail'];
/** A shorter secret would match inside ordinary words and numbers. */
const MIN_SECRET_LENGTH = 6;

export class Wording {
  readonly #flags: Map<string, string>;
  readonly #placeholders = new Map<string, string>();

  constructor(flags: Record<string, Flag> = {}) {
    const named = Object.entries<Flag>({ ...ENGINE_SETTINGS, ...flags });
    this.#flags = new Map(named.map(([key, { option = key }]) => [option, flagOf(key)]));
  }

  /** From now on, no message shows `secret`. */
  conceal(secret: string, placeholder: string): void {
    if (secret.length >= MIN_SECRET_LENGTH)
      this.#placeholders.set(secret, placeholder).set(encodeURIComponent(secret), placeholder);
  }

  redact(text: string): string {
    return [...this.#placeholders].reduce(
      (shown, [secret, placeholder]) => shown.split(secret).join(placeholder),
      text,
    );
  }

  of(message: string): string {
    return this.redact(message).replace(OPTION, (whole, option: string, value?: string) => {
      const flag = this.#flags.get(option);
      if (flag && (value === 'true' || value === 'false')) return value === 'true' ? flag : `--no-${flag.slice(2)}`;
      return flag && value ? `${flag} ${value.replace(/['[\] ]/g, '')}` : (flag ?? whole);
    });
  }

  /** For JSON.stringify. */
  readonly replacer = (key: string, value: unknown): unknown => {
    const reword = (item: unknown) => (typeof item === 'string' ? this.of(item) : item);
    if (key === 'stopReason' && typeof value === 'string') return this.redact(value);
    if (!MESSAGE_KEYS.includes(key)) return value;
    return Array.isArray(value) ? value.map(reword) : reword(value);
  };
}
