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
  try {
    const driver = openDriver(driverPath());
    diagnosis.driver = driverVersion(driver);
    diagnosis.gpus = listGpus(driver).map(({ name, uuid, memoryBytes, capability }) => {
      return { name, uuid, memoryBytes, computeCapability: capabilityText(capability) };
    });
  } catch (error) {
    diagnosis.problem = messageOf(error);
  }
  const nvrtc = Nvrtc.find();
  if (nvrtc) diagnosis.nvrtc = nvrtc.version;
  else diagnosis.nvrtcProblem = `not found. Without it, your own models run on slower kernels. ${HOW_TO_GET_NVRTC}`;
  return diagnosis;
}
