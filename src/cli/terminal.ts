import { styleText } from 'node:util';
import { Wording } from './wording.js';

type Style = Parameters<typeof styleText>[0];

const ERASE_LINE = '\r\x1b[2K';

/** All the command's output. A closed pipe silences it, and the run goes on. */
export class Terminal {
  wording = new Wording();
  #stream: NodeJS.WriteStream = process.stdout;
  readonly #writeStdout = process.stdout.write.bind(process.stdout);
  readonly #warned = new Set<string>();
  #statusShown = false;

  constructor() {
    for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);
  }

  /** Sends everything but `printJson` to stderr, a plugin's `console.log` included. */
  reserveStdoutForJson(): void {
    this.#stream = process.stderr;
    process.stdout.write = ((...args: Parameters<typeof process.stderr.write>) =>
      args[0] === '' ? this.#writeStdout(...args) : process.stderr.write(...args)) as typeof process.stdout.write;
  }

  /** Whether a line can be redrawn. */
  get live(): boolean {
    return this.#stream.isTTY === true && process.env.TERM !== 'dumb';
  }

  get columns(): number {
    return this.#stream.columns || 80;
  }

  /** Makes the text printable, too. */
  style(style: Style, text: string, stream = this.#stream): string {
    const coloured = stream.isTTY && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
    return coloured ? styleText(style, printable(text), { validateStream: false }) : printable(text);
  }

  print(text = ''): void {
    this.clearStatus();
    this.#stream.write(`${text}\n`);
  }

  printJson(value: unknown): void {
    this.#writeStdout(`${JSON.stringify(value, this.wording.replacer)}\n`);
  }

  /** Each message once. */
  warn(message: string): void {
    if (!this.#warned.has(message)) this.#complain('yellow', 'warning:', message);
    this.#warned.add(message);
  }

  error(message: string): void {
    this.#complain('red', 'error:', message);
  }

  /** A line that the next output replaces. It must fit in `columns`. */
  showStatus(line: string): void {
    // The cursor waits at the line's start, so that a plugin's own output overwrites the status instead of trailing it.
    this.#stream.write(`${ERASE_LINE}${line}\r`);
    this.#statusShown = true;
  }

  clearStatus(): void {
    if (this.#statusShown) this.#stream.write(ERASE_LINE);
    this.#statusShown = false;
  }

  #complain(colour: Style, label: string, message: string): void {
    this.clearStatus();
    process.stderr.write(`${this.style(colour, label, process.stderr)} ${printable(this.wording.of(message))}\n`);
  }
}

/** A user's text, such as a file or class name, with no control character left that a terminal would obey. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, '\uFFFD');
}
