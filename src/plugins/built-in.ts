import { checkpointsDefinition } from './checkpoints.js';
import type { PluginDefinition } from './definition.js';
import { earlyStoppingDefinition } from './early-stopping.js';
import { emaDefinition } from './ema.js';
import { gpuSamplerDefinition } from './gpu/gpu-sampler.js';
import { csvLoggerDefinition } from './loggers/csv-logger.js';
import { jsonLinesLoggerDefinition } from './loggers/json-lines-logger.js';
import { tensorBoardLoggerDefinition } from './loggers/tensorboard-logger.js';
import { maxSecondsDefinition } from './max-seconds.js';
import { memoryCapDefinition, memoryCleanupDefinition } from './memory.js';
import { mlflowDefinition } from './mlflow/mlflow.js';
import { openTelemetryDefinition } from './open-telemetry/open-telemetry.js';
import { balanceDefinition } from './recipe/balance.js';
import { distillDefinition } from './recipe/distill.js';
import { mixupDefinition } from './recipe/mixup.js';
import { pruneDefinition } from './recipe/prune.js';
import { recorderDefinition } from './recorder.js';
import { reduceOnPlateauDefinition } from './reduce-on-plateau.js';
import { rerunDefinition } from './rerun/rerun.js';
import { targetAccuracyDefinition } from './target-accuracy.js';
import { watchDefinition } from './watch.js';

/** A resumed run keeps their flags. */
export const RECIPE = [mixupDefinition, balanceDefinition, distillDefinition, pruneDefinition];
const STOPPING = [reduceOnPlateauDefinition, earlyStoppingDefinition, targetAccuracyDefinition, maxSecondsDefinition];

/**
 * The command's plugins in the order in which they run, grouped by help heading. Plugins that log metrics come before
 * those that write them out, and `watch` sees the trained weights before `ema` replaces them with their average.
 */
export function pluginList(own: PluginDefinition[]): Record<string, PluginDefinition[]> {
  return {
    Checkpoints: [checkpointsDefinition],
    'Mixup, oversampling, distillation and pruning': RECIPE,
    'Early stopping and learning rate reduction': STOPPING,
    'Your own plugins': own,
    'Watching and averaging the weights': [watchDefinition, emaDefinition],
    'Device memory and GPU sampling': [memoryCapDefinition, memoryCleanupDefinition, gpuSamplerDefinition],
    Loggers: [
      csvLoggerDefinition,
      tensorBoardLoggerDefinition,
      jsonLinesLoggerDefinition,
      openTelemetryDefinition,
      mlflowDefinition,
      recorderDefinition,
    ],
    Rerun: [rerunDefinition],
  };
}

/** The plugins that can change what a run learns. A sweep may vary their flags, and `compare` shows them. */
export const RESULT_CHANGING: PluginDefinition[] = [...RECIPE, ...STOPPING, emaDefinition];
