// Checks the cuda backend on this machine's GPU, within 8 minutes, and writes one report. A part that fails or runs out
// of time does not stop the others.
//   npm run gpu-check -- [--out gpu-check.md] [--tests PATTERN] [--samples 60000]
import { spawn, spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs, stripVTControlCharacters } from 'node:util';

/** Of the 8 minutes, the rest is for the build and the report. */
const SECONDS = 450;
const SANITIZERS = ['memcheck', 'initcheck', 'racecheck', 'synccheck'];
const MODELS = ['lenet', 'deep', 'deep --precision bf16'];

const text = (fallback) => ({ type: 'string', default: fallback });
const { values } = parseArgs({ options: { out: text('gpu-check.md'), tests: text(''), samples: text('60000') } });
const inProject = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const MAIN = inProject('dist/cli/main.js');
const secondsUntil = (deadline) => deadline - process.uptime();

const scratch = mkdtempSync(join(tmpdir(), 'gpu-check-'));
// An empty cache, so that the first-use check and NVRTC run too.
const env = { ...process.env, XDG_CACHE_HOME: scratch, NO_COLOR: '1' };
let running;
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));
for (const signal of ['SIGINT', 'SIGTERM']) {
  process.on(signal, () => {
    stop(running);
    process.exit(1);
  });
}

/** With all that it started. */
function stop(child) {
  try {
    process.kill(process.platform === 'win32' ? child.pid : -child.pid, 'SIGKILL');
  } catch {
    // It has ended already.
  }
}

function run([program, ...args], deadline, cwd = scratch) {
  if (secondsUntil(deadline) <= 0) return { verdict: 'out of time', output: '' };
  return new Promise((resolve) => {
    const child = spawn(program, args, { cwd, env, stdio: ['ignore', 'pipe', 'pipe'], detached: true });
    let output = '';
    const finish = (verdict) => {
      clearTimeout(timer);
      stop(child);
      resolve({ verdict, output: stripVTControlCharacters(output).trim() });
    };
    const timer = setTimeout(finish, 1000 * secondsUntil(deadline), 'out of time');
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (chunk) => {
        output += chunk;
      });
    }
    child.on('error', () => finish('failed')).on('close', (code) => finish(code === 0 ? 'passed' : 'failed'));
    running = child;
  });
}

function suite(deadline) {
  const vitest = [process.execPath, inProject('node_modules/vitest/vitest.mjs'), 'run', '--reporter', 'verbose'];
  return run([...vitest, '--project', 'fast', 'cuda/gpu.test.ts', '-t', values.tests], deadline, inProject(''));
}

async function sanitizers(deadline) {
  if (spawnSync('compute-sanitizer', ['--version']).error) {
    return { verdict: 'skipped', output: 'It is not on the PATH. It comes with the CUDA toolkit.' };
  }
  const results = [];
  for (const tool of SANITIZERS) {
    for (const model of MODELS) {
      const flags = `--backend cuda --model ${model} --epochs 1 --batch-size 3 --limit-train 5 --limit-valid 2`;
      const command = ['compute-sanitizer', '--tool', tool, '--error-exitcode', '1', process.execPath, MAIN];
      const { verdict, output } = await run([...command, ...flags.split(' ')], deadline);
      results.push({ verdict, output: `${tool}, ${model}: ${verdict}${verdict === 'passed' ? '' : `\n${output}`}` });
    }
  }
  const verdict = results.find((result) => result.verdict !== 'passed')?.verdict ?? 'passed';
  return { verdict, output: results.map(({ output }) => output).join('\n') };
}

function benchmark(deadline) {
  const limits = ['--samples', values.samples, '--seconds', String(Math.max(1, secondsUntil(deadline) - 5))];
  return run([process.execPath, inProject('bench/run.js'), '--gpu', '--seeds', '3', ...limits], deadline);
}

const doctor = spawnSync(process.execPath, [MAIN, 'doctor', '--json'], { env, encoding: 'utf8', timeout: 60_000 });
const { system } = JSON.parse(doctor.stdout || '{}');
if (system?.gpus.ok === false) {
  console.error(`There is no GPU to check: ${(system.driver.ok ? system.gpus : system.driver).detail}`);
  process.exit(1);
}

// What one part leaves of its time goes to the next.
const PARTS = [
  ['The GPU suite', suite, 0.35 * SECONDS],
  ['compute-sanitizer', sanitizers, 0.55 * SECONDS],
  ['The benchmark', benchmark, SECONDS],
];
const findings = Object.entries(system ?? {}).map(([name, { detail }]) => `${name}: ${detail}`);
const sections = [
  { title: 'The machine', verdict: system ? 'passed' : 'failed', output: findings.join('\n') || doctor.stderr },
];
for (const [title, part, deadline] of PARTS) {
  const started = process.uptime();
  sections.push({ title, ...(await part(deadline)) });
  console.log(`${title}: ${sections.at(-1).verdict} (${Math.round(process.uptime() - started)} s)`);
}
const report = sections.map(({ title, verdict, output }) => `## ${title}: ${verdict}\n\n\`\`\`\n${output}\n\`\`\`\n`);
writeFileSync(values.out, [`# gpu-check, ${new Date().toISOString()}\n`, ...report].join('\n'));
console.log(`The report is in ${values.out}`);
process.exit(sections.every(({ verdict }) => ['passed', 'skipped'].includes(verdict)) ? 0 : 1);
