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
  /** What a profile counts its time as. */
  section?: string;
}

export function inSection(section: string, launches: readonly Launch[]): Launch[] {
  return launches.map((launch) => ({ ...launch, section }));
}

/** `variant` ends the name of a kernel that a macro defines several of. */
export type Grid = Pick<Launch, 'program' | 'blocks' | 'sharedBytes'> & { variant?: string };

export function launchOf<Kernel extends KernelName>(
  kernel: Kernel,
  args: Arguments<Kernel>,
  { variant = '', ...grid }: Grid,
): Launch {
  return { ...KERNELS[kernel], ...grid, kernel: kernel + variant, args };
}
