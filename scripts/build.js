// Builds dist/: the bundled modules and their types, the WebAssembly kernels, and the files that are read at run time.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { dirname, isAbsolute, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const KERNELS = 'src/engine/backends/cpu/kernels';
// The two warnings are about vectors passed to JavaScript and about 64-bit memory. The kernels use neither.
const KERNEL_FLAGS =
  '-O3 --noAssert --runtime stub --enable simd --importMemory --use abort= --disableWarning 112 --disableWarning 201'.split(
    ' ',
  );

/** What is loaded by its path, which stays that of its source. All else goes into chunks, since few files load sooner. */
const ENTRIES = [
  ...['index', 'plugins/index', 'testing/index', 'cli/main', 'engine/parallel/worker', 'plugins/gpu/nvml-process'],
  ...['cpu', 'cuda', 'tensorflow'].map((backend) => `engine/backends/${backend}/replica`),
];

/**
 * Every run loads these, which as packages of many files take a quarter of a quick run. They stay in `dependencies`, so
 * that audits see them and their licences are installed.
 */
const BUNDLED = /^(yargs|zod|@uwdata\/flechette|@bufbuild\/protobuf|fastest-levenshtein|xxhash-wasm)(\/|$)/;

/** Small modules that the main thread and every worker load. Left alone, each would be a chunk of its own. */
const COMMON =
  /src.engine.(core.(?!settings|suggest)|recipe.(?!options)|model.(plan|program|fusion)\.|backends.(backend|collective|cpu.(chunks|gradient-layout|kernels))\.|parallel.(barrier|step|gradient|thread))/;

function isExternal(specifier, importer) {
  const isPackage = /^[@a-z]/.test(specifier) && !isAbsolute(specifier);
  return isPackage && importer !== undefined && !importer.includes('node_modules') && !BUNDLED.test(specifier);
}

/** yargs measures its help with a package whose Unicode tables take 40 ms to load. Our help is ASCII. */
const plainStringWidth = {
  name: 'plain-string-width',
  resolveId: (specifier) => (specifier === 'string-width' ? '\0string-width' : null),
  load: (id) => (id === '\0string-width' ? 'export default (text) => text.length;' : null),
};

async function bundle() {
  const { build } = await import('rolldown');
  await build({
    input: Object.fromEntries(ENTRIES.map((entry) => [entry, `src/${entry}.ts`])),
    platform: 'node',
    external: isExternal,
    plugins: [plainStringWidth],
    preserveEntrySignatures: 'allow-extension',
    output: {
      dir: 'dist',
      chunkFileNames: 'chunks/[name]-[hash].js',
      comments: { jsdoc: false, annotation: false },
      codeSplitting: { groups: [{ name: 'common', test: COMMON }] },
    },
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

/** AssemblyScript takes seconds, so its output is cached under a hash of all its inputs. */
function compileKernels() {
  const hash = createHash('sha256').update(KERNEL_FLAGS.join(' '));
  hash.update(readFileSync('node_modules/assemblyscript/package.json'));
  for (const file of readdirSync(KERNELS).sort()) hash.update(readFileSync(join(KERNELS, file)));
  const cached = `.cache/kernels-${hash.digest('hex').slice(0, 16)}.wasm`;
  if (!existsSync(cached)) {
    mkdirSync(dirname(cached), { recursive: true });
    runTool('assemblyscript', 'asc', [join(KERNELS, 'index.ts'), '--outFile', cached, ...KERNEL_FLAGS]);
  }
  return cached;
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
cpSync('src', 'dist', { recursive: true, filter: (path) => statSync(path).isDirectory() || !path.endsWith('.ts') });
cpSync(compileKernels(), 'dist/engine/backends/cpu/kernels.wasm');
chmodSync('dist/cli/main.js', 0o755);
