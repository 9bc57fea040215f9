// Chooses between the two WebAssembly builds, which give the same results.
import { readFile } from 'node:fs/promises';
import { setFlagsFromString } from 'node:v8';
import { explanationOf } from '../../core/errors.js';
import type { Model } from '../../model/model.js';
import { cpuDevice, type Placement, type PlacementRequest, unavailable } from '../backend.js';
import { answerOf, KNOWN_ANSWER } from './known-answer.js';
import { binaryFile, placeOnCpu } from './placement.js';

let chosen: ReturnType<typeof chooseModule> | undefined;

export function place(model: Model, request: PlacementRequest): Promise<Placement> {
  return placeOnCpu('wasm', model, request, () => {
    chosen ??= chooseModule().catch((cause) => {
      throw unavailable(`its kernels do not start: ${explanationOf(cause)}`, cause);
    });
    return chosen;
  });
}

/** Relaxed SIMD fuses a multiplication and an addition only if the processor can. The portable build emulates that. */
async function chooseModule() {
  const device = cpuDevice();
  const relaxed = await compileRelaxed(await readFile(binaryFile('kernels.wasm')));
  if (relaxed && answerOf(relaxed) === KNOWN_ANSWER) return { code: relaxed, device };
  const code = await WebAssembly.compile(await readFile(binaryFile('kernels-portable.wasm')));
  return { code, device: { ...device, name: `${device.name} (emulated FMA)` } };
}

/** Undefined if the engine has no relaxed SIMD. */
async function compileRelaxed(bytes: Uint8Array<ArrayBuffer>): Promise<WebAssembly.Module | undefined> {
  // Node 20 has it behind a flag.
  if (!WebAssembly.validate(bytes)) setFlagsFromString('--experimental-wasm-relaxed-simd');
  return WebAssembly.compile(bytes).catch(() => undefined);
}
