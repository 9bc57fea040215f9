// The three ways in which a Parquet file holds images.
import { product } from '../../../core/arithmetic.js';
import type { Labels } from '../../labels.js';
import { checkLimits, type Images } from '../../pixel-collector.js';
import { refuse } from '../../refuse.js';
import { type ImageReader, imageReader } from '../array-images.js';
import { elementType } from '../element-type.js';
import type { Contents, ReadRequest } from '../format.js';
import { chooseColumns } from '../table/columns.js';
import { RowCollector } from '../table/row-collector.js';
import { SAMPLE_ROWS } from '../table/table.js';
import type { ParquetFile } from './parquet-file.js';

export async function readPictureColumn(
  file: ParquetFile,
  column: number,
  labels: Labels | undefined,
  request: ReadRequest,
): Promise<Contents> {
  const cells = (await file.valuesOf(column)).map((value) =>
    value instanceof Uint8Array ? value : Object(value).bytes,
  );
  if (!cells.some((bytes) => bytes instanceof Uint8Array)) {
    refuse(file.where, 'It names its pictures but does not hold them. Give their folder, or save it with their bytes.');
  }
  const pictures = cells.map((bytes, index) => {
    const name = `row ${index + 1}`;
    // A copy, or a thread would be sent the whole page that it is a view of.
    return {
      where: `${file.where}, ${name}`,
      name,
      bytes: async () => new Uint8Array(bytes instanceof Uint8Array ? bytes : []),
    };
  });
  return (await import('../images/read-pictures.js')).readPictures(file.where, pictures, labels, request);
}

/** Each row is a list of pixels, or lists of lists, as one image of a NumPy array is. */
export async function readLists(file: ParquetFile, column: number, request: ReadRequest): Promise<Images> {
  let reader: ImageReader | undefined;
  let sides: number[] = [];
  let row = 0;
  for await (const lists of file.groupsOf(column)) {
    for (const list of lists) {
      row++;
      if (!reader) {
        sides = sidesOf(list);
        if (sides.length === 0) refuse(`${file.where}, row 1`, 'It has no pixels. Mend or remove the row.');
        const layout = { shape: [file.rows, ...sides], isFortran: false, type: elementType(file.where, '<f8') };
        reader = imageReader(file.where, 'row', layout, request);
      }
      const values = Float64Array.from([list].flat(sides.length), (value) => Number(value ?? Number.NaN));
      if (values.length !== product(sides)) {
        refuse(
          `${file.where}, row ${row}`,
          `It has ${values.length} pixels, where row 1 has ${product(sides)}. Mend or remove the row.`,
        );
      }
      reader.add(new DataView(values.buffer), 0, row);
    }
  }
  return (reader as ImageReader).finish();
}

function sidesOf(list: unknown): number[] {
  return Array.isArray(list) ? [list.length, ...sidesOf(list[0])] : [];
}

/** As a CSV has them. Columns are stored one after another, so all are held until the rows can be put together. */
export async function readPixelColumns(file: ParquetFile, request: ReadRequest): Promise<Contents> {
  const { where, rows } = file;
  const header = file.columns.map(({ name }) => name);
  checkLimits(where, rows, { height: 1, width: 1, channels: header.length });
  const count = Math.min(SAMPLE_ROWS, rows);
  const sample = Array.from({ length: count }, (): string[] => []);
  const numbers: Float32Array[] = [];
  for (const column of header.keys()) {
    const values = await file.valuesOf(column);
    for (const [index, cells] of sample.entries()) cells.push(String(values[Math.floor((index * rows) / count)] ?? ''));
    numbers.push(new Float32Array(rows).map((_, row) => Number(values[row] ?? Number.NaN)));
  }
  const table = { width: header.length, header, sample };
  const columns = chooseColumns(where, table, request);
  const collector = new RowCollector(where, table, columns, rows, request);
  const texts = new Map<number, string[]>();
  for (const column of collector.textColumns) texts.set(column, await file.textsOf(column));

  const [image, cells]: [Float64Array, string[]] = [new Float64Array(columns.pixels.length), []];
  for (let row = 0; row < rows; row++) {
    for (let i = 0; i < image.length; i++) image[i] = numbers[columns.pixels[i]][row];
    for (const [column, values] of texts) cells[column] = values[row];
    collector.add(image, cells, row + 1);
  }
  return collector.finish();
}
