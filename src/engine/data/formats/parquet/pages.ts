// Reads a Parquet column one page at a time. hyparquet's own reader decodes a whole row group into JavaScript arrays, which
// for lists of pixels takes dozens of times their size.

import { brotliDecompressSync, gunzipSync } from 'node:zlib';
import type { ColumnMetaData, Compressors, SchemaTree } from 'hyparquet';
import { parquetHeader, readPage } from 'hyparquet/src/column.js';
import { convert, DEFAULT_PARSERS } from 'hyparquet/src/convert.js';
import { decompressPage } from 'hyparquet/src/datapage.js';
import { readRleBitPackedHybrid } from 'hyparquet/src/encoding.js';
import { getMaxDefinitionLevel, getMaxRepetitionLevel } from 'hyparquet/src/schema.js';
import { explanationOf } from '../../../core/errors.js';
import { refuse } from '../../errors.js';

/** Enough for a page header, unless it has the statistics of long values. */
const HEADER_BYTES = 1 << 10;
/** V8 ends the process when an array grows to about twice this. */
const MAX_PAGE_VALUES = 1 << 26;

export interface Page {
  /** In a flat column, one for each row. In a nested column, only those that are not null. */
  values: ArrayLike<unknown>;
  /** If set, `values` are indices into it. Only a list column's page may have it. */
  dictionary?: ArrayLike<unknown>;
  /** Both are empty in a flat column. */
  definitionLevels: ArrayLike<number>;
  repetitionLevels: ArrayLike<number>;
}

export interface PageSource {
  where: string;
  /** Gives fewer bytes at the end of the file. */
  slice(start: number, end: number): ArrayBuffer;
  compressors: Compressors;
}

/** hyparquet has Snappy built in. hyparquet-compressors starts WebAssembly as it loads, so it is loaded only if needed. */
export async function compressorsFor(where: string, codecs: ReadonlySet<string>): Promise<Compressors> {
  const own: Compressors = {
    GZIP: (input, length) => gunzipSync(input, { maxOutputLength: length }),
    BROTLI: (input, length) => brotliDecompressSync(input, { maxOutputLength: length }),
  };
  if (['ZSTD', 'LZ4', 'LZ4_RAW'].some((codec) => codecs.has(codec))) {
    const { compressors } = await import('hyparquet-compressors').catch((cause) =>
      refuse(where, `Its decompressor cannot be loaded: ${explanationOf(cause)}`, cause),
    );
    Object.assign(own, { ZSTD: compressors.ZSTD, LZ4: compressors.LZ4, LZ4_RAW: compressors.LZ4_RAW });
  }
  // An all-null column has an empty dictionary page, which the LZ4 decoder rejects.
  const guarded = Object.entries(own).map(([codec, decompress]) => [
    codec,
    (input: Uint8Array, length: number) => (length === 0 ? new Uint8Array() : alone(decompress(input, length))),
  ]);
  return Object.fromEntries(guarded);
}

/** zlib returns a view of a pooled buffer, and hyparquet makes aligned views of a page's whole buffer. */
function alone(bytes: Uint8Array): Uint8Array {
  return Buffer.isBuffer(bytes) ? new Uint8Array(bytes) : bytes;
}

/** The data pages of one row group's column. `schemaPath` leads from the schema's root to that column's leaf. */
export function* pagesOf(source: PageSource, chunk: ColumnMetaData, schemaPath: SchemaTree[]): Iterable<Page> {
  const { where, slice, compressors } = source;
  const { type, codec, path_in_schema: pathInSchema } = chunk;
  const { element } = schemaPath[schemaPath.length - 1];
  const decoder = {
    type,
    codec,
    pathInSchema,
    element,
    schemaPath,
    compressors,
    parsers: DEFAULT_PARSERS,
    utf8: false,
  };
  const readerOf = (start: number, end: number) => ({ view: new DataView(slice(start, end)), offset: 0 });
  const headerAt = (start: number, end: number) => {
    const reader = readerOf(start, end);
    return { header: parquetHeader(reader), body: start + reader.offset };
  };

  const isList = getMaxRepetitionLevel(schemaPath) > 0;
  let at = Number(chunk.dictionary_page_offset || chunk.data_page_offset);
  const end = at + Number(chunk.total_compressed_size);
  let dictionary: Parameters<typeof readPage>[3];
  while (at < end - 1) {
    const { header, body } = withEnoughBytes((length) => headerAt(at, Math.min(end, at + length)), end - at);
    const { compressed_page_size: packed, uncompressed_page_size: unpacked } = header;
    const count =
      (header.data_page_header ?? header.data_page_header_v2 ?? header.dictionary_page_header)?.num_values ?? 0;
    const isDictionary = header.type === 'DICTIONARY_PAGE';
    const isSound =
      packed >= 0 &&
      unpacked <= chunk.total_uncompressed_size &&
      count <= (isDictionary ? 8 * unpacked : chunk.num_values);
    if (!isSound) throw new Error("a page's header does not fit its column");
    if (count > MAX_PAGE_VALUES) {
      const remedy = "Save it with smaller row groups, such as pyarrow's row_group_size=1000.";
      refuse(where, `One of its pages has ${count} values, and the limit is ${MAX_PAGE_VALUES}. ${remedy}`);
    }
    at = body + packed;
    if (dictionary && isList && header.data_page_header?.encoding.endsWith('_DICTIONARY')) {
      const bytes = decompressPage(new Uint8Array(slice(body, at)), unpacked, codec, compressors);
      yield { ...indexedPage(bytes, count, schemaPath), dictionary };
      continue;
    }
    const {
      data = [],
      definitionLevels = [],
      repetitionLevels = [],
    } = readPage(readerOf(body, at), header, decoder, dictionary, 0);
    if (isDictionary) dictionary = convert(data, decoder);
    else yield { values: data, definitionLevels, repetitionLevels };
  }
}

/**
 * A list's page in the usual encoding: repetition levels, definition levels, then dictionary indices. One page may hold a
 * whole dataset, so these go into the narrowest typed arrays.
 */
function indexedPage(bytes: Uint8Array, count: number, schemaPath: SchemaTree[]): Page {
  const reader = { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), offset: 0 };
  const levelsUpTo = (highest: number): Uint8Array => {
    const levels = new Uint8Array(count);
    readRleBitPackedHybrid(reader, 32 - Math.clz32(highest), levels);
    return levels;
  };
  const highestDefinition = getMaxDefinitionLevel(schemaPath);
  const repetitionLevels = levelsUpTo(getMaxRepetitionLevel(schemaPath));
  const definitionLevels = levelsUpTo(highestDefinition);
  let defined = 0;
  for (let at = 0; at < count; at++) if (definitionLevels[at] === highestDefinition) defined++;
  const bits = defined > 0 ? bytes[reader.offset++] : 0;
  const values = bits <= 8 ? new Uint8Array(defined) : new Int32Array(defined);
  if (bits > 0) readRleBitPackedHybrid(reader, bits, values, bytes.length - reader.offset);
  return { values, definitionLevels, repetitionLevels };
}

/** A header's length is known only once it has been parsed. */
function withEnoughBytes<Result>(parse: (length: number) => Result, available: number): Result {
  for (let length = HEADER_BYTES; ; length *= 16) {
    try {
      return parse(length);
    } catch (error) {
      if (length >= available) throw error;
    }
  }
}
