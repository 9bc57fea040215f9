import { writeFileSync } from 'node:fs';
import { Socket } from 'node:net';
import type { Writable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { styleText } from 'node:util';
import { errnoOf, writeFailure } from '../engine/core/errors.js';
import { Wording } from './wording.js';

type Style = Parameters<typeof styleText>[0];

const READER_GONE = ['EPIPE', 'ECONNRESET', 'EOF'];
const ERASE_LINE = '\r\x1b[2K';

/** All the command's output. If the pipe closes, output is dropped and the run continues. */
export class Terminal {
  wording = new Wording();
  /** No colour and no redrawing, even on a terminal. */
  isPlain = process.env.TERM === 'dumb';
  #stream: NodeJS.WriteStream = process.stdout;
  readonly #writeStdout = process.stdout.write.bind(process.stdout);
  readonly #warned = new Set<string>();
  #statusShown = false;
  #loss?: unknown;

  constructor() {
    process.stderr.on('error', () => undefined);
    process.stdout.on('error', (error) => {
      if (!process.stdout.isTTY && !READER_GONE.includes(errnoOf(error))) this.#loss ??= error;
    });
    const stdout: Writable = process.stdout;
    // Terminals and pipes are sockets to Node, and files are not.
    if (!(stdout instanceof Socket)) stdout._write = writeWhole;
  }

  /** Waits until all output is written. If part of stdout was lost, prints an error and returns false. */
  async drain(): Promise<boolean> {
    await new Promise((done) => this.#writeStdout('', done));
    // A stream emits an error only after its write callbacks.
    await setImmediate();
    if (this.#loss) this.error(writeFailure('to standard output', this.#loss).message);
    await new Promise((done) => process.stderr.write('', done));
    return !this.#loss;
  }

  /** Sends everything but `printJson` to stderr, a plugin's `console.log` included. */
  reserveStdoutForJson(): void {
    this.#stream = process.stderr;
    process.stdout.write = ((...args: Parameters<typeof process.stderr.write>) =>
      args[0] === '' ? this.#writeStdout(...args) : process.stderr.write(...args)) as typeof process.stdout.write;
  }

  /** Whether a line can be redrawn. */
  get live(): boolean {
    return this.#stream.isTTY === true && !this.isPlain;
  }

  get columns(): number {
    return this.#stream.columns || 80;
  }

  /** Also makes the text printable. Node decides on colour from the stream, NO_COLOR and FORCE_COLOR. */
  style(style: Style, text: string, stream = this.#stream): string {
    return this.isPlain && !process.env.FORCE_COLOR ? printable(text) : styleText(style, printable(text), { stream });
  }

  print(text = ''): void {
    this.clearStatus();
    this.#stream.write(`${text}\n`);
  }

  printJson(value: unknown): void {
    this.#writeStdout(`${JSON.stringify(value, this.wording.replacer)}\n`);
  }

  /** Prints each distinct message once. */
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

/** Node's stream for a file treats a partial write, as on a disk that has just filled, as complete. */
function writeWhole(chunk: Buffer, _encoding: string, done: (error?: Error) => void): void {
  try {
    writeFileSync(process.stdout.fd, chunk);
  } catch (error) {
    done(error as Error);
    return;
  }
  done();
}

/**
 * Replaces the control characters in user text, such as a file or class name, so that a terminal cannot act on them.
 */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, '\uFFFD');
}
