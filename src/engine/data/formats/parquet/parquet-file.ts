// A Parquet file's columns, as hyparquet reads them.

import {
  type AsyncBuffer,
  type FileMetaData,
  parquetMetadataAsync,
  parquetRead,
  parquetSchema,
  type SchemaTree,
} from 'hyparquet';
import { compressors } from 'hyparquet-compressors';
import { ifPossible, MnistTrainError } from '../../../core/errors.js';
import { FETCH_AGAIN } from '../../../files/signatures.js';
import { refuse } from '../../errors.js';
import { checkUnpackedSize, firstBytes, type Input, readAt } from '../../inputs/input.js';
import { checkSampleCount } from '../../pixel-collector.js';

export interface Column {
  name: string;
  /** A picture file's bytes, alone or in Hugging Face's `{ bytes, path }`; a list; a number or text; or anything else. */
  kind: 'picture' | 'list' | 'plain' | 'other';
}

export class ParquetFile {
  readonly columns: Column[];
  readonly rows: number;

  static async open(input: Input): Promise<ParquetFile> {
    const file = await bufferOf(input);
    return reading(input.where, async () => new ParquetFile(input.where, file, await parquetMetadataAsync(file)));
  }

  private constructor(
    readonly where: string,
    private readonly file: AsyncBuffer,
    private readonly metadata: FileMetaData,
  ) {
    this.columns = parquetSchema(metadata).children.map((child) => ({ name: child.element.name, kind: kindOf(child) }));
    const counts = metadata.row_groups.map(({ num_rows }) => Number(num_rows));
    this.rows = counts.reduce((sum, count) => sum + count, 0);
    if (this.rows !== Number(metadata.num_rows) || !counts.every((count) => count >= 0))
      throw new Error('its row counts are inconsistent');
    checkSampleCount(where, this.rows);
    const chunks = metadata.row_groups.flatMap(({ columns }) => columns);
    checkUnpackedSize(
      where,
      chunks.reduce((sum, { meta_data }) => sum + Number(meta_data?.total_uncompressed_size), 0),
    );
  }

  /** The values of one column, one row group at a time. */
  async *groupsOf(column: number): AsyncIterable<unknown[]> {
    const { file, metadata } = this;
    let rowStart = 0;
    for (const { num_rows } of metadata.row_groups) {
      const rowEnd = rowStart + Number(num_rows);
      yield await reading(this.where, async () => {
        const chunks: ArrayLike<unknown>[] = [];
        const what = { columns: [this.columns[column].name], rowStart, rowEnd, utf8: false };
        await parquetRead({
          file,
          metadata,
          compressors,
          ...what,
          onChunk: ({ columnData }) => chunks.push(columnData),
        });
        const values = ([] as unknown[]).concat(...chunks.map((chunk) => Array.from(chunk)));
        if (values.length !== rowEnd - rowStart) throw new Error('a column has too few or too many rows');
        return values;
      });
      rowStart = rowEnd;
    }
  }

  async valuesOf(column: number): Promise<unknown[]> {
    const groups: unknown[][] = [];
    for await (const values of this.groupsOf(column)) groups.push(values);
    return ([] as unknown[]).concat(...groups);
  }

  async textsOf(column: number): Promise<string[]> {
    return (await this.valuesOf(column)).map((value) => String(value ?? ''));
  }

  /** Hugging Face keeps the names of a column's numbered classes in the file's metadata. */
  classNamesOf(column: number): unknown[] | undefined {
    const about = this.metadata.key_value_metadata?.find(({ key }) => key === 'huggingface')?.value ?? '';
    const names = ifPossible(() => JSON.parse(about).info.features[this.columns[column].name].names);
    return Array.isArray(names) ? names : undefined;
  }
}

function kindOf({ element, children }: SchemaTree): Column['kind'] {
  if (element.converted_type === 'LIST' || element.logical_type?.type === 'LIST') return 'list';
  if (children.length > 0) return children.some((child) => child.element.name === 'bytes') ? 'picture' : 'other';
  const isText = element.converted_type !== undefined || element.logical_type !== undefined;
  return element.type === 'BYTE_ARRAY' && !isText ? 'picture' : 'plain';
}

/** A plain file is read on demand. A compressed file has no random access, so it is loaded whole. */
async function bufferOf(input: Input): Promise<AsyncBuffer> {
  const { path } = input;
  const byteLength = await input.size();
  const whole = path === undefined ? await firstBytes(input.chunks(), byteLength + 1) : undefined;
  return {
    byteLength,
    // Must not throw, because hyparquet would leave the error unhandled. An out-of-range slice is short, and fails to
    // parse.
    slice(from, to = byteLength) {
      const [start, end] = [from, Math.max(from, to)].map((at) => Math.max(0, Math.min(at || 0, byteLength)));
      return new Uint8Array(whole?.subarray(start, end) ?? readAt(path as string, start, Math.max(0, end - start)))
        .buffer;
    },
  };
}

async function reading<Result>(where: string, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (cause) {
    if (cause instanceof MnistTrainError) throw cause;
    refuse(where, `It is a Parquet file that is cut short or damaged. ${FETCH_AGAIN}`, cause);
  }
}
