import type { RunInfo, RunOutcome } from '../engine/events/contract.js';
import type { Attachment, Suggestion } from './feature.js';
import { commandLine, count, counted, duration, percent, shortPath } from './format.js';
import { profileTable } from './profile-table.js';
import { printable, type Terminal } from './terminal.js';

const ENDINGS = {
  completed: { word: 'Completed', colour: 'green' },
  stopped: { word: 'Stopped after', colour: 'green' },
  interrupted: { word: 'Interrupted after', colour: 'yellow' },
  failed: { word: 'Failed after', colour: 'red' },
} as const;

export function closingSummary(
  run: RunInfo,
  outcome: RunOutcome,
  attachments: Attachment[],
  terminal: Terminal,
): string {
  const { status, steps, stopReason, trainSeconds, imagesPerSecond, valid, test } = outcome;
  const { word, colour } = ENDINGS[status];
  const speed = steps > 0 ? ` in ${duration(trainSeconds)} (${count(imagesPerSecond)} images/s)` : '';
  const reason = status === 'stopped' ? `: ${terminal.wording.discreet(String(stopReason))}` : '';
  const accuracy = (label: string, share: number, samples: number) =>
    `${label} accuracy ${terminal.style('bold', percent(share))} on ${counted(samples, 'image')}`;
  const standIn = run.data.validatesOnTest ? ' of the test split' : '';
  const suggestions = [...attachments.flatMap((it) => it.suggest?.(outcome, run) ?? []), ...longerRun(run, outcome)];
  const width = Math.max(...suggestions.map(({ purpose }) => purpose.length));

  const paragraphs = [
    ...attachments.map((attachment) => attachment.report?.(outcome, run) ?? []),
    profileTable(run, outcome, terminal),
    [
      terminal.style(colour, `${word} ${counted(steps, 'step')}${speed}${reason}`),
      valid && accuracy('Validation', valid.accuracy, run.data.samples.valid) + standIn,
      test && accuracy('Test', test.accuracy, run.data.samples.test),
      run.dir && printable(`The run is in ${shortPath(run.dir)}`),
    ].filter(Boolean),
    [
      ...(suggestions.length > 0 ? ['Next'] : []),
      ...suggestions.map(({ purpose, command }) => `  ${purpose.padEnd(width)}  ${terminal.style('cyan', command)}`),
    ],
  ];
  return paragraphs
    .filter((lines) => lines.length > 0)
    .map((lines) => `\n${lines.join('\n')}`)
    .join('\n');
}

function longerRun({ options }: RunInfo, { status }: RunOutcome): Suggestion[] {
  if (status !== 'completed' || options.data !== undefined || options.model !== 'lenet') return [];
  return options.limitTrain === undefined
    ? [{ purpose: 'Try the larger model', command: commandLine('--full-dataset', '--model', 'deep') }]
    : [{ purpose: 'Train on all of MNIST', command: commandLine('--full-dataset') }];
}
