// The command under mpirun or srun. Process 0 does everything that a single process would, and the others print
// nothing.

import { MnistTrainError } from '../engine/core/errors.js';
import type { LocalInput } from '../engine/distributed/process-agent.js';
import { distribute, type Starters } from '../engine/distributed/process-group.js';
import { World } from '../engine/distributed/world.js';
import { gpuSamplerDefinition } from '../plugins/gpu/gpu-sampler.js';
import type { Invocation } from './command.js';
import { CommandPlugins } from './plugins.js';
import { watchSignals } from './signals.js';

/** Returns the exit code. */
export async function runDistributed(
  { values, terminal }: Invocation,
  own: LocalInput,
  lead: (starters: Starters) => Promise<number>,
): Promise<number> {
  // Open MPI gives every process a terminal, also where the output goes to a file.
  terminal.isPlain = true;
  const world = World.get();
  if (world.index === 0) return distribute(own, lead);

  const signals = watchSignals();
  const plugins = await new CommandPlugins({ out: '' }, terminal).create(values, [gpuSamplerDefinition]);
  await distribute({ ...own, plugins, signal: signals.signal }, lead).catch((error: unknown) => {
    // Any other error came from process 0, which reports it.
    if (world.isBroken || !(error instanceof MnistTrainError)) throw error;
  });
  return signals.exitCode();
}
