import type { Scores } from '../engine/core/values.js';
import type { Plugin, RunInfo, StepEvent } from '../engine/events/contract.js';
import { deviceNames } from '../engine/runs/result.js';
import { count, counted, duration, percent } from './format.js';
import { printable, type Terminal } from './terminal.js';

/** Describes the run, then prints one line per epoch. On a terminal it also shows a progress bar. */
export function progress(terminal: Terminal): Plugin {
  const recent = { samples: 0, lossSum: 0, correct: 0 };
  const epoch = { samples: 0, seconds: 0 };
  let startedAt = 0;
  const draw = progressBar(terminal);

  const stepBar = ({ step, epoch: number, progress: { items, total = items } }: StepEvent, run: RunInfo): Bar => {
    const secondsEach = (performance.now() - startedAt) / 1000 / (step - (run.resumedAt ?? 0));
    const details = [
      `loss ${(recent.lossSum / recent.samples).toFixed(3)}`,
      `acc ${((100 * recent.correct) / recent.samples).toFixed(1)}%`,
      `${count(epoch.samples / epoch.seconds)} images/s`,
      `${duration(secondsEach * (run.plannedSteps - step))} left`,
    ];
    Object.assign(recent, { samples: 0, lossSum: 0, correct: 0 });
    return { label: `Epoch ${number}/${run.options.epochs}`, share: items / total, details };
  };

  return {
    name: 'progress',
    onRunStart(run) {
      for (const line of introduction(run, terminal)) terminal.print(line);
      startedAt = performance.now();
    },
    onEpochStart() {
      Object.assign(epoch, { samples: 0, seconds: 0 });
    },
    onStep(event, { run }) {
      recent.samples += event.batchSize;
      recent.lossSum += event.loss * event.batchSize;
      recent.correct += event.accuracy * event.batchSize;
      epoch.samples += event.batchSize;
      epoch.seconds += event.seconds;
      draw(() => stepBar(event, run));
    },
    onEvalBatch({ split, progress: { items, total = items } }) {
      draw(() => ({
        label: `Scoring ${split}`,
        share: items / total,
        details: [`${count(items)} of ${count(total)}`],
      }));
    },
    onEpochEnd({ epoch: number, train, valid }, { run }) {
      const { epochs } = run.options;
      const parts = [
        terminal.style('bold', `Epoch ${String(number).padStart(String(epochs).length)}/${epochs}`),
        scores('train', train),
        valid && scores('valid', valid),
        epoch.samples > 0 && `${count(epoch.samples / epoch.seconds)} images/s`,
      ];
      terminal.print(parts.filter(Boolean).join('  '));
    },
    onRunEnd: () => terminal.clearStatus(),
  };
}

function scores(split: string, { loss, accuracy }: Scores): string {
  return `${split} loss ${loss.toFixed(4)}, accuracy ${percent(accuracy)}`;
}

function introduction(run: RunInfo, terminal: Terminal): string[] {
  const { model, data, options, classes } = run;
  const place = `${terminal.style('bold', run.backend)} on ${printable(deviceNames(run))}, ${counted(run.workers, 'worker')}${run.processes ? ` in ${run.processes} processes` : ''}`;
  const passedOver = run.passedOver
    .map(({ backend, reason }) => `${backend}: ${firstSentence(terminal.wording.of(reason))}`)
    .join('; ');
  const splits = Object.entries(data.samples).filter(([, size]) => size > 0);
  const nameOf = (split: string) => (split === 'valid' && data.validatesOnTest ? 'valid (the test split)' : split);
  const sizes = splits.map(([split, size]) => `${count(size)} ${nameOf(split)}`).join(', ');
  const resumed = run.resumedAt === undefined ? '' : `, resumed after step ${count(run.resumedAt)}`;
  return [
    `Backend  ${place}${passedOver && terminal.style('dim', ` (passed over ${passedOver})`)}`,
    printable(
      `Data     ${data.name}: ${sizes}; ${data.height}×${data.width} ${data.channels === 1 ? '' : 'colour '}pixels; ${classes.length} classes`,
    ),
    ...data.notes.map((note) => printable(`         ${terminal.wording.of(note)}`)),
    printable(
      `Model    ${model.name}: ${counted(model.parameters, 'weight')}; ` +
        `${counted(run.plannedSteps, 'step')} of ${counted(options.batchSize, 'sample')}${resumed}`,
    ),
  ];
}

/** A backend's refusal gives its cause first, and then the remedy. */
function firstSentence(text: string): string {
  return text.split(/\.(?:\s|$)/)[0];
}

const REDRAW_MILLISECONDS = 80;
const MAX_BAR_WIDTH = 24;

export interface Bar {
  label: string;
  /** From 0 to 1. */
  share: number;
  /** On a narrow terminal, details are dropped from the front. */
  details: string[];
}

/** Returns a function that redraws the bar. It calls `barOf` only on a terminal, and only when a redraw is due. */
export function progressBar(terminal: Terminal): (barOf: () => Bar) => void {
  let drawnAt = -Infinity;
  return (barOf) => {
    if (!terminal.live || performance.now() - drawnAt < REDRAW_MILLISECONDS) return;
    drawnAt = performance.now();
    const { label, share, details } = barOf();
    const maxWidth = terminal.columns - 1;
    while (details.length > 0 && [label, ...details].join('  ').length + MAX_BAR_WIDTH / 4 + 2 > maxWidth)
      details.shift();
    const width = Math.max(0, Math.min(MAX_BAR_WIDTH, maxWidth - [label, '', ...details].join('  ').length));
    const filled = Math.round(share * width);
    const bar = terminal.style('cyan', '█'.repeat(filled)) + terminal.style('dim', '░'.repeat(width - filled));
    terminal.showStatus([label.slice(0, maxWidth), bar, ...details].join('  ').trimEnd());
  };
}
