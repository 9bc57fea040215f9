// What the doctor command finds out.

import { train } from '../engine/api/train.js';
import { BACKENDS } from '../engine/backends/choose-backend.js';
import { type CudaDiagnosis, diagnoseCuda } from '../engine/backends/cuda/diagnose.js';
import { openBinding } from '../engine/backends/tensorflow/device.js';
import { addonPath } from '../engine/backends/tensorflow/installation.js';
import { messageOf } from '../engine/core/errors.js';
import { loadDataset } from '../engine/data/load-dataset.js';
import { type BackendName, resolveOptions } from '../engine/recipe/options.js';
import { count } from './format.js';

/** Where it is not `ok`, the detail names the cause and then the remedy. */
export interface Finding {
  ok: boolean;
  detail: string;
}

type Findings = Record<string, Finding>;

const OLDEST_NODE = { major: 20, minor: 19 };

export async function examine(): Promise<{ system: Findings; backends: Findings }> {
  // The binding goes first: once the driver has started, it can no longer choose the GPU that a run would give it.
  const binding = await attempt(describeBinding);
  const system = { node: checkNode(), ...checkCuda(diagnoseCuda()), binding, data: await attempt(describeData) };
  const backends: Findings = {};
  for (const backend of Object.keys(BACKENDS) as BackendName[]) backends[backend] = await attempt(() => trial(backend));
  return { system, backends };
}

async function attempt(describe: () => string | Promise<string>): Promise<Finding> {
  try {
    return { ok: true, detail: await describe() };
  } catch (error) {
    return { ok: false, detail: messageOf(error).replace(/^The \w+ backend cannot run: /, '') };
  }
}

function checkNode(): Finding {
  const [major, minor] = process.versions.node.split('.').map(Number);
  const ok = major > OLDEST_NODE.major || (major === OLDEST_NODE.major && minor >= OLDEST_NODE.minor);
  const remedy = ok ? '' : ` is too old. Install Node ${OLDEST_NODE.major}.${OLDEST_NODE.minor} or later.`;
  return { ok, detail: `${process.versions.node} on ${process.platform} ${process.arch}${remedy}` };
}

function checkCuda({ driver, gpus, nvrtc, problem, nvrtcProblem }: CudaDiagnosis): Findings {
  const cards = gpus.map(({ name, memoryBytes, computeCapability }, index) => {
    return `${index}: ${name}, ${Math.round(memoryBytes / 2 ** 30)} GiB, compute capability ${computeCapability}`;
  });
  return {
    driver: { ok: driver !== undefined, detail: driver ? `NVIDIA, for CUDA ${driver}` : (problem ?? '') },
    gpus: { ok: cards.length > 0, detail: cards.join('; ') || (driver && problem) || 'none, without a driver.' },
    nvrtc: { ok: nvrtcProblem === undefined, detail: nvrtcProblem ?? nvrtc ?? '' },
  };
}

function describeBinding(): string {
  const { version, device } = openBinding(addonPath());
  const place =
    device.kind === 'gpu' ? device.name : 'the CPU. For a GPU it needs a GPU build, with its CUDA and cuDNN.';
  return `libtensorflow ${version}, on ${place}`;
}

async function describeData(): Promise<string> {
  const { name, splits } = await loadDataset(resolveOptions({ fullDataset: true }));
  return `${name}: ${count(splits.train.labels.length)} train, ${count(splits.valid.labels.length)} valid`;
}

/** A backend works if it trains. */
async function trial(backend: BackendName): Promise<string> {
  const { device } = await train({ backend, numWorkers: 1, epochs: 1, batchSize: 16, limitTrain: 32, limitValid: 16 });
  return `trains on ${device}`;
}
