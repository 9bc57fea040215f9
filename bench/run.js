// Times mnist-train and its peers on the same model, batch, recipe and data, and prints Markdown tables.
// Usage: npm run bench -- [--seeds 5] [--only TEXT] [--group NAME] [--gpu] [--samples N] [--seconds N]
// --only keeps the comparisons whose title has TEXT (repeatable), --group one of the groups in comparisons.js, and --gpu those of cuda.
// After --seconds it prints what it has.
import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { COMPARISONS } from './comparisons.js';
import { CONTENDERS, execute, measure, NEEDS } from './contenders.js';
import { median, printTable, spread } from './tables.js';

const text = (fallback) => ({ type: 'string', default: fallback });
const { values } = parseArgs({
  options: {
    ...{ seeds: text('5'), samples: text(), seconds: text('Infinity') },
    ...{ only: { ...text(['']), multiple: true }, group: text(), gpu: { type: 'boolean' } },
  },
});
const comparisons = Object.entries(COMPARISONS)
  .filter(([group]) => group === (values.group ?? group) && (!values.gpu || group.startsWith('gpu')))
  .flatMap(([, group]) => group)
  .filter(({ title }) => values.only.some((part) => title.toLowerCase().includes(part.toLowerCase())));
if (!/^[1-9]\d*$/.test(values.seeds) || comparisons.length === 0) {
  console.error(
    "--seeds must be a whole number of 1 or more, --only a part of a comparison's title, " +
      `and --group one of ${Object.keys(COMPARISONS).join(', ')}.`,
  );
  process.exit(2);
}

const wanted = [...new Set(comparisons.flatMap(({ contenders }) => contenders))];
const needs = [...new Set(wanted.flatMap((name) => CONTENDERS[name].needs ?? []))];
const missing = needs.filter((need) => !execute(NEEDS[need].check, { env: NEEDS[need].env }).ok);
const runs = new Map(wanted.filter((name) => !missing.includes(CONTENDERS[name].needs)).map((name) => [name, []]));

// Contenders take turns, so that a period of high machine load affects all of them. A contender that runs all seeds in
// one process may compile for a long time, so it runs last.
const seeds = Array.from({ length: Number(values.seeds) }, (_, index) => index + 1);
const inOneProcess = [...runs.keys()].filter((name) => CONTENDERS[name].runsAllSeeds);
const inTurns = [...runs.keys()].filter((name) => !CONTENDERS[name].runsAllSeeds);
for (const seed of seeds) for (const name of inTurns) if (!isEmulated(name)) run(name, [seed]);
for (const name of inOneProcess) if (!isEmulated(name)) run(name, seeds);
const leftOut = inOneProcess.filter(isEmulated);
for (const [name, results] of runs) if (results.length === 0) runs.delete(name);
if (runs.size === 0) process.exitCode = 1;

const devices = new Set([...runs.values()].map(([{ device }]) => device).filter(Boolean));
const machine = `${availableParallelism()} cores of ${cpus()[0].model.trim()}, Node ${process.versions.node}`;
console.log(`\n${[machine, ...devices].join('; ')}. Medians (and ranges) over seeds 1 to ${values.seeds}.`);
printTable(
  ['Contender', 'Runs', 'µs a step', 'Whole process, s', 'Accuracy, %'],
  [...runs].map(([name, results]) => [
    CONTENDERS[name].title,
    results.length,
    spread(results, 'step', results[0].step < 1000 ? 1 : 0),
    spread(results, 'process', 2),
    spread(results, 'accuracy', 2),
  ]),
);
printTable(['Comparison', 'Measured', 'Target', 'Aim'], comparisons.map(comparisonRow));
if (leftOut.length > 0) {
  console.log(`\nNot run (the processor emulates bf16): ${leftOut.map((name) => CONTENDERS[name].title).join('; ')}.`);
}
for (const need of missing) {
  const titles = wanted.filter((name) => CONTENDERS[name].needs === need).map((name) => CONTENDERS[name].title);
  console.log(`\nNot run (${NEEDS[need].hint}): ${titles.join('; ')}.`);
}

/** Once bf16 has taken four times as long as float32, the processor has none, and no mode of it can be the fastest. */
function isEmulated(name) {
  const [bf16, float32] = (CONTENDERS[name].bf16AndFloat32 ?? []).map((other) => runs.get(other)?.[0]?.step);
  return bf16 > 4 * float32;
}

function run(name, seeds) {
  const { title } = CONTENDERS[name];
  const secondsLeft = Number(values.seconds) - process.uptime();
  if (!runs.has(name)) return;
  try {
    if (secondsLeft <= 0) throw new Error(`${title}: out of time`);
    const results = measure(CONTENDERS[name], { seeds, samples: values.samples, secondsLeft });
    runs.get(name).push(...results);
    console.error(`seed ${seeds}, ${title}: ${results.map(({ step }) => step.toFixed(1)).join(', ')} µs a step`);
  } catch (error) {
    console.error(error.message);
    if (process.uptime() >= Number(values.seconds) && runs.get(name).length > 0) return;
    runs.delete(name);
    process.exitCode = 1;
  }
}

function comparisonRow({ title, contenders: all, figure, unit, target, aim, atMost }) {
  const contenders = all.filter((name) => !leftOut.includes(name));
  const goals = [target, aim].map((goal) => (goal === undefined ? '' : `${atMost ? '≤' : '≥'} ${goal}${unit}`));
  if (!contenders.every((name) => runs.has(name))) return [title, 'not measured', ...goals];
  for (const name of contenders) {
    const { leastAccuracy = 0 } = CONTENDERS[name];
    if (runs.get(name).every(({ accuracy }) => accuracy >= leastAccuracy)) continue;
    process.exitCode = 1;
    return [title, `not valid: the peer did not reach ${leastAccuracy}%`, ...goals];
  }
  const value = figure(...contenders.map((name) => summaryOf(runs.get(name))));
  const missed = atMost ? value > target : value < target;
  return [title, `${value.toFixed(2)}${unit}${missed ? ' (missed)' : ''}`, ...goals];
}

function summaryOf(results) {
  const medians = ['step', 'training', 'process', 'accuracy'].map((key) => [key, median(results, key)]);
  return { ...Object.fromEntries(medians), results };
}
