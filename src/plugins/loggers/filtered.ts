import type { JsonValue, Plugin, PluginState } from '../../index.js';
import type { MetricFilter } from './sink-spec.js';

interface SinkState {
  filter?: JsonValue;
  logger?: PluginState;
}

/** A logger that hears only the metrics which `filter` admits. */
export function filtered(filter: MetricFilter, logger: Plugin): Plugin {
  let savedFilter: JsonValue | undefined;
  return {
    ...logger,
    onRunStart(run, context) {
      filter.restore(savedFilter);
      savedFilter = undefined;
      return logger.onRunStart?.(run, context);
    },
    onMetric: (metric, context) => (filter.admits(metric) ? logger.onMetric?.(metric, context) : undefined),
    saveState: () => ({ filter: filter.save(), logger: logger.saveState?.() }),
    loadState(state) {
      const saved = state as SinkState;
      savedFilter = saved.filter;
      if (saved.logger !== undefined) logger.loadState?.(saved.logger);
    },
    onRunEnd(outcome, context) {
      filter.warnOfUnmatched(outcome, context);
      return logger.onRunEnd?.(outcome, context);
    },
  };
}
