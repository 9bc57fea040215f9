// Checks the system, and trains a few steps on each backend.

import { train } from '../../engine/api.js';
import { BACKENDS } from '../../engine/backends/choose-backend.js';
import { HOW_TO_GET_NVRTC, Nvrtc, type Target } from '../../engine/backends/cuda/nvrtc.js';
import { capabilityText, driverVersion, listGpus, openDriver } from '../../engine/backends/nvidia/devices.js';
import { driverPath } from '../../engine/backends/nvidia/driver.js';
import { openBinding } from '../../engine/backends/tensorflow/device.js';
import { addonPath } from '../../engine/backends/tensorflow/installation.js';
import { ifPossible, messageOf } from '../../engine/core/errors.js';
import { isSupportedNode, SUPPORTED_NODE } from '../../engine/core/node-version.js';
import { setting } from '../../engine/core/settings.js';
import { loadDataset } from '../../engine/data/load-dataset.js';
import { findMpi } from '../../engine/parallel/transport/mpi/find.js';
import { type BackendName, resolveOptions } from '../../engine/recipe/options.js';
import type { Command } from '../command.js';
import { count } from '../format.js';

export const command: Command = {
  flags: { Flags: { json: setting.toggle({ help: 'Print the findings as one JSON object' }) } },
  async run({ values, terminal }) {
    const { system, backends } = await examine();
    if (values.json) terminal.printJson({ system, backends });
    else {
      for (const [heading, findings] of Object.entries({ System: system, Backends: backends })) {
        terminal.print(terminal.style('bold', heading));
        for (const [name, { ok, detail }] of Object.entries(findings)) {
          const verdict = ok ? terminal.style('green', 'ok') : terminal.style('yellow', 'no');
          terminal.print(`  ${verdict}  ${name.padEnd(11)} ${terminal.style('reset', terminal.wording.of(detail))}`);
        }
      }
    }
    return Object.values(backends).some(({ ok }) => ok) ? 0 : 1;
  },
};

/** If not `ok`, the detail names the cause and then the remedy. */
export interface Finding {
  ok: boolean;
  detail: string;
}

type Findings = Record<string, Finding>;

export async function examine(): Promise<{ system: Findings; backends: Findings }> {
  // The binding is checked first: once the driver has started, the binding can no longer choose its GPU as in a run.
  const binding = await attempt(describeBinding);
  const driver = await attempt(() => `NVIDIA, for CUDA ${driverVersion(openDriver(driverPath()))}`);
  const gpus = driver.ok ? await attempt(describeGpus) : { ok: false, detail: 'none, without a driver.' };
  const system = {
    node: checkNode(),
    driver,
    gpus,
    nvrtc: checkNvrtc(),
    binding,
    mpi: await attempt(describeMpi),
    data: await attempt(describeData),
  };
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
  const ok = isSupportedNode();
  const remedy = ok ? '' : ` is not supported. Install ${SUPPORTED_NODE}.`;
  return { ok, detail: `${process.versions.node} on ${process.platform} ${process.arch}${remedy}` };
}

function describeGpus(): string {
  const cards = listGpus(openDriver(driverPath())).map(({ index, name, memoryBytes, capability }) => {
    return `${index}: ${name}, ${Math.round(memoryBytes / 2 ** 30)} GiB, compute capability ${capabilityText(capability)}`;
  });
  return cards.join('; ');
}

function checkNvrtc(): Finding {
  const target = nvrtcTarget();
  const nvrtc = Nvrtc.find(target);
  const problem = nvrtc ? problemOf(nvrtc, target) : 'not found';
  if (nvrtc && !problem) return { ok: true, detail: nvrtc.version };
  return { ok: false, detail: `${problem}. Without it, your own models run on slower kernels. ${HOW_TO_GET_NVRTC}` };
}

function nvrtcTarget(): Target | undefined {
  const gpus = ifPossible(() => listGpus(openDriver(driverPath()))) ?? [];
  const capability = Math.min(...gpus.map((gpu) => gpu.capability));
  return ifPossible(() => ({ driverVersion: driverVersion(openDriver(driverPath())), capability }));
}

function problemOf(nvrtc: Nvrtc, target?: Target): string | undefined {
  try {
    nvrtc.compile('__global__ void nothing() {}', {}, []);
  } catch (error) {
    return `${nvrtc.version} cannot compile (${messageOf(error).replace(/\s+/g, ' ').trim()})`;
  }
  const misfit = target && nvrtc.misfit(target);
  return misfit && `${misfit}, so it is not used`;
}

function describeBinding(): string {
  const { version, device } = openBinding(addonPath());
  const place =
    device.kind === 'gpu' ? device.name : 'the CPU. For a GPU it needs a GPU build, with its CUDA and cuDNN.';
  return `libtensorflow ${version}, on ${place}`;
}

function describeMpi(): string {
  const mpi = findMpi();
  return `${mpi.version()}, in ${mpi.path}`;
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
