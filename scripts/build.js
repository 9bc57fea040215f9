// Builds dist/: the bundled modules and their types, and the files that are read at run time.
import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** What is loaded by its path, which stays that of its source. All else goes into chunks, since few files load sooner. */
const ENTRIES = [
  ...['index', 'plugins/index', 'testing/index', 'cli/main', 'engine/parallel/worker', 'plugins/gpu/nvml-process'],
  ...['engine/data/formats/images/decode-batch', 'plugins/recipe/mixup-worker', 'cli/serve/picture-worker'],
  ...['cpu', 'cuda', 'tensorflow'].map((backend) => `engine/backends/${backend}/replica`),
];

/**
 * Every run loads these, which as packages of many files take a quarter of a quick run. They stay in `dependencies`, so
 * that audits see them and their licences are installed.
 */
const BUNDLED =
  /^(yargs|zod|@uwdata\/flechette|@bufbuild\/protobuf|@exodus\/bytes|env-paths|fast-string-width|fastest-levenshtein|xxhash-wasm)(\/|$)/;

/**
 * Each file costs a millisecond or two to load, and left alone, these modules would be dozens of small chunks. A group also
 * takes the imports of its modules, unless an earlier group has them.
 */
const CHUNKS = {
  start: /src.engine.(parallel.threads|files.user-cache)\.ts/,
  worker: /src.engine.(parallel.rank|backends.cpu.replica)\.ts/,
  engine: /src.(index|engine.(training.session|backends.(cpu.native|(cuda|tensorflow).backend)))\.ts/,
  plugins: /src.plugins.built-in\.ts/,
  command: /src.cli.(command-line|commands.train)\.ts/,
  rerun: /src.plugins.rerun.run-logger\.ts/,
};

function isExternal(specifier, importer) {
  const isPackage = /^[@a-z]/.test(specifier) && !isAbsolute(specifier);
  return isPackage && importer !== undefined && !importer.includes('node_modules') && !BUNDLED.test(specifier);
}

/** yargs measures its help with string-width, whose Unicode tables take 40 ms to load. Our tables use the other one too. */
const ALIASES = { 'string-width': 'fast-string-width' };

async function bundle() {
  const { build } = await import('rolldown');
  await build({
    input: Object.fromEntries(ENTRIES.map((entry) => [entry, `src/${entry}.ts`])),
    platform: 'node',
    external: isExternal,
    resolve: { alias: ALIASES },
    // A lazy import of a module in a chunk that is already loaded does no harm.
    checks: { ineffectiveDynamicImport: false },
    preserveEntrySignatures: 'allow-extension',
    output: {
      dir: 'dist',
      chunkFileNames: 'chunks/[name]-[hash].js',
      comments: { jsdoc: false, annotation: false },
      codeSplitting: {
        groups: Object.entries(CHUNKS).map(([name, test], index) => ({ name, test, priority: -index })),
      },
    },
  });
  // Apart and whole, so that a page can load it without a bundler.
  await build({
    input: 'src/pictures/index.ts',
    platform: 'browser',
    external: /^node:/,
    treeshake: { moduleSideEffects: false },
    output: { file: 'dist/pictures/index.js' },
  });
}

function runTool(packageName, tool, args) {
  const folder = join('node_modules', packageName);
  const { bin } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  try {
    execFileSync(process.execPath, [join(folder, bin[tool]), ...args], { stdio: 'inherit' });
  } catch {
    process.exit(1); // The tool has printed its own errors.
  }
}

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
if (!existsSync('node_modules/rolldown')) {
  console.error('The build tools are not installed. Run npm ci first.');
  process.exit(1);
}
rmSync('dist', { recursive: true, force: true });
(await import('./kernel-interfaces.js')).writeKernelInterfaces();
runTool('typescript', 'tsc', []);
await bundle();
await (await import('./build-runtime.js')).default();
cpSync('src', 'dist', { recursive: true, filter: (path) => !/\.(ts|c|h|tbd)$/.test(path) });
chmodSync('dist/cli/main.js', 0o755);
