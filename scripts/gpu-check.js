// Measures and checks the cuda backend on this machine's GPU: the figures first, then the checks. The report is written
// again whenever it grows, so a run that is cut short keeps what it has. A part that fails or runs out of time does not
// stop the others.
//   npm run gpu-check -- [--out gpu-check.md] [--parts NAME,...] [--seconds 570] [--tests PATTERN] [--samples N]
import { spawn, spawnSync } from 'node:child_process';
import { mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs, stripVTControlCharacters } from 'node:util';

const SANITIZERS = ['memcheck', 'initcheck', 'racecheck', 'synccheck'];
const MODELS = ['lenet', 'deep', 'deep --precision bf16'];
/** The time that a benchmark gets to print its partial results. */
const CLOSING_SECONDS = 3;

/**
 * A part may run until its `share` of the time, plus the shares of all earlier parts, is used up. By default one share
 * is one second, so the first three parts have 3 minutes. A part may `borrow` time from later ones, so that a slow
 * compiler does not cost it its figure.
 */
const PARTS = {
  profile: { title: 'Profiles', share: 20, run: profiles },
  lenet: { title: 'lenet beside PyTorch', share: 75, borrow: 60, run: benchmark('gpu-lenet') },
  deep: { title: 'deep beside PyTorch', share: 85, borrow: 120, run: benchmark('gpu-deep') },
  variants: { title: 'Kernel variants', share: 60, run: benchmark('gpu-variants') },
  more: { title: 'resnet and other figures', share: 90, run: benchmark('gpu-more') },
  suite: { title: 'The GPU suite', share: 110, run: suite },
  sanitizers: { title: 'compute-sanitizer', share: 70, run: sanitizers },
  cores: { title: 'The CPU, by cores', share: 60, run: benchmark('cores', 1) },
};

const text = (fallback) => ({ type: 'string', default: fallback });
const { values } = parseArgs({
  options: {
    ...{ out: text('gpu-check.md'), parts: text(String(Object.keys(PARTS))), seconds: text('570') },
    ...{ tests: text(''), samples: text() },
  },
});
const parts = values.parts.split(',').map((name) => PARTS[name]);
if (parts.includes(undefined) || !(Number(values.seconds) > 0)) {
  console.error(`--parts takes any of ${Object.keys(PARTS).join(', ')}, and --seconds a number above 0.`);
  process.exit(2);
}

const inProject = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const MAIN = inProject('dist/cli/main.js');
const secondsUntil = (deadline) => deadline - process.uptime();

const scratch = mkdtempSync(join(tmpdir(), 'gpu-check-'));
// An empty cache, so that the first-use check and NVRTC run too.
const env = { ...process.env, XDG_CACHE_HOME: scratch, LOCALAPPDATA: scratch, NO_COLOR: '1' };
let running;
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));
for (const signal of ['SIGINT', 'SIGTERM']) {
  process.on(signal, () => {
    stop(running);
    process.exit(1);
  });
}

const heading = `# gpu-check, ${new Date().toISOString()}\n`;
const sections = [];

function writeReport() {
  const blocks = sections.map(({ title, verdict, output, ended }) => {
    const time = ended === undefined ? '' : `Ended ${Math.round(ended)} s after the start.\n\n`;
    return `## ${title}: ${verdict}\n\n${time}\`\`\`\n${stripVTControlCharacters(output).trim()}\n\`\`\`\n`;
  });
  writeFileSync(`${values.out}.partial`, [heading, ...blocks].join('\n'));
  renameSync(`${values.out}.partial`, values.out);
}

function note(output) {
  sections.at(-1).output += output;
  writeReport();
}

/** Kills the child and its whole process group. */
function stop(child) {
  try {
    process.kill(process.platform === 'win32' ? child.pid : -child.pid, 'SIGKILL');
  } catch {
    // It has ended already.
  }
}

/** Resolves with the verdict. What the program prints goes to `hear`. */
function run([program, ...args], deadline, { cwd = scratch, hear = note } = {}) {
  if (secondsUntil(deadline) <= 0) return 'out of time';
  return new Promise((resolve) => {
    const child = spawn(program, args, { cwd, env, stdio: ['ignore', 'pipe', 'pipe'], detached: true });
    const finish = (verdict) => {
      clearTimeout(timer);
      stop(child);
      resolve(verdict);
    };
    const timer = setTimeout(finish, 1000 * secondsUntil(deadline), 'out of time');
    for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', hear);
    child.on('error', () => finish('failed')).on('close', (code) => finish(code === 0 ? 'passed' : 'failed'));
    running = child;
  });
}

