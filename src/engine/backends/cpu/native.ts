// Chooses the library for this processor, and verifies that it computes correct results.
import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { messageOf } from '../../core/errors.js';
import type { Model } from '../../model/model.js';
import { cpuDevice, isUnavailable, type Placement, type PlacementRequest, unavailable } from '../backend.js';
import { ffi } from '../ffi.js';
import { answerOf, KNOWN_ANSWER } from './known-answer.js';
import { binaryFile, placeOnCpu } from './placement.js';

const EXTENSIONS: Record<string, string | undefined> = { linux: 'so', darwin: 'dylib', win32: 'dll' };
const REMEDY = "Use `backend: 'wasm'`, which gives the same results.";

interface Choice {
  path: string;
  instructionSet: string;
}

export function place(model: Model, request: PlacementRequest): Promise<Placement> {
  return placeOnCpu('native', model, request, async () => {
    const { path, instructionSet } = checkedLibrary();
    return { code: path, device: { kind: 'cpu', name: `${cpuDevice().name} (${instructionSet})` } };
  });
}

function checkedLibrary(): Choice {
  try {
    const choice = chooseLibrary();
    if (answerOf(choice.path) === KNOWN_ANSWER) return choice;
    const cause = `its ${choice.instructionSet} library gives a wrong answer on this machine`;
    throw unavailable(`${cause}. ${REMEDY} Please report this, with the output of doctor.`);
  } catch (cause) {
    if (isUnavailable(cause)) throw cause;
    throw unavailable(`its library does not load (${messageOf(cause)}). Install mnist-train again. ${REMEDY}`, cause);
  }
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
  if (lanes[0] < 8) throw unavailable(`the processor has no AVX2. ${REMEDY}`);
  return lanes[0] === 8
    ? { path: pathOf('avx2'), instructionSet: 'AVX2' }
    : { path: pathOf('avx512'), instructionSet: 'AVX-512' };
}
