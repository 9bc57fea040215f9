// A Parquet file's columns, as hyparquet reads them.

import { isUtf8 } from 'node:buffer';
import {
  type ColumnMetaData,
  type FileMetaData,
  parquetMetadataAsync,
  parquetSchema,
  type SchemaTree,
} from 'hyparquet';
import { getMaxDefinitionLevel, getMaxRepetitionLevel } from 'hyparquet/src/schema.js';
import { ifPossible, MnistTrainError } from '../../../core/errors.js';
import { FETCH_AGAIN, isImage } from '../../../files/signatures.js';
import { refuse } from '../../errors.js';
import { checkUnpackedSize, firstBytes, type Input, readAt } from '../../inputs/input.js';
import { checkSampleCount } from '../../pixel-collector.js';
import type { PixelList } from '../pixel-rows.js';
import { listsIn } from './lists.js';
import { compressorsFor, type Page, type PageSource, pagesOf } from './pages.js';

const VALUES_TO_JUDGE_BY = 32;

export interface Column {
  name: string;
  /**
   * A picture file's bytes, alone or in Hugging Face's `{ bytes, path }`; other bytes that are not text; a list of numbers;
   * a number or text; or anything else.
   */
  kind: 'picture' | 'bytes' | 'list' | 'plain' | 'other';
  /** From the schema's root to the leaf that holds the column's values. */
  path: SchemaTree[];
}

export class ParquetFile {
  readonly columns: Column[];
  readonly rows: number;
  readonly where: string;
  #chunksByLeaf?: Map<string, ColumnMetaData[]>;

  static async open(input: Input): Promise<ParquetFile> {
    const { where } = input;
    const file = await bufferOf(input);
    try {
      const metadata = await parquetMetadataAsync(file);
      const codecs = metadata.row_groups.flatMap(({ columns }) =>
        columns.map(({ meta_data }) => String(meta_data?.codec)),
      );
      return new ParquetFile(
        { where, slice: file.slice, compressors: await compressorsFor(where, new Set(codecs)) },
        metadata,
      );
    } catch (cause) {
      refuseDamaged(where, cause);
    }
  }

  private constructor(
    private readonly source: PageSource,
    private readonly metadata: FileMetaData,
  ) {
    const { where } = source;
    this.where = where;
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
    const root = parquetSchema(metadata);
    this.columns = root.children.map((child) => columnOf(root, child));
    for (const [index, column] of this.columns.entries()) {
      if (column.kind === 'bytes') column.kind = kindOfBytes(this.firstValuesOf(index));
    }
  }

  /** The mean number of values in a row's list, which the metadata gives without any page being read. */
  meanLengthOf(column: number): number {
    return this.#chunksOf(column).reduce((sum, { num_values }) => sum + Number(num_values), 0) / this.rows;
  }

  listsOf(column: number): Iterable<PixelList> {
    const { path } = this.columns[column];
    return this.#everyRow(listsIn(this.#pagesOf(column), getMaxRepetitionLevel(path), getMaxDefinitionLevel(path)));
  }

  /** The values of a column that is not a list, or null. */
  cellsOf(column: number): Iterable<unknown> {
    return this.#everyRow(cellsIn(this.#pagesOf(column), getMaxDefinitionLevel(this.columns[column].path)));
  }

  /** A few values that are not null, to tell what a column holds. */
  firstValuesOf(column: number): unknown[] {
    const values: unknown[] = [];
    for (const value of this.cellsOf(column)) if (value !== null && values.push(value) === VALUES_TO_JUDGE_BY) break;
    return values;
  }

  textsOf(column: number): string[] {
    return Array.from(this.cellsOf(column), textOfCell);
  }

