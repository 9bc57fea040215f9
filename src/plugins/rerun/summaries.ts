// What is logged when a split ends, and when the run ends.

import type { HookEvents, RunInfo, RunOutcome, Scores, Split } from '../../index.js';
import { count, percent } from '../support.js';
import { entityPath, type StoreEncoder, type Times } from './encoder/chunk.js';
import { DATA } from './encoder/components.js';
import { SPLIT_COLOURS, styleLine, styleMarkedLine } from './series.js';

export const OVERVIEW = '/overview';

/** Escapes a user's text so that it is not interpreted as Markdown. */
function plainMarkdown(text: string): string {
  return text.replace(/\s+/g, ' ').replace(/[!-/:-@[-`{-~]/g, '\\$&');
}

function logOverview(encoder: StoreEncoder, times: Times, text: string): void {
  const { TextDocument } = DATA;
  encoder.log(OVERVIEW, times, TextDocument.text.of(text), TextDocument.media_type.of('text/markdown'));
}

export function logRunStart(encoder: StoreEncoder, run: RunInfo): void {
  logOverview(encoder, { step: [0], epoch: [1], elapsed: [0] }, `# Training\n\n${describeRun(run)}`);
}

export function logSplitEnd(encoder: StoreEncoder, run: RunInfo, event: HookEvents['onSplitEnd'], times: Times): void {
  const { split, epoch, step, loss, accuracy, progress } = event;
  const whole = progress.items === progress.total;
  const images = `${progress.items}${whole ? '' : ` of ${progress.total}`} images`;
  const scored = loss !== undefined && accuracy !== undefined;
  const scores = scored ? `loss ${loss.toFixed(4)}, accuracy ${percent(accuracy)}, ` : '';
  const line = `Epoch ${epoch} ${split}: ${scores}${images}`;
  encoder.log(entityPath('metrics', split, 'epoch_summary'), times, DATA.TextLog.text.of(line));
  if (!scored) return;

  // All batches of a validation or test pass share one step, so a plot by step shows their mean.
  if (split !== 'train' && whole) {
    for (const [name, value] of Object.entries({ loss, accuracy })) {
      const entity = entityPath('metrics', split, name, 'mean');
      if (epoch === 1 || split === 'test') styleMarkedLine(encoder, entity, split, SPLIT_COLOURS[split]);
      encoder.log(entity, times, DATA.Scalars.scalars.of(value));
    }
  }
  if (split === 'train' ? run.data.samples.valid > 0 : !whole) return;
  logScores(
    encoder,
    run,
    { split, loss, accuracy },
    `after epoch ${epoch} of ${run.options.epochs}, step ${count(step)}`,
    times,
  );
}

/** `subject` says which weights were scored. */
export function logScores(
  encoder: StoreEncoder,
  run: RunInfo,
  { split, loss, accuracy }: Scores & { split: Split },
  subject: string,
  times: Times,
): void {
  const label = { train: 'training', valid: 'validation', test: 'test' }[split];
  const splitNote = split === 'valid' && run.data.validatesOnTest ? ', on the test split' : '';
  const overview = [
    `# ${percent(accuracy)} ${label} accuracy`,
    `Loss ${loss.toFixed(4)} ${subject}${splitNote}`,
    describeRun(run),
  ];
  logOverview(encoder, times, overview.join('\n\n'));
}

function describeRun({ name, model, data, backend, devices }: RunInfo): string {
  const what = `${model.name} (${count(model.parameters)} weights) on ${data.name} (${count(data.samples.train)} images)`;
  const where = `${backend}: ${devices.map(({ name }) => name).join(', ')}`;
  return [`**${plainMarkdown(name)}**`, plainMarkdown(what), plainMarkdown(where)].join('\\\n');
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
