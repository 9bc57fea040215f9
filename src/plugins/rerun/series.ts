import type { Metric } from '../../index.js';
import type { StoreEncoder, Times } from './encoder/chunk.js';
import { DATA } from './encoder/components.js';
import type { Timeline } from './encoder/outline.js';

/** A batch is encoded in well under a span, so a GPU does not wait for it. */
const MAX_ROWS = 2048;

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

type Row = Pick<Metric, 'step' | 'epoch' | 'value' | 'running'>;

/** Gathers the rows of one metric, all numbers or all text, because a chunk's overhead is that of some thirty rows. */
export class Series {
  readonly #rows: (Row & { elapsed: number; count: number })[] = [];

  constructor(
    private readonly encoder: StoreEncoder,
    private readonly entities: { value: string; running?: string },
    private readonly counter?: Timeline,
  ) {}

  /** `elapsed` is in nanoseconds, and `count` is the row's place on the `counter`. */
  add({ step, epoch, value, running = Number(value) }: Row, elapsed: number, count = 0): void {
    if (this.#rows.push({ step, epoch, elapsed, count, value, running }) === MAX_ROWS) this.flush();
  }

  flush(): void {
    const rows = this.#rows.splice(0);
    if (rows.length === 0) return;
    const column = (name: keyof (typeof rows)[0]) => rows.map((row) => Number(row[name]));
    const times: Times = { step: column('step'), epoch: column('epoch'), elapsed: column('elapsed') };
    if (this.counter) times[this.counter] = column('count');
    const texts = rows.map(({ value }) => value).filter((value) => typeof value === 'string');
    const cells = texts.length > 0 ? DATA.TextLog.text.each(texts) : DATA.Scalars.scalars.each(column('value'));
    this.encoder.log(this.entities.value, times, cells);
    if (this.entities.running)
      this.encoder.log(this.entities.running, times, DATA.Scalars.scalars.each(column('running')));
  }
}
