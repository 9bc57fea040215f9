// Chooses the library for this processor, and verifies that it computes correct results.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { packageVersion } from '../../core/environment.js';
import { messageOf } from '../../core/errors.js';
import { readCached, writeCached } from '../../files/user-cache.js';
import type { Model } from '../../model/model.js';
import { cpuDevice, isUnavailable, type Placement, type PlacementRequest, unavailable } from '../backend.js';
import { ffi } from '../ffi.js';
import { binaryFile, placeOnCpu } from './placement.js';

const EXTENSIONS: Record<string, string | undefined> = { linux: 'so', darwin: 'dylib', win32: 'dll' };
const REMEDY = "Use `backend: 'wasm'`, which gives the same results.";

interface Choice {
  path: string;
  instructionSet: string;
}

export function place(model: Model, request: PlacementRequest): Promise<Placement> {
  return placeOnCpu('native', model, request, async () => {
    const { path, instructionSet } = await checkedLibrary();
    return { code: path, device: { kind: 'cpu', name: `${cpuDevice().name} (${instructionSet})` } };
  });
}

export function hasNativeLibrary(): Promise<boolean> {
  return checkedLibrary().then(
    () => true,
    () => false,
  );
}

async function checkedLibrary(): Promise<Choice> {
  try {
    const choice = chooseLibrary();
    if (await givesKnownAnswer(choice.path)) return choice;
    const cause = `its ${choice.instructionSet} library gives a wrong answer on this machine`;
    throw unavailable(`${cause}. ${REMEDY} Please report this, with the output of doctor.`);
  } catch (cause) {
    if (isUnavailable(cause)) throw cause;
    throw unavailable(`its library does not load (${messageOf(cause)}). Install mnist-train again. ${REMEDY}`, cause);
  }
}

/** A pass is remembered for this library on this kind of processor, since the check would slow every start. */
async function givesKnownAnswer(path: string): Promise<boolean> {
  // A library that does not load must fail here, where `auto` can still pass over it.
  ffi().load(path);
  const identity = createHash('sha256')
    .update(readFileSync(path))
    .update(cpuDevice().name + packageVersion());
  const name = `checked/${identity.digest('hex').slice(0, 32)}`;
  if (readCached(name) !== undefined) return true;
  const { answerOf, KNOWN_ANSWER } = await import('./known-answer.js');
  const isRight = answerOf(path) === KNOWN_ANSWER;
  if (isRight) writeCached(name, '');
  return isRight;
}

function chooseLibrary(): Choice {
  const { platform, arch, env } = process;
  if (env.MNIST_TRAIN_NATIVE) return { path: env.MNIST_TRAIN_NATIVE, instructionSet: basename(env.MNIST_TRAIN_NATIVE) };
  const pathOf = (name: string) => fileURLToPath(binaryFile(`${platform}-${arch}-${name}.${EXTENSIONS[platform]}`));
  if (!EXTENSIONS[platform] || !['x64', 'arm64'].includes(arch)) {
    throw unavailable(`it has no library for ${platform} on ${arch}. ${REMEDY}`);
  }
  if (arch === 'arm64') return { path: pathOf('neon'), instructionSet: 'NEON' };
  const lanes = new Int32Array(1);
  ffi().load(pathOf('probe')).func('void widestLanes(int *)')(lanes);
  if (lanes[0] < 8) throw unavailable(`the processor has no AVX2 with FMA. ${REMEDY}`);
  return lanes[0] === 8 || platform === 'darwin'
    ? { path: pathOf('avx2'), instructionSet: 'AVX2' }
    : { path: pathOf('avx512'), instructionSet: 'AVX-512' };
}
