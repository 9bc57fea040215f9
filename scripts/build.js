// Builds dist/: the bundled modules and their types, the WebAssembly kernels, and the files that are read at run time.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { dirname, isAbsolute, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'rolldown';
import { writeKernelInterfaces } from './kernel-interfaces.js';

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

function bundle() {
  return build({
    input: Object.fromEntries(ENTRIES.map((entry) => [entry, `src/${entry}.ts`])),
    platform: 'node',
    external: (specifier, importer) => importer !== undefined && /^[@a-z]/.test(specifier) && !isAbsolute(specifier),
    output: { dir: 'dist', chunkFileNames: 'chunks/[name]-[hash].js' },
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
rmSync('dist', { recursive: true, force: true });
writeKernelInterfaces();
runTool('typescript', 'tsc', []);
await bundle();
cpSync('src', 'dist', { recursive: true, filter: (path) => statSync(path).isDirectory() || !path.endsWith('.ts') });
cpSync(compileKernels(), 'dist/engine/backends/cpu/kernels.wasm');
chmodSync('dist/cli/main.js', 0o755);
