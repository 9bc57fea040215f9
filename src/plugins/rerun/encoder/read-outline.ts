import { tableFromIPC } from '@uwdata/flechette';
import { survey, TIMELINES } from './chunk.js';
import { componentNamed } from './components.js';
import type { ChunkOutline, Timeline } from './outline.js';
import { nestedBytes, readStore } from './rrd-reader.js';

/** Of a chunk's message that this package wrote. It throws if the message is damaged. */
export function readOutline(body: Uint8Array): ChunkOutline {
  const payload = nestedBytes(body, 5);
  const table = tableFromIPC(new Uint8Array(payload), { useBigInt: true }); // A copy, because Arrow needs it aligned.
  const { metadata, fields } = table.schema;
  const names = fields.map(({ name }) => name);
  const [entity, id] = [metadata?.get('rerun:entity_path'), metadata?.get('rerun:id')];
  if (entity === undefined || id === undefined) throw new Error('a chunk has no entity or no id');
  const timelines = names.filter((name): name is Timeline => Object.hasOwn(TIMELINES, name));
  return {
    store: readStore(nestedBytes(body, 1)),
    id: id.replace('chunk_', '').toLowerCase(),
    entity,
    rows: table.numRows,
    payloadBytes: payload.length,
    components: names.flatMap((name) => componentNamed(name) ?? []),
    ranges: timelines.map((timeline) => {
      const { start, end } = survey(Array.from(table.getChild(timeline), Number));
      return { timeline, start, end };
    }),
  };
}
