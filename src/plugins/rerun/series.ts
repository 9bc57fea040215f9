import type { Metric } from '../../index.js';
import type { StoreEncoder, Times } from './encoder/chunk.js';
import { DATA } from './encoder/components.js';
import type { Timeline } from './encoder/outline.js';

/** Encoding this many rows takes much less time than a step group, so a GPU never waits for it. */
const MAX_ROWS = 2048;

export const SPLIT_COLOURS: Record<Metric['split'], number> = {
  train: 0x4c9affff,
  valid: 0xffa94dff,
  test: 0xc792eaff,
  system: 0x5fd38dff,
};

const PALETTE = [0x5fd38dff, 0x4c9affff, 0xffa94dff, 0xff6b81ff, 0xc792eaff, 0xf7e06eff, 0x56d6e0ff, 0xc9ced6ff];
const GOLDEN_ANGLE = 137.508;

/** Colours that are easy to tell apart, for the lines of one plot. After the palette come stronger, paler and duller ones. */
export function nthColour(index: number): number {
  if (index < PALETTE.length) return PALETTE[index];
  const hue = (index - PALETTE.length) * GOLDEN_ANGLE;
  const [lightness, chroma] = [
    [0.54, 0.42],
    [0.86, 0.13],
    [0.5, 0.17],
  ][((index - PALETTE.length) >> 2) % 3];
  const channel = (offset: number): number => {
    const sector = (offset + hue / 30) % 12;
    return Math.round(255 * (lightness - chroma * Math.max(-1, Math.min(sector - 3, 9 - sector, 1))));
  };
  return [0, 8, 4].reduce((colour, offset) => 256 * colour + channel(offset), 0) * 256 + 0xff;
}

export function dimmed(colour: number): number {
  return colour - (colour % 256) + 0x60;
}

export function styleLine(encoder: StoreEncoder, entity: string, name: string, colour: number, width: number): void {
  const { names, colors, widths } = DATA.SeriesLines;
  encoder.log(entity, {}, names.of(name), colors.of(colour), widths.of(width));
}

/** For a series with one value per epoch. Without markers, a one-epoch run would show nothing. */
export function styleMarkedLine(encoder: StoreEncoder, entity: string, name: string, colour: number): void {
  const { names, colors, marker_sizes: sizes } = DATA.SeriesPoints;
  styleLine(encoder, entity, name, colour, 2.5);
  encoder.log(entity, {}, names.of(name), colors.of(colour), sizes.of(5));
}

type Columns = Record<'step' | 'epoch' | 'elapsed' | 'count' | 'running', number[]> & { value: Metric['value'][] };

const emptyColumns = (): Columns => ({ step: [], epoch: [], elapsed: [], count: [], value: [], running: [] });

type Row = Pick<Metric, 'step' | 'epoch' | 'value' | 'running'>;

/** Buffers the rows of one metric, all numbers or all text, because a chunk's overhead equals about thirty rows. */
export class Series {
  #columns = emptyColumns();

  constructor(
    private readonly encoder: StoreEncoder,
    private readonly entities: { value: string; running?: string },
    private readonly counter?: Timeline,
  ) {}

  /** `elapsed` is in nanoseconds, and `count` is the row's time on the `counter` timeline. */
  add({ step, epoch, value, running = Number(value) }: Row, elapsed: number, count = 0): void {
    const columns = this.#columns;
    columns.step.push(step);
    columns.epoch.push(epoch);
    columns.elapsed.push(elapsed);
    columns.count.push(count);
    columns.running.push(running);
    if (columns.value.push(value) === MAX_ROWS) this.flush();
  }

  flush(): void {
    const { value, running, count, ...moments } = this.#columns;
    if (value.length === 0) return;
    this.#columns = emptyColumns();
    const times: Times = { ...moments, ...(this.counter && { [this.counter]: count }) };
    const component = typeof value[0] === 'string' ? DATA.TextLog.text : DATA.Scalars.scalars;
    this.encoder.log(this.entities.value, times, component.each(value as never[]));
    if (this.entities.running) this.encoder.log(this.entities.running, times, DATA.Scalars.scalars.each(running));
  }
}