  #chunksOf(column: number): ColumnMetaData[] {
    const leaf = JSON.stringify(this.columns[column].path.at(-1)?.path);
    this.#chunksByLeaf ??= byLeaf(this.metadata);
    return this.#chunksByLeaf.get(leaf) ?? [];
  }

  *#pagesOf(column: number): Iterable<Page> {
    for (const chunk of this.#chunksOf(column)) yield* pagesOf(this.source, chunk, this.columns[column].path);
  }

  *#everyRow<Cell>(cells: Iterable<Cell>): Iterable<Cell> {
    let rows = 0;
    try {
      for (const cell of cells) {
        if (++rows > this.rows) break;
        yield cell;
      }
      if (rows !== this.rows) throw new Error('a column has too few or too many rows');
    } catch (cause) {
      refuseDamaged(this.where, cause);
    }
  }

  /** Hugging Face keeps the names of a column's numbered classes in the file's metadata. */
  classNamesOf(column: number): unknown[] | undefined {
    const about = this.metadata.key_value_metadata?.find(({ key }) => key === 'huggingface')?.value ?? '';
    const names = ifPossible(() => JSON.parse(about).info.features[this.columns[column].name].names);
    return Array.isArray(names) ? names : undefined;
  }
}

/** A writer may store text as bytes without marking it as text. */
export function textOfCell(value: unknown): string {
  return value instanceof Uint8Array ? Buffer.from(value).toString() : String(value ?? '');
}

function columnOf(root: SchemaTree, tree: SchemaTree): Column {
  const { name } = tree.element;
  const path = [root, tree];
  if (tree.element.converted_type === 'LIST' || tree.element.logical_type?.type === 'LIST') {
    let leaf = tree;
    while (leaf.children.length === 1) {
      [leaf] = leaf.children;
      path.push(leaf);
    }
    const isNumber = leaf.children.length === 0 && leaf.element.type !== 'BYTE_ARRAY';
    return { name, path, kind: isNumber && getMaxRepetitionLevel(path) > 0 ? 'list' : 'other' };
  }
  const bytes = tree.children.find((child) => child.element.name === 'bytes');
  if (bytes) return { name, path: [...path, bytes], kind: 'picture' };
  if (tree.children.length > 0 || tree.element.repetition_type === 'REPEATED') return { name, path, kind: 'other' };
  const { type = '', converted_type: converted, logical_type: logical } = tree.element;
  return { name, path, kind: type.endsWith('BYTE_ARRAY') && !converted && !logical ? 'bytes' : 'plain' };
}

function kindOfBytes(values: unknown[]): Column['kind'] {
  const all = values.filter((value) => value instanceof Uint8Array);
  if (all.some(isImage)) return 'picture';
  return all.every((bytes) => isUtf8(bytes) && !bytes.includes(0)) ? 'plain' : 'bytes';
}

function* cellsIn(pages: Iterable<Page>, highestDefinition: number): Iterable<unknown> {
  for (const { values, definitionLevels } of pages) {
    const count = definitionLevels.length || values.length;
    for (let at = 0, next = 0; at < count; at++) {
      yield definitionLevels.length > 0 && definitionLevels[at] < highestDefinition ? null : (values[next++] ?? null);
    }
  }
}

function byLeaf({ row_groups: groups }: FileMetaData): Map<string, ColumnMetaData[]> {
  const found = new Map<string, ColumnMetaData[]>();
  for (const chunk of groups.flatMap(({ columns }) => columns.flatMap(({ meta_data }) => meta_data ?? []))) {
    const leaf = JSON.stringify(chunk.path_in_schema);
    if (!found.get(leaf)?.push(chunk)) found.set(leaf, [chunk]);
  }
  return found;
}

/** A plain file is read on demand. A compressed file has no random access, so it is loaded whole. */
async function bufferOf(input: Input) {
  const { path } = input;
  const byteLength = await input.size();
  const whole = path === undefined ? await firstBytes(input.chunks(), byteLength + 1) : undefined;
  return {
    byteLength,
    // Must not throw, because hyparquet would leave the error unhandled. An out-of-range slice is short, and fails to
    // parse.
    slice(from: number, to = byteLength): ArrayBuffer {
      const [start, end] = [from, Math.max(from, to)].map((at) => Math.max(0, Math.min(at || 0, byteLength)));
      return new Uint8Array(whole?.subarray(start, end) ?? readAt(path as string, start, Math.max(0, end - start)))
        .buffer;
    },
  };
}

function refuseDamaged(where: string, cause: unknown): never {
  if (cause instanceof MnistTrainError) throw cause;
  refuse(where, `It is a Parquet file that is cut short or damaged. ${FETCH_AGAIN}`, cause);
}
