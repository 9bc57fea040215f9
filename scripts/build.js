// Builds dist/: the bundled modules and their types, and the files that are read at run time.
import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { writeLicenses } from './third-party-licenses.js';
import { vendorTfjs } from './vendor-tfjs.js';

/** What is loaded by its path, which stays that of its source. All else goes into chunks, since few files load sooner. */
const ENTRIES = [
  ...['index', 'plugins/index', 'testing/index', 'cli/main', 'engine/parallel/worker', 'plugins/gpu/nvml-process'],
  ...['engine/data/formats/images/decode-batch', 'plugins/recipe/mixup-worker', 'cli/serve/picture-worker'],
  ...['cpu', 'cuda', 'tensorflow'].map((backend) => `engine/backends/${backend}/replica`),
];

/**
 * `dependencies` stay outside the bundle, except these two: every run loads them, and as packages of many files they would
 * take a quarter of a quick run. All other packages are bundled, since users need only a small part of them.
 */
const BUNDLED_DEPENDENCIES = ['yargs', 'zod'];

/** Bundled packages load these only for what we do not use: linkedom to draw, and gRPC for its own monitoring services. */
const UNUSED = ['canvas', '@grpc/proto-loader'];

const { dependencies } = JSON.parse(readFileSync(new URL('../package.json', import.meta.url), 'utf8'));
const EXTERNAL = [...Object.keys(dependencies).filter((name) => !BUNDLED_DEPENDENCIES.includes(name)), ...UNUSED];

/**
 * Each file costs a millisecond or two to load, and left alone, these modules would be dozens of small chunks. A group also
 * takes the imports of its modules, unless an earlier group has them.
 */
const CHUNKS = {
  first: /src.engine.core.(node-version|debug-signal)\.ts/,
  core: /src.engine.core.(errors|environment)\.ts/,
  start: /src.engine.(parallel.threads|files.user-cache)\.ts/,
  worker: /src.engine.(parallel.rank|backends.cpu.replica)\.ts/,
  engine: /src.(index|engine.(training.session|backends.(cpu.native|(cuda|tensorflow).backend)))\.ts/,
  plugins: /src.plugins.built-in\.ts/,
  command: /src.cli.(command-line|commands.train)\.ts/,
  rerun: /src.plugins.rerun.run-logger\.ts/,
};

/** yargs measures its help with string-width, whose Unicode tables take 40 ms to load. Our tables use the other one too. */
const ALIASES = { 'string-width': 'fast-string-width' };

/** Returns the paths of the modules that went into the bundle. */
async function bundle() {
  const { build } = await import('rolldown');
  const { output } = await build({
    input: Object.fromEntries(ENTRIES.map((entry) => [entry, `src/${entry}.ts`])),
    platform: 'node',
    external: EXTERNAL.map((name) => new RegExp(`^${name}(/|$)`)),
    resolve: { alias: ALIASES },
    // A lazy import of a module in a chunk that is already loaded does no harm.
    checks: { ineffectiveDynamicImport: false },
    preserveEntrySignatures: 'allow-extension',
    output: {
      dir: 'dist',
      chunkFileNames: 'chunks/[name]-[hash].js',
      comments: { jsdoc: false, annotation: false },
      codeSplitting: {
        // rolldown reads a priority as unsigned.
        groups: Object.entries(CHUNKS).map(([name, test], index, all) => ({
          name,
          test,
          priority: all.length - index,
        })),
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
  return output.flatMap((chunk) => chunk.moduleIds ?? []);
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
writeLicenses([...(await bundle()), ...vendorTfjs()]);
await (await import('./build-runtime.js')).default();
cpSync('src', 'dist', { recursive: true, filter: (path) => !/\.(ts|c|h|tbd)$/.test(path) });
chmodSync('dist/cli/main.js', 0o755);
