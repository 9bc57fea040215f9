// What is logged when a split ends, and when the run ends.

import type { HookEvents, RunOutcome } from '../../index.js';
import { count, lossText, percent } from '../support.js';
import { entityPath, type StoreEncoder, type Times } from './encoder/chunk.js';
import { DATA } from './encoder/components.js';
import { SPLIT_COLOURS, styleLine, styleMarkedLine } from './series.js';

export function logSplitEnd(encoder: StoreEncoder, event: HookEvents['onSplitEnd'], times: Times): void {
  const { split, epoch, loss, accuracy, progress } = event;
  const whole = progress.items === progress.total;
  const images = `${count(progress.items)}${whole || !progress.total ? '' : ` of ${count(progress.total)}`} images`;
  const scored = loss !== undefined && accuracy !== undefined && (whole || split === 'train');
  const scores = scored ? `loss ${lossText(loss)}, accuracy ${percent(accuracy)}, ` : whole ? '' : 'cut short after ';
  const line = `Epoch ${epoch} ${split}: ${scores}${images}`;
  encoder.log(entityPath('metrics', split, 'epoch_summary'), times, DATA.TextLog.text.of(line));
  if (!scored || split === 'train') return;

  // All batches of a validation or test pass share one step, so a plot by step shows their mean.
  for (const [name, value] of Object.entries({ loss, accuracy })) {
    const entity = entityPath('metrics', split, name, 'mean');
    if (epoch === 1 || split === 'test') styleMarkedLine(encoder, entity, split, SPLIT_COLOURS[split]);
    encoder.log(entity, times, DATA.Scalars.scalars.of(value));
  }
}

export function logOutcome(encoder: StoreEncoder, { summary, steps }: RunOutcome, epochEnds: number[]): void {
  for (const { name, split, goal, byEpoch, best } of summary) {
    const entity = entityPath('metrics_summary', split, name);
    const epoch = byEpoch.map((point) => point.epoch);
    const times = { epoch, step: epoch.map((number) => epochEnds[number - 1] ?? steps) };
    styleLine(encoder, entity, `${split} ${name}`, SPLIT_COLOURS[split], 2);
    encoder.log(entity, times, DATA.Scalars.scalars.each(byEpoch.map(({ value }) => value)));
    const text = `Best ${split} ${name} (${goal}): ${Number(best.value.toPrecision(6))} in epoch ${best.epoch}`;
    encoder.log(`${entity}/summary`, {}, DATA.TextDocument.text.of(text));
  }
}