/** Runs labelled commands. For a command that passes, the report gets only what `excerpt` finds in its output. */
async function runEach(commands, deadline, excerpt) {
  let worst = 'passed';
  for (const [label, command] of commands) {
    const chunks = [];
    const verdict = await run(command, deadline, { hear: (chunk) => chunks.push(chunk) });
    const output = chunks.join('');
    note(`${label}: ${verdict}\n${verdict === 'passed' ? excerpt(output) : output}`);
    if (worst === 'passed') worst = verdict;
  }
  return worst;
}

function training(flags) {
  return [process.execPath, MAIN, ...`--backend cuda --epochs 1 ${flags}`.split(' ')];
}

function profiles(deadline) {
  const size = values.samples ? `--limit-train ${values.samples} --limit-valid 1` : '--full-dataset';
  const commands = ['lenet', 'deep --precision bf16'].map((model) => [
    model,
    training(`--model ${model} ${size} --no-augment --profile`),
  ]);
  return runEach(commands, deadline, (output) => `${output.match(/^Profile.*^Validation accuracy.*?$/ms)?.[0]}\n\n`);
}

function benchmark(group, seeds = 3) {
  return (deadline) => {
    const limits = ['--seconds', Math.max(1, secondsUntil(deadline) - CLOSING_SECONDS)];
    if (values.samples) limits.push('--samples', values.samples);
    const flags = ['--group', group, '--seeds', seeds, ...limits].map(String);
    return run([process.execPath, inProject('bench/run.js'), ...flags], deadline);
  };
}

function suite(deadline) {
  const vitest = [process.execPath, inProject('node_modules/vitest/vitest.mjs'), 'run', '--reporter', 'verbose'];
  return run([...vitest, '--project', 'fast', 'cuda/gpu.test.ts', '-t', values.tests], deadline, {
    cwd: inProject(''),
  });
}

function sanitizers(deadline) {
  if (spawnSync('compute-sanitizer', ['--version']).error) {
    note('It is not on the PATH. It comes with the CUDA toolkit.');
    return 'skipped';
  }
  const commands = SANITIZERS.flatMap((tool) =>
    MODELS.map((model) => [
      `${tool}, ${model}`,
      [
        ...['compute-sanitizer', '--tool', tool, '--error-exitcode', '1'],
        ...training(`--model ${model} --batch-size 3 --limit-train 5 --limit-valid 2`),
      ],
    ]),
  );
  return runEach(commands, deadline, () => '');
}

/** Timings are meaningless while another program uses the GPU. */
function otherGpuWork() {
  const query = ['--query-compute-apps=pid,process_name,used_memory', '--format=csv,noheader'];
  const { status, stdout } = spawnSync('nvidia-smi', query, { encoding: 'utf8', timeout: 10_000 });
  return status === 0 && stdout.trim();
}

const doctor = spawnSync(process.execPath, [MAIN, 'doctor', '--json'], { env, encoding: 'utf8', timeout: 60_000 });
const { system } = JSON.parse(doctor.stdout || '{}');
if (system?.gpus.ok === false) {
  console.error(`There is no GPU to check: ${(system.driver.ok ? system.gpus : system.driver).detail}`);
  process.exit(1);
}
const findings = Object.entries(system ?? {}).map(([name, { detail }]) => `${name}: ${detail}`);
const output = findings.join('\n') || doctor.stderr;
sections.push({ title: 'The machine', verdict: system ? 'passed' : 'failed', output });

const secondsPerShare = Number(values.seconds) / parts.reduce((sum, { share }) => sum + share, 0);
let deadline = 0;
for (const { title, share, borrow = 0, run: runPart } of parts) {
  deadline += share * secondsPerShare;
  const section = { title, verdict: 'cut short', output: '' };
  sections.push(section);
  const others = otherGpuWork();
  note(others ? `Other programs were using a GPU, which slows whatever shares it:\n${others}\n\n` : '');
  section.verdict = await runPart(Math.min(deadline + borrow * secondsPerShare, Number(values.seconds)));
  section.ended = process.uptime();
  writeReport();
  console.log(`${title}: ${section.verdict} (at ${Math.round(section.ended)} s)`);
}
console.log(`The report is in ${values.out}`);
process.exit(sections.every(({ verdict }) => ['passed', 'skipped'].includes(verdict)) ? 0 : 1);
