// Reads recordings and streams back, using apache-arrow as an independent Arrow decoder.
import { request } from 'node:http';
import { tableFromIPC } from 'apache-arrow';
import { storeOf } from '#src/plugins/rerun/encoder/messages.js';
import { ArrowMsg, ReadMessagesResponse } from '#src/plugins/rerun/encoder/rerun.generated.js';
import { readFrames } from '#src/plugins/rerun/encoder/rrd-reader.js';

export const READ_MESSAGES = '/rerun.sdk_comms.v1alpha1.MessageProxyService/ReadMessages';
const CHUNK = 2;

const plain = (value) => {
  if (typeof value === 'bigint') return Number(value);
  if (value === null || typeof value !== 'object') return value;
  const json = value.toJSON?.() ?? value;
  if (Symbol.iterator in json) return Array.from(json, plain);
  return Object.fromEntries(Object.entries(json).map(([key, member]) => [key, plain(member)]));
};

export function decode(messages) {
  const chunks = messages
    .filter(({ kind }) => kind === CHUNK)
    .map(({ body }) => {
      const { storeId, payload } = ArrowMsg.decode(body);
      const table = tableFromIPC(new Uint8Array(payload));
      return { store: storeOf(storeId), entity: table.schema.metadata.get('rerun:entity_path'), table };
    });
  const data = chunks.filter(({ store }) => store.kind === 'recording');
  const rowsOf = ({ table }) => table.toArray().map(plain);
  const rows = (entity: string) => data.filter((chunk) => chunk.entity === entity).flatMap(rowsOf);
  const blueprints = [
    ...new Set(chunks.filter(({ store }) => store.kind === 'blueprint').map(({ store }) => store.id)),
  ];
  const column = (entity: string, name: string) => rows(entity).flatMap((row) => row[name] ?? []);
  /** A component's values in the last blueprint. */
  const settings = (name: string) =>
    chunks
      .filter(({ store }) => store.id === blueprints.at(-1))
      .flatMap(rowsOf)
      .flatMap((row) => row[name] ?? []);
  return {
    entities: [...new Set(data.map(({ entity }) => entity))],
    recordingIds: [...new Set(data.map(({ store }) => store.id))],
    blueprints,
    rows,
    column,
    values: (entity: string) => column(entity, 'Scalars:scalars'),
    texts: (entity: string) => [...column(entity, 'TextLog:text'), ...column(entity, 'TextDocument:text')],
    settings,
    /** The titles of the last blueprint's views. */
    panels: () => settings('ViewBlueprint:display_name'),
  };
}

export function readRecording(path: string) {
  return decode([...readFrames(path)]);
}

export function ask(url: string, { path = '/', method = 'GET', headers = {} } = {}) {
  return new Promise<{ status?: number; headers; body: Buffer }>((resolve, reject) => {
    request(url, { path, method, headers, agent: false }, async (response) => {
      const body = Buffer.concat(await response.toArray());
      resolve({ status: response.statusCode, headers: response.headers, body });
    })
      .on('error', reject)
      .end();
  });
}

/** Splits a gRPC or gRPC-web response into Rerun's messages. */
export function unframe(bytes: Buffer) {
  const messages = [];
  let trailer: string | undefined;
  for (let at = 0; at < bytes.length; at += 5 + bytes.readUInt32BE(at + 1)) {
    const content = bytes.subarray(at + 5, at + 5 + bytes.readUInt32BE(at + 1));
    if (bytes[at] === 0x80) trailer = content.toString();
    else {
      const { setStoreInfo, arrowMsg, blueprintActivationCommand } = ReadMessagesResponse.decode(content).logMsg;
      const bodies = [undefined, setStoreInfo, arrowMsg, blueprintActivationCommand];
      messages.push({ kind: bodies.findIndex(Boolean), body: bodies.find(Boolean) });
    }
  }
  return { messages, trailer };
}

/** Reads a server's stream to its end, as a browser does. */
export async function readStream(url: string) {
  return unframe((await ask(url, { path: READ_MESSAGES, method: 'POST' })).body);
}

export const upTo = (count: number) => Array.from({ length: count }, (_, index) => index + 1);
