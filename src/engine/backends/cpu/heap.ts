import { roundUp } from '../../core/arithmetic.js';
import { type Shape, sizeOf } from '../../core/shape.js';
import type { MemoryUse } from '../../core/values.js';
import type { Window } from '../../model/plan.js';
import { bindKernels, GEOMETRY_FIELDS, type Geometry, type Kernels, SLACK } from './kernels.generated.js';
import { type CpuCode, type Instance, instantiate } from './loaders.js';
import { FLOAT, type Region, refuseCall, whole } from './region.js';

/** One instance of the kernels, and its memory. */
export class Heap {
  readonly kernels: Kernels;
  readonly instance: Instance;
  /** A kernel's nth scratch array. All kernels share these, which keeps them in the cache. */
  readonly #scratch: Region[] = [];
  #inUseBytes = 0;

  constructor(code: CpuCode) {
    this.instance = instantiate(code);
    this.kernels = bindKernels(this.instance.raw, (index, bytes) => {
      if (!(this.#scratch[index]?.bytes >= bytes)) this.#scratch[index] = this.allocate(Math.ceil(bytes / FLOAT));
      return this.#scratch[index].address;
    });
  }

  get memory(): MemoryUse {
    return { reservedBytes: this.instance.reservedBytes(), inUseBytes: this.#inUseBytes };
  }

  allocate(floats: number): Region {
    const region = this.instance.allocate(floats * FLOAT);
    this.#inUseBytes += region.bytes;
    return region;
  }

  /** Native code only. `buffer` has room for the slack, and for as much again before the region. */
  adopt(buffer: SharedArrayBuffer, floats: number): Region {
    const all = this.instance.borrow?.(new Float32Array(buffer)) ?? refuseCall('memory outside its own');
    return all.part((roundUp(all.address, SLACK * FLOAT) - all.address) / FLOAT, floats);
  }

  geometry(input: Shape, output: Shape, window: Window): Geometry {
    // Where the last window starts.
    const top = (output.height - 1) * window.strideY - window.padTop;
    const left = (output.width - 1) * window.strideX - window.padLeft;
    const fits = top + window.height <= input.height && left + window.width <= input.width;
    const fields = {
      ...{ inHeight: input.height, inWidth: input.width, inChannels: input.channels, inSize: sizeOf(input) },
      ...{ outHeight: output.height, outWidth: output.width, outChannels: output.channels, outSize: sizeOf(output) },
      ...{ ...window, windowHeight: window.height, windowWidth: window.width },
      outPixels: output.height * output.width,
      run: window.width * input.channels,
      taps: window.height * window.width * input.channels,
      isInside: Number(fits && window.padTop === 0 && window.padLeft === 0),
    };
    const isEmpty = fields.inSize * fields.outSize * fields.taps * window.strideY * window.strideX === 0;
    const allTouch =
      window.padTop < window.height && window.padLeft < window.width && top < input.height && left < input.width;
    if (isEmpty || !allTouch) refuseCall(`the geometry ${JSON.stringify(fields)}`);
    const region = this.allocate(GEOMETRY_FIELDS.length);
    region.view(Int32Array).set(GEOMETRY_FIELDS.map((field) => whole(fields[field], field)));
    return { ...fields, region };
  }
}
