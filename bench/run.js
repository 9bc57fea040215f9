// Times mnist-train and its peers on the same model, batch, recipe and data, and prints Markdown tables.
// Usage: npm run bench -- [--seeds 5] [--only TEXT] [--gpu] [--samples N] [--seconds N]
// --only keeps the comparisons whose title has TEXT, and --gpu those of cuda. After --seconds it prints what it has.
import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { COMPARISONS } from './comparisons.js';
import { CONTENDERS, execute, measure, NEEDS } from './contenders.js';

const text = (fallback) => ({ type: 'string', default: fallback });
const { values } = parseArgs({
  options: { seeds: text('5'), only: text(''), gpu: { type: 'boolean' }, samples: text(), seconds: text('Infinity') },
});
const comparisons = COMPARISONS.filter(
  ({ title, contenders: [first] }) =>
    title.toLowerCase().includes(values.only.toLowerCase()) && (!values.gpu || CONTENDERS[first].needs === 'gpu'),
);
if (!/^[1-9]\d*$/.test(values.seeds) || comparisons.length === 0) {
  console.error("--seeds must be a whole number of 1 or more, and --only a part of a comparison's title.");
  process.exit(2);
}

const wanted = Object.keys(CONTENDERS).filter((name) =>
  comparisons.some(({ contenders }) => contenders.includes(name)),
);
const needs = [...new Set(wanted.flatMap((name) => CONTENDERS[name].needs ?? []))];
const missing = needs.filter((need) => !execute(NEEDS[need].check).ok);
const runs = new Map(wanted.filter((name) => !missing.includes(CONTENDERS[name].needs)).map((name) => [name, []]));

// Contenders take turns, so that a busy spell of the machine falls on all of them.
const secondsLeft = () => Number(values.seconds) - process.uptime();
for (let seed = 1; seed <= Number(values.seeds); seed++) {
  for (const [name, results] of runs) {
    if (secondsLeft() <= 0) break;
    try {
      results.push(measure(CONTENDERS[name], { seed, samples: values.samples, secondsLeft: secondsLeft() }));
      console.error(`seed ${seed}, ${CONTENDERS[name].title}: ${results.at(-1).step.toFixed(1)} µs a step`);
    } catch (error) {
      if (secondsLeft() <= 0) break;
      console.error(error.message);
      runs.delete(name);
      process.exitCode = 1;
    }
  }
}
for (const [name, results] of runs) if (results.length === 0) runs.delete(name);
if (runs.size === 0) process.exitCode = 1;

const gpu = runs.get('cuda')?.[0].device ?? runs.get('deepBf16')?.[0].device ?? runs.get('cudaAugmented')?.[0].device;
const hardware = [`${availableParallelism()} cores of ${cpus()[0].model.trim()}`, gpu, `Node ${process.versions.node}`];
console.log(`\n${hardware.filter(Boolean).join(', ')}. Medians (and ranges) over seeds 1 to ${values.seeds}.`);
printTable(
  ['Contender', 'Runs', 'µs a step', 'Whole process, s', 'Accuracy, %'],
  [...runs].map(([name, results]) => [
    CONTENDERS[name].title,
    results.length,
    ...[
      spread(results, 'step', results[0].step < 1000 ? 1 : 0),
      spread(results, 'process', 2),
      spread(results, 'accuracy', 2),
    ],
  ]),
);
printTable(['Comparison', 'Measured', 'Target', 'Aim'], comparisons.map(comparisonRow));
for (const need of missing) {
  const titles = wanted.filter((name) => CONTENDERS[name].needs === need).map((name) => CONTENDERS[name].title);
  console.log(`\nNot run (${NEEDS[need].hint}): ${titles.join('; ')}.`);
}

function median(results, key) {
  const sorted = results.map((result) => result[key]).sort((a, b) => a - b);
  return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.floor(sorted.length / 2)]) / 2;
}

function spread(results, key, digits) {
  const all = results.map((result) => result[key]);
  const [middle, least, most] = [median(results, key), Math.min(...all), Math.max(...all)].map((it) =>
    it.toFixed(digits),
  );
  return `${middle} (${least} to ${most})`;
}

function comparisonRow({ title, contenders, figure, unit, target, aim, atMost }) {
  const goals = [target, aim].map((goal) => (goal === undefined ? '' : `${atMost ? '≤' : '≥'} ${goal}${unit}`));
  if (!contenders.every((name) => runs.has(name))) return [title, 'not measured', ...goals];
  const mediansOf = (name) =>
    Object.fromEntries(['step', 'training', 'process', 'accuracy'].map((key) => [key, median(runs.get(name), key)]));
  const value = figure(...contenders.map(mediansOf));
  const missed = atMost ? value > target : value < target;
  return [title, `${value.toFixed(2)}${unit}${missed ? ' (missed)' : ''}`, ...goals];
}

function printTable(header, rows) {
  const lines = [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
  console.log(`\n${lines.join('\n')}`);
}
