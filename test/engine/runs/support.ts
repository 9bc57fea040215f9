import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readJson, readJsonLines, temporaryFolder } from '../../support/files.js';

export function newRunDir() {
  return join(temporaryFolder(), 'run');
}

/**
 * The results that must not depend on whether or where a run was interrupted: its weights, and its metrics except
 * speeds and system metrics.
 */
export function substanceOf(dir: string) {
  const metrics = readJsonLines(dir, 'metrics.jsonl')
    .filter(({ split }) => split !== 'system')
    .map(({ time: _, ...line }) => (line.name === 'throughput' ? { ...line, value: 0, running: 0 } : line));
  const { status, steps, epochs, validLoss, validAccuracy, testLoss, summary } = readJson(dir, 'run.json').outcome;
  return {
    metrics,
    weights: readFileSync(join(dir, 'model/weights.bin')).toString('base64'),
    outcome: { status, steps, epochs, validLoss, validAccuracy, testLoss },
    summary: summary.filter(({ name, split }) => name !== 'throughput' && split !== 'system'),
  };
}

/** Oldest first. */
export function checkpointsOf(dir: string) {
  const names = readdirSync(join(dir, 'checkpoints')).filter((name) => name.endsWith('.safetensors'));
  return names
    .sort()
    .map((name) => ({ path: join(dir, 'checkpoints', name), step: Number(/step-(\d+)/.exec(name)?.[1]) }));
}

export function editRecord(dir: string, edit) {
  const record = readJson(dir, 'run.json');
  edit(record);
  writeFileSync(join(dir, 'run.json'), JSON.stringify(record));
}

/** Options that end a run early, on the `nth` call of `hook`: by its signal, by `stop`, or by throwing. */
export function cutAt(hook: string, nth: number, how: 'interrupt' | 'stop' | 'fail' = 'interrupt', others = []) {
  const controller = new AbortController();
  let calls = 0;
  const cut = (_event, context) => {
    if (++calls !== nth) return;
    if (how === 'fail') throw new Error('cut');
    if (how === 'stop') context.stop('cut');
    else controller.abort();
  };
  return { signal: controller.signal, plugins: [...others, { name: 'cut', pauseEvery: { steps: 1 }, [hook]: cut }] };
}

export function contentsOf(dir: string) {
  const files = readdirSync(dir, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return files.map(({ parentPath, name }) => [name, readFileSync(join(parentPath, name), 'base64')]);
}
