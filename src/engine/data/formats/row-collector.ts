import type { Columns } from '../detect/columns.js';
import { LabelCollector } from '../labels.js';
import { PixelCollector } from '../pixel-collector.js';
import type { Contents, ReadRequest } from './format.js';
import { idsOf, type Table } from './table.js';

/** Collects the images of a table's rows, and their labels and ids if the request needs them. */
export class RowCollector {
  /** The columns whose text `add` needs. */
  readonly textColumns: number[];
  readonly #images: PixelCollector;
  readonly #labels?: LabelCollector;
  readonly #ids?: { column: number; values: string[] };

  constructor(
    private readonly where: string,
    private readonly table: Table,
    private readonly columns: Columns,
    rows: number,
    private readonly request: ReadRequest,
  ) {
    const { label, id, size } = columns;
    this.#images = new PixelCollector(where, 'row', rows, { ...size, channels: 1 });
    if (label && !request.isToPredict) this.#labels = new LabelCollector(where, 'row', rows);
    if (id !== undefined && (request.isToPredict || request.hasLabelsApart)) this.#ids = { column: id, values: [] };
    this.textColumns = [...(label?.columns ?? []), ...(this.#ids ? [this.#ids.column] : [])];
  }

  add(image: Float64Array, texts: string[], row: number): void {
    this.#images.add(image, row);
    this.#labels?.add(this.columns.label?.labelOf(texts, `${this.where}, row ${row}`) ?? '', row);
    // Copy the string, because a slice of a line would keep the whole file in memory.
    this.#ids?.values.push(structuredClone(texts[this.#ids.column]));
  }

  finish(): Contents {
    const ids = this.#ids && idsOf(this.table, this.#ids.column, this.#ids.values);
    return { images: this.#images.finish(this.request.note), labels: this.#labels?.finish(), ids };
  }
}
