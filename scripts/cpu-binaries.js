// How each binary of the CPU kernels is built. All are built reproducibly on one Linux machine, with no SDK.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export const CPU = fileURLToPath(new URL('../src/engine/backends/cpu', import.meta.url));
export const BINARY_FOLDER = fileURLToPath(new URL('../prebuilt/cpu', import.meta.url));
export const CLANG_VERSION = '22.1.5';
export const HOW_TO_GET_CLANG =
  `Run micromamba create -p PREFIX -c conda-forge clang-22=${CLANG_VERSION} lld=22.1.6, ` +
  'and set MNIST_TRAIN_CLANG to PREFIX/bin/clang-22.';

const words = (text) => text.split(' ');
const filesIn = (folder) => readdirSync(join(CPU, folder)).map((name) => `${folder}/${name}`);

export const KERNELS = filesIn('kernels')
  .filter((path) => path.endsWith('.c'))
  .sort();

/** Without -ffp-contract=off, arm64 would use fused multiply-add, and its results would no longer be bit-identical. */
export const FLAGS = words(
  '--no-default-config -std=gnu17 -O3 -Wall -Werror -Wno-psabi -ffp-contract=off -fno-math-errno -fno-strict-aliasing ' +
    '-ffreestanding -nostdlibinc -nostdlib -fvisibility=hidden -fno-stack-protector -fno-ident -fuse-ld=lld',
);

const SYSTEMS = {
  linux: { extension: 'so', triple: 'linux-gnu', flags: '-fPIC -Wl,-z,defs,-s' },
  darwin: {
    extension: 'dylib',
    triple: 'apple-macos11',
    flags: '-Wl,-install_name,kernels.dylib platform/libSystem.tbd',
  },
  win32: { extension: 'dll', triple: 'windows-msvc', flags: '-Wl,/noentry,/Brepro,/noimplib' },
};

const LIBRARIES = {
  'x64-probe': { processor: 'x86_64', sources: ['platform/probe.c'] },
  'x64-avx2': { processor: 'x86_64', sources: ['-mavx2', '-mfma', ...KERNELS] },
  'x64-avx512': { processor: 'x86_64', sources: ['-mavx512f', ...KERNELS] },
  'arm64-neon': { processor: 'aarch64', sources: KERNELS },
};

const WASM = [
  ...words('--target=wasm32 -mcpu=mvp -msimd128 -mbulk-memory -mnontrapping-fptoint -msign-ext'),
  '-Wl,--no-entry,--import-memory,--export=__heap_base,-s',
  ...KERNELS,
];

/** Each binary's arguments to clang, by its file name. */
export const BINARIES = { 'kernels.wasm': [...WASM, '-mrelaxed-simd'], 'kernels-portable.wasm': WASM };
for (const [system, { extension, triple, flags }] of Object.entries(SYSTEMS)) {
  for (const [library, { processor, sources }] of Object.entries(LIBRARIES)) {
    // macOS hides AVX-512 until a thread's first use of it, so the probe would never choose that library.
    if (system === 'darwin' && library === 'x64-avx512') continue;
    const target = [`--target=${processor}-${triple}`, '-shared', ...words(flags)];
    BINARIES[`${system}-${library}.${extension}`] = [...target, 'platform/runtime.c', ...sources];
  }
}

export async function clang(args) {
  const { stdout } = await promisify(execFile)(process.env.MNIST_TRAIN_CLANG ?? 'clang-22', args, { cwd: CPU });
  return stdout;
}

export function buildBinary(name, folder) {
  return clang([...FLAGS, ...BINARIES[name], '-o', join(folder, name)]);
}

/** A hash of the current sources and flags, and the checksums of the binaries in `folder`. */
export function manifestOf(folder) {
  const sha256 = (data) => createHash('sha256').update(data).digest('hex');
  const sources = [...filesIn('kernels'), ...filesIn('platform')].sort();
  const texts = sources.map((path) => [path, readFileSync(join(CPU, path), 'utf8')]);
  const checksums = Object.keys(BINARIES).map((name) => [name, sha256(readFileSync(join(folder, name)))]);
  return { sources: sha256(JSON.stringify([CLANG_VERSION, FLAGS, BINARIES, texts])), ...Object.fromEntries(checksums) };
}
