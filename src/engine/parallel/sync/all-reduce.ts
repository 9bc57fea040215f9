import type { Replica } from '../../backends/backend.js';
import type { Transport } from '../../backends/reduction.js';
import { type Profiler, Section } from '../../core/profiler.js';
import type { Claims, GradientSync } from './strategy.js';

/**
 * Each rank has its own copy of the model. All ranks get the summed gradient, and apply the same update.
 * `claims` enable work stealing, which needs all ranks in one process.
 */
export function allReduceSync(
  replica: Replica,
  transport: Transport,
  claims?: Claims,
  profiler?: Profiler,
): GradientSync {
  return {
    step({ batch, scalars }, mayUpdate) {
      claims?.nextRound();
      const stats = replica.gradients(batch, {
        transport,
        claimChunks: claims && ((count) => claims.ownThenStolen(count, batch)),
      });
      if (mayUpdate?.() === false) return stats;
      profiler?.enter(Section.gradientSum);
      replica.allReduceGradient(transport);
      profiler?.enter(Section.update);
      replica.update(scalars);
      return stats;
    },
  };
}
