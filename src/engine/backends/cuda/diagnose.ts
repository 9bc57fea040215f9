// What the doctor command reports about CUDA.
import { messageOf } from '../../core/errors.js';
import { capabilityText, driverVersion, listGpus, openDriver } from '../nvidia/devices.js';
import { driverPath } from '../nvidia/driver.js';
import { HOW_TO_GET_NVRTC, Nvrtc } from './nvrtc.js';

export interface CudaDiagnosis {
  /** The newest CUDA that the driver supports, as in 12.4. */
  driver?: string;
  gpus: { name: string; uuid: string; memoryBytes: number; computeCapability: string }[];
  /** NVRTC's version. */
  nvrtc?: string;
  /** Why the backend cannot run: a short cause, then the remedy. */
  problem?: string;
  /** The backend runs without NVRTC, only slower on some models. */
  nvrtcProblem?: string;
}

export function diagnoseCuda(): CudaDiagnosis {
  const diagnosis: CudaDiagnosis = { gpus: [] };
  let capability = Infinity;
  try {
    const driver = openDriver(driverPath());
    diagnosis.driver = driverVersion(driver);
    const gpus = listGpus(driver);
    capability = Math.min(...gpus.map((gpu) => gpu.capability));
    diagnosis.gpus = gpus.map(({ name, uuid, memoryBytes, capability }) => {
      return { name, uuid, memoryBytes, computeCapability: capabilityText(capability) };
    });
  } catch (error) {
    diagnosis.problem = messageOf(error);
  }
  const nvrtc = Nvrtc.find();
  const problem = nvrtc ? nvrtcProblem(nvrtc, diagnosis.driver ?? nvrtc.version, capability) : 'not found';
  if (problem)
    diagnosis.nvrtcProblem = `${problem}. Without it, your own models run on slower kernels. ${HOW_TO_GET_NVRTC}`;
  return { ...diagnosis, nvrtc: nvrtc?.version };
}

function nvrtcProblem(nvrtc: Nvrtc, driverVersion: string, capability: number): string | undefined {
  try {
    nvrtc.compile('__global__ void nothing() {}', {}, []);
  } catch (error) {
    return `${nvrtc.version} cannot compile (${messageOf(error).replace(/\s+/g, ' ').trim()})`;
  }
  const misfit = nvrtc.misfit(driverVersion, capability);
  return misfit && `${misfit}, so it is not used`;
}
