import { mkdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { type Context, LogFile, MnistTrainError, messageOf, writing } from '../../index.js';
import { holdsData } from '../loggers/run-log.js';
import { KIND, type Message } from './encoder/messages.js';
import { HEADER, type KeptPart, RrdWriter } from './encoder/rrd-writer.js';

export interface Continuation {
  /** The id of the recording, and its file's length and checksum at the checkpoint. */
  id: string;
  length: number;
  checksum?: number;
  /** Called with each message that is kept. */
  replay(message: Message): void;
}

/** A run's .rrd file. After a write error it warns once, and ignores further writes. */
export class RecordingFile {
  /** Undefined after a failure. */
  path?: string;
  /** Whether the file already contains the start of the recording. */
  continued = false;
  #writer?: RrdWriter;

  private constructor(private readonly context: Context) {}

  static async open(wanted: string, context: Context, continuation?: Continuation): Promise<RecordingFile> {
    const file = new RecordingFile(context);
    try {
      const path = await choosePath(wanted, context, continuation?.id);
      if (path !== wanted) context.warn(`${wanted} already contains other data, so this run is recorded to ${path}.`);
      const lack = 'the recording lacks steps from before the run was resumed.';
      let kept: KeptPart | undefined;
      if (continuation && writing(path, () => wasChanged(path, continuation))) {
        context.warn(`${path} is damaged. It was renamed to ${LogFile.setAside(path)}, and ${lack}`);
      } else if (continuation) {
        kept = await keptPart(path, continuation);
        if (kept.length < continuation.length) context.warn(`Part of ${path} is missing, so ${lack}`);
      }
      file.#writer = new RrdWriter(path, kept, context.warn);
      file.path = path;
      file.continued = Boolean(kept?.length);
    } catch (error) {
      file.#giveUp(error);
    }
    return file;
  }

  /** After a failure this is larger than any file, so that a resumed run detects that rows were lost. */
  get length(): number {
    return this.#writer?.length ?? Number.MAX_SAFE_INTEGER;
  }

  get checksum(): number | undefined {
    return this.#writer?.checksum;
  }

  write(message: Message): void {
    this.#attempt((writer) => writer.write(message));
  }

  flush(): void {
    this.#attempt((writer) => writer.flush());
  }

  finish(): void {
    this.#attempt((writer) => writer.finish());
    this.#writer = undefined;
  }

  #attempt(action: (writer: RrdWriter) => void): void {
    try {
      if (this.#writer) action(this.#writer);
    } catch (error) {
      this.#giveUp(error);
    }
  }

  #giveUp(error: unknown): void {
    if (!(error instanceof MnistTrainError)) throw error;
    this.context.warn(`${messageOf(error)} Training goes on without the recording.`);
    try {
      this.#writer?.close();
    } catch {
      // Closing flushes, which fails for the same reason.
    }
    this.#writer = undefined;
    this.path = undefined;
  }
}

/** The first of `name.rrd`, `name-2.rrd` and so on that is free, or that is this run's own. */
async function choosePath(wanted: string, { run }: Context, ownId: string | undefined): Promise<string> {
  for (let number = 1; ; number++) {
    const path = number === 1 ? wanted : wanted.replace(/\.rrd$/i, `-${number}$&`);
    if (writing(path, () => claim(path))) return path;
    if (run.resumedAt === undefined) continue;
    const { firstStoreId } = await import('./encoder/rrd-reader.js');
    const id = firstStoreId(path);
    // A run that restarts from step 1 has no checkpoint with its recording id, but the id starts with the run's name.
    const restartsOwn = run.resumedAt === 0 && (id ? id.startsWith(`${run.name}/`) : dirname(path) === run.dir);
    if (restartsOwn || (id !== undefined && id === ownId)) return path;
  }
}

/** Claims the path unless it contains data. The header is written immediately, so that a concurrent run skips it. */
function claim(path: string): boolean {
  if (holdsData(path)) return false;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, HEADER);
  return true;
}

/** A changed file is never decoded: Arrow's reader trusts the lengths in it, so one wrong byte can cost minutes. */
function wasChanged(path: string, { length, checksum }: Continuation): boolean {
  return checksum !== undefined && statSync(path).size >= length && LogFile.checksumOf(path, length) !== checksum;
}

/** The file as it was at the checkpoint, or the longest valid prefix of that. */
async function keptPart(path: string, { length, replay }: Continuation): Promise<KeptPart> {
  const { readFrames } = await import('./encoder/rrd-reader.js');
  const { readOutline } = await import('./encoder/rrd-reader.js');
  const kept: KeptPart = { length: 0, chunks: [] };
  try {
    for (const { kind, body, offset } of readFrames(path, length)) {
      const outline = kind === KIND.chunk ? readOutline(body) : undefined;
      if (outline) kept.chunks.push({ ...outline, offset, bytes: body.length });
      replay({ kind, body, outline });
      kept.length = offset + body.length;
    }
  } catch {
    // The caller sees that the kept part is too short, and warns.
  }
  return kept;
}
