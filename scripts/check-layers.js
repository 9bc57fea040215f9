// Part of `npm run lint`: refuses an import that goes against the order of the layers. Biome refuses cycles.
// With an argument, it checks that folder instead of src/.
import { readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';

/** A module imports only from its own row and the rows above. Folders that share a row do not import each other. */
const LAYERS = [
  ['engine/core/'],
  ['engine/files/'],
  ['engine/images/'],
  ['engine/data/'],
  ['engine/graph/'],
  ['engine/model/'],
  ['engine/recipe/'],
  ['engine/backends/'],
  ['engine/backends/nvidia/'],
  ['engine/backends/cpu/', 'engine/backends/cuda/', 'engine/backends/tensorflow/'],
  ['engine/backends/choose-backend'],
  ['engine/parallel/'],
  ['engine/events/'],
  ['engine/runs/'],
  ['engine/inference/'],
  ['engine/export/'],
  ['engine/training/'],
  ['engine/distributed/'],
  ['engine/experiments/'],
  ['engine/api'],
  ['index', 'pictures/', 'runtime/'],
  ['plugins/'],
  ['testing/'],
  ['cli/'],
].flatMap((row, rank) => row.map((prefix) => ({ prefix, rank })));

/** The longest prefix wins. */
function layerOf(path) {
  return LAYERS.filter(({ prefix }) => path.startsWith(prefix)).sort((a, b) => b.prefix.length - a.prefix.length)[0];
}

function problemOf(file, target) {
  const [from, to] = [layerOf(file), layerOf(target)];
  if (!from || !to || from === to) return undefined;
  if (from.prefix === 'plugins/' && to.prefix !== 'index')
    return "a built-in plugin imports only src/index.ts, as a user's does";
  return to.rank < from.rank ? undefined : `${from.prefix} may not import ${to.prefix}`;
}

const root = process.argv[2] ?? 'src';
const files = readdirSync(root, { recursive: true }).filter((path) => path.endsWith('.ts'));
const problems = files.flatMap((path) => {
  const file = path.replaceAll('\\', '/');
  if (!layerOf(file)) return `${file}: its folder is not in the list of layers`;
  const imports = readFileSync(join(root, path), 'utf8').matchAll(/(?:from |import\(?\s*)'(\.[^']*)'/g);
  return [...imports].flatMap(([, specifier]) => {
    const problem = problemOf(file, posix.join(posix.dirname(file), specifier));
    return problem ? `${file}: ${problem} (${specifier})` : [];
  });
});
for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;
