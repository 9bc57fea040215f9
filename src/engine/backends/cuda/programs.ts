// The programs that the backend loads, and where their PTX comes from: the package, the user's cache, or NVRTC.

import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { packageFile } from '../../core/environment.js';
import { readCached, writeCached } from '../../files/user-cache.js';
import { Nvrtc, USUAL_CAPABILITY } from './nvrtc.js';

export type ProgramName = 'update' | 'fused' | 'layers' | 'bf16';

export interface Programs {
  ptx: Partial<Record<ProgramName, string>>;
  /** Whether all the PTX was rewritten by `overlapping` in variants.ts. */
  overlap: boolean;
}

export interface Program {
  source: string;
  /** The oldest compute capability that it is to run on: 75 for 7.5. */
  capability: number;
}

export const OLDEST_CAPABILITY = 60;

const KERNELS = packageFile('dist/engine/backends/cuda/kernels/');
const SHIPPED = packageFile('prebuilt/cuda/');
/** The last line of a PTX file, which shows that the file is complete. */
const END = '// end\n';

const including = (...headers: string[]): string[] => headers.map((header) => `#include "${header}.cuh"`);
const convolutions = (core: string): string[] => [32, 64].map((width) => `CONV_KERNELS(${core}, ${width})`);

/** These take their shapes at run time, and so serve every model. */
export const GENERAL_PROGRAMS = {
  update: { source: including('optimizers.generated', 'regularization').join('\n'), capability: OLDEST_CAPABILITY },
  layers: {
    source: [
      ...including('gemm-float32', 'layers-batch-norm', 'layers-conv', 'layers-grey-conv'),
      ...including('layers-depthwise', 'layers-rows', 'layers-views'),
      ...convolutions('Float32Core'),
      'GREY_KERNELS(Float32, false)',
    ].join('\n'),
    capability: OLDEST_CAPABILITY,
  },
  bf16: {
    source: [
      ...including('direct-conv', 'layers-conv', 'layers-grey-conv'),
      ...convolutions('Bf16Core'),
      'GREY_KERNELS(Bf16, true)',
    ].join('\n'),
    capability: 80,
  },
} satisfies Record<string, Program>;

export function shippedPtx(name: keyof typeof GENERAL_PROGRAMS | 'lenet'): string {
  return readFileSync(new URL(`${name}.ptx`, SHIPPED), 'utf8');
}

/** Undefined if it would have to be compiled, and there is no NVRTC whose PTX this driver can load. */
export function fusedPtx(source: string, capability: number, driverVersion: string): string | undefined {
  const lenet = shippedPtx('lenet');
  if (lenet.includes(quote(source))) return lenet;
  const program = { source, capability: Math.min(capability, USUAL_CAPABILITY) };
  const name = `ptx/${fingerprint(program)}-cuda-${driverVersion}.ptx`;
  const cached = readCached(name);
  if (cached?.endsWith(END)) return cached;
  const nvrtc = Nvrtc.find({ driverVersion, capability });
  if (!nvrtc || nvrtc.misfit({ driverVersion, capability })) return undefined;
  const ptx = compile(program, nvrtc);
  writeCached(name, ptx);
  return ptx;
}

/** The PTX starts with comments that say what it was made from. */
export function compile(program: Program, nvrtc: Nvrtc): string {
  const options = ['--std=c++17', `--gpu-architecture=compute_${program.capability}`];
  const ptx = nvrtc.compile(program.source, headers(), options);
  return `// fingerprint ${fingerprint(program)}\n${quote(program.source)}${ptx}${END}`;
}

/** Changes whenever the program or any kernel source does. */
export function fingerprint({ source, capability }: Program): string {
  return createHash('sha256')
    .update(JSON.stringify([source, capability, headers()]))
    .digest('hex')
    .slice(0, 32);
}

function headers(): Record<string, string> {
  const read = (name: string): string => readFileSync(new URL(name, KERNELS), 'utf8').replaceAll('\r\n', '\n');
  const names = readdirSync(KERNELS).sort();
  return Object.fromEntries(names.map((name) => [name, read(name)]));
}

function quote(source: string): string {
  return `${source.replace(/^/gm, '//| ')}\n`;
}
