import type { Metric } from '../../index.js';
import type { StoreEncoder, Times } from './encoder/chunk.js';
import { DATA } from './encoder/components.js';
import type { Timeline } from './encoder/outline.js';

/** A batch is encoded in well under a span, so a GPU does not wait for it. */
const MAX_ROWS = 2048;
const FIRST_ROWS = 512;

export const SPLIT_COLOURS: Record<Metric['split'], number> = {
  train: 0x4c9affff,
  valid: 0xffa94dff,
  test: 0xc792eaff,
  system: 0x5fd38dff,
};

/** Colours that are easy to tell apart, for several runs or several GPUs in one plot. */
export function nthColour(index: number): number {
  const palette = [0x5fd38dff, 0x4c9affff, 0xffa94dff, 0xff6b81ff, 0xc792eaff, 0xf7e06eff, 0x56d6e0ff, 0xc9ced6ff];
  return palette[index % palette.length];
}

export function dimmed(colour: number): number {
  return colour - (colour % 256) + 0x60;
}

export function styleLine(encoder: StoreEncoder, entity: string, name: string, colour: number, width: number): void {
  const { names, colors, widths } = DATA.SeriesLines;
  encoder.log(entity, {}, names.of(name), colors.of(colour), widths.of(width));
}

/** For a value of each epoch. Without its markers, a run of one epoch would show nothing. */
export function styleMarkedLine(encoder: StoreEncoder, entity: string, name: string, colour: number): void {
  const { names, colors, marker_sizes: sizes } = DATA.SeriesPoints;
  styleLine(encoder, entity, name, colour, 2.5);
  encoder.log(entity, {}, names.of(name), colors.of(colour), sizes.of(5));
}

/** Gathers the rows of one metric into columns, because a chunk's overhead is that of some thirty rows. */
export class Series {
  /** Step, epoch, elapsed nanoseconds, the counter, the value and its running mean. */
  #columns = Array.from({ length: 6 }, () => new Float64Array(FIRST_ROWS));
  #rows = 0;

  constructor(
    private readonly encoder: StoreEncoder,
    private readonly entities: { value: string; running?: string },
    private readonly counter?: Timeline,
  ) {}

  add(step: number, epoch: number, elapsed: number, count: number, value: number, running: number): void {
    if (this.#rows === MAX_ROWS) this.flush();
    else if (this.#rows === this.#columns[0].length) this.#grow();
    const columns = this.#columns;
    const row = this.#rows++;
    columns[0][row] = step;
    columns[1][row] = epoch;
    columns[2][row] = elapsed;
    columns[3][row] = count;
    columns[4][row] = value;
    columns[5][row] = running;
  }

  flush(): void {
    if (this.#rows === 0) return;
    const [step, epoch, elapsed, count, value, running] = this.#columns.map((all) => all.subarray(0, this.#rows));
    const times: Times = { step, epoch, elapsed, ...(this.counter && { [this.counter]: count }) };
    this.#rows = 0;
    this.encoder.log(this.entities.value, times, DATA.Scalars.scalars.each(value));
    if (this.entities.running) this.encoder.log(this.entities.running, times, DATA.Scalars.scalars.each(running));
  }

  #grow(): void {
    this.#columns = this.#columns.map((column) => {
      const longer = new Float64Array(2 * column.length);
      longer.set(column);
      return longer;
    });
  }
}
