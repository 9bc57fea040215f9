// A bounded history of messages, which each connected viewer reads at its own pace.
import { KIND, type Message, storeOf } from '../encoder/messages.js';
import { ReadMessagesResponse, SetStoreInfo } from '../encoder/rerun.generated.js';

const REPLAY_BYTES = 64 * 2 ** 20;

/** A viewer's response stream. `write` returns false to signal backpressure. */
export interface Outlet {
  write(bytes: Uint8Array): boolean;
  end(): void;
}

export interface Subscription {
  /** Call this when the outlet has drained. */
  resume(): void;
  cancel(): void;
}

interface Reader {
  outlet: Outlet;
  /** For each queue, the index of the next message to send. */
  positions: number[];
  blocked: boolean;
}

/** Messages numbered from 0, of which the oldest may be gone. */
class Queue {
  readonly messages = new Map<number, Uint8Array>();
  first = 0;

  get end(): number {
    return this.first + this.messages.size;
  }

  /** Returns the bytes that it freed. */
  dropOldest(): number {
    const bytes = this.messages.get(this.first)?.length ?? 0;
    this.messages.delete(this.first++);
    return bytes;
  }
}

/** A viewer that falls behind misses the oldest rows. It blocks nothing, and has no queue of its own. */
export class LiveStream {
  /** The id of the recording that was announced last. */
  recording?: string;
  readonly #essential = new Queue();
  readonly #static = new Queue();
  readonly #temporal = new Queue();
  /** In the order in which they are sent. */
  readonly #queues = [this.#essential, this.#static, this.#temporal];
  readonly #readers = new Set<Reader>();
  #bytes = 0;
  #ended = false;

  constructor(private readonly replayBytes = REPLAY_BYTES) {}

  /** A message with no outline is never dropped. */
  publish(message: Message): void {
    const { kind, body, outline } = message;
    if (kind === KIND.storeInfo) this.recording = recordingIn(body) ?? this.recording;
    const ofRecording = outline?.store.kind === 'recording';
    const queue = !ofRecording ? this.#essential : outline.ranges.length === 0 ? this.#static : this.#temporal;
    const framed = grpcMessage(message);
    queue.messages.set(queue.end, framed);
    this.#bytes += framed.length;
    for (const reader of this.#readers) this.#feed(reader);
    for (const expendable of [this.#temporal, this.#static]) {
      while (this.#bytes > this.replayBytes && expendable.messages.size > 0) this.#bytes -= expendable.dropOldest();
    }
  }

  /** From now on, each viewer's stream ends once it has received everything. This includes viewers that join later. */
  end(): void {
    this.#ended = true;
    for (const reader of this.#readers) this.#feed(reader);
  }

  subscribe(outlet: Outlet): Subscription {
    const reader = { outlet, positions: this.#queues.map(() => 0), blocked: false };
    this.#readers.add(reader);
    this.#feed(reader);
    return {
      resume: () => {
        reader.blocked = false;
        if (this.#readers.has(reader)) this.#feed(reader);
      },
      cancel: () => void this.#readers.delete(reader),
    };
  }

  #feed(reader: Reader): void {
    const { outlet, positions } = reader;
    this.#queues.forEach(({ messages, first, end }, index) => {
      positions[index] = Math.max(positions[index], first);
      while (!reader.blocked && positions[index] < end) {
        reader.blocked = !outlet.write(messages.get(positions[index]++) as Uint8Array);
      }
    });
    if (this.#ended && !reader.blocked && this.#readers.delete(reader)) outlet.end();
  }
}

/** Undefined for a blueprint, or for a damaged message, which is the viewer's to report. */
function recordingIn(storeInfo: Uint8Array): string | undefined {
  try {
    const { kind, id } = storeOf(SetStoreInfo.decode(storeInfo).info?.storeId);
    return kind === 'recording' ? id : undefined;
  } catch {
    return undefined;
  }
}

function grpcMessage({ kind, body }: Message): Uint8Array {
  const field =
    kind === KIND.chunk ? 'arrowMsg' : kind === KIND.storeInfo ? 'setStoreInfo' : 'blueprintActivationCommand';
  return grpcFrame(0, ReadMessagesResponse.encode({ logMsg: { [field]: body } }).finish());
}

export function grpcFrame(flags: number, content: Uint8Array): Uint8Array {
  const prefix = Buffer.of(flags, 0, 0, 0, 0);
  prefix.writeUInt32BE(content.length, 1);
  // Copy out of Node's buffer pool, where a retained frame would keep a whole block alive.
  return new Uint8Array(Buffer.concat([prefix, content]));
}
