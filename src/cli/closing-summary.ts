import type { RunInfo, RunOutcome } from '../engine/events/contract.js';
import { commandLine, count, counted, duration, percent, shortPath } from './format.js';
import { metricTable } from './metric-table.js';
import type { Suggestion } from './plugins.js';
import { profileTable } from './profile-table.js';
import { layOutTable } from './table.js';
import { printable, type Terminal } from './terminal.js';

const ENDINGS = {
  completed: { word: 'Completed', colour: 'green' },
  stopped: { word: 'Stopped after', colour: 'green' },
  interrupted: { word: 'Interrupted after', colour: 'yellow' },
  failed: { word: 'Failed after', colour: 'red' },
} as const;

/** A plugin that took more than this fraction of the run is named in the summary. */
const SLOW_SHARE = 0.1;
/** In a very short run, merely opening a file can exceed that fraction. */
const NOTICEABLE_SECONDS = 0.1;
/** Rerun's layout and images take this long on a slow machine, however short the run. */
const RERUN_SECONDS = 0.5;

export function closingSummary(
  run: RunInfo,
  outcome: RunOutcome,
  fromPlugins: readonly Suggestion[],
  terminal: Terminal,
): string {
  const { status, steps, stopReason, trainSeconds, imagesPerSecond, valid, test } = outcome;
  const { word, colour } = ENDINGS[status];
  const speed = steps > 0 ? ` in ${duration(trainSeconds)} (${count(imagesPerSecond)} images/s)` : '';
  const reason = status === 'stopped' ? `: ${terminal.wording.redact(String(stopReason))}` : '';
  const accuracy = (label: string, share: number, samples: number) =>
    `${label} accuracy ${terminal.style('bold', percent(share))} on ${counted(samples, 'image')}`;
  const standIn = run.data.validatesOnTest ? ' of the test split' : '';
  const suggestions = [...nextSteps(run, outcome), ...fromPlugins, ...longerRun(run, outcome)];

  const paragraphs = [
    restoredEpoch(outcome),
    slowPlugins(outcome, terminal),
    metricTable(outcome.summary, terminal),
    profileTable(run, outcome, terminal),
    [
      terminal.style(colour, `${word} ${counted(steps, 'step')}${speed}${reason}`),
      valid && accuracy('Validation', valid.accuracy, run.data.samples.valid) + standIn,
      test && accuracy('Test', test.accuracy, run.data.samples.test),
      run.dir && printable(`The run is in ${shortPath(run.dir)}`),
    ].filter(Boolean),
    [
      ...(suggestions.length > 0 ? ['Next'] : []),
      ...layOutTable(
        suggestions.map(({ purpose, command }) => ['', printable(purpose), terminal.style('cyan', command)]),
      ),
    ],
  ];
  return paragraphs
    .filter((lines) => lines.length > 0)
    .map((lines) => `\n${lines.join('\n')}`)
    .join('\n');
}

export function slowPlugins({ pluginSeconds, runSeconds }: RunOutcome, terminal: Pick<Terminal, 'style'>): string[] {
  return pluginSeconds
    .filter(({ seconds }) => seconds > Math.max(SLOW_SHARE * runSeconds, NOTICEABLE_SECONDS))
    .filter(({ name, seconds }) => name !== 'rerun' || seconds > RERUN_SECONDS)
    .map(({ name, seconds }) => {
      const share = Math.round((100 * seconds) / runSeconds);
      return terminal.style('yellow', `Plugin "${name}" took ${share}% of the run (${duration(seconds)})`);
    });
}

function restoredEpoch({ summary }: RunOutcome): string[] {
  const restored = summary.find(({ name, split }) => name === 'restored_epoch' && split === 'system');
  return restored ? [`The model has the weights of epoch ${restored.best.value}, which was the best.`] : [];
}

function nextSteps({ dir = '.' }: RunInfo, { status, error, steps }: RunOutcome): Suggestion[] {
  if (status !== 'interrupted' && status !== 'failed')
    return [
      { purpose: 'Classify your own image', command: commandLine('predict', shortPath(dir), 'image.png', '--show') },
    ];
  const canResume = steps > 0 && error?.code !== 'DIVERGED';
  return canResume ? [{ purpose: 'Continue this run', command: commandLine('resume', shortPath(dir)) }] : [];
}

function longerRun({ options }: RunInfo, { status }: RunOutcome): Suggestion[] {
  if (status !== 'completed' || options.data !== undefined || options.model !== 'lenet') return [];
  return options.limitTrain === undefined
    ? [{ purpose: 'Try the larger model', command: commandLine('--full-dataset', '--model', 'deep') }]
    : [{ purpose: 'Train on all of MNIST', command: commandLine('--full-dataset') }];
}
