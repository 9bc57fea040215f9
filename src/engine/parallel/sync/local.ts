import type { Replica } from '../../backends/backend.js';
import { type Profiler, Section } from '../../core/profiler.js';
import type { GradientSync } from './strategy.js';

/** For a single rank, which has nothing to synchronize. */
export function localSync(replica: Replica, profiler?: Profiler): GradientSync {
  return {
    step({ batch, scalars }, mayUpdate) {
      const stats = replica.gradients(batch);
      if (mayUpdate?.() === false) return stats;
      profiler?.enter(Section.update);
      replica.update(scalars);
      return stats;
    },
    fusedSteps: replica.fusedSteps?.bind(replica),
    prepareSteps: replica.prepareSteps?.bind(replica),
  };
}
