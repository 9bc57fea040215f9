import { KERNELS } from './kernels.generated.js';
import type { ProgramName } from './programs.js';
import type { Fields, Layout } from './structs.js';

export type KernelName = keyof typeof KERNELS;
/** Without the address of the step's record, which is every kernel's first argument. */
export type Arguments<Kernel extends KernelName> = Fields<(typeof KERNELS)[Kernel]['parameters']>;

export interface Launch {
  program: ProgramName;
  kernel: string;
  blocks: [x: number, y?: number, z?: number];
  threads: number;
  /** Dynamic shared memory. */
  sharedBytes?: number;
  parameters: Layout;
  args: object;
  /** The profile section that the launch's time is counted in. */
  section?: string;
  /** Set if the kernel reads sums over the batch, which must then include the other ranks' samples. */
  acrossRanks?: AcrossRanks;
}

/** With several ranks, the host calls `exchange` once the earlier launches have run, and then runs `launch` instead. */
export interface AcrossRanks {
  launch: Launch;
  exchange(device: DeviceMemory, share: BatchShare): void;
}

export interface DeviceMemory {
  upload(address: bigint, values: ArrayBufferView): void;
  download<Values extends ArrayBufferView>(address: bigint, values: Values): Values;
}

/** One rank's part of a step. */
export interface BatchShare {
  rank: number;
  samples: number;
  batchSize: number;
  /** The sum of every rank's `own`. */
  sum(own: Float64Array): Float64Array;
}

export function inSection(section: string, launches: readonly Launch[]): Launch[] {
  return launches.map((launch) => ({ ...launch, section }));
}

/** Splits a step's launches before each one that needs the other ranks' sums. */
export function segmentsOf(launches: readonly Launch[]): { exchange?: AcrossRanks['exchange']; launches: Launch[] }[] {
  const segments: ReturnType<typeof segmentsOf> = [{ launches: [] }];
  for (const launch of launches) {
    const { acrossRanks, section } = launch;
    if (acrossRanks) segments.push({ exchange: acrossRanks.exchange, launches: [{ ...acrossRanks.launch, section }] });
    else segments.at(-1)?.launches.push(launch);
  }
  return segments;
}

/** `variant` is the name suffix of a kernel for which a macro defines several versions. */
export type Grid = Pick<Launch, 'program' | 'blocks' | 'sharedBytes'> & { variant?: string };

export function launchOf<Kernel extends KernelName>(
  kernel: Kernel,
  args: Arguments<Kernel>,
  { variant = '', ...grid }: Grid,
): Launch {
  return { ...KERNELS[kernel], ...grid, kernel: kernel + variant, args };
}
