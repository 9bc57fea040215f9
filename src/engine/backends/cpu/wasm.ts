import { readFile } from 'node:fs/promises';
import type { Model } from '../../model/model.js';
import { cpuDevice, type Placement, type PlacementRequest } from '../backend.js';
import { binaryFile, placeOnCpu } from './placement.js';

export function place(model: Model, request: PlacementRequest): Promise<Placement> {
  return placeOnCpu('wasm', model, request, async () => ({
    code: await WebAssembly.compile(await readFile(binaryFile('kernels.wasm'))),
    device: cpuDevice(),
  }));
}
