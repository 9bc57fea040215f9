/**
 * A plugin that records each hook call except `onMetric` as a short line, then calls the matching hook of `overrides`.
 */
export function listener(overrides = {}, name = 'listener') {
  const heard: string[] = [];
  const events: Record<string, object[]> = {};
  const labels = {
    onRunStart: () => 'run',
    onEpochStart: ({ epoch }) => `epoch ${epoch}`,
    onSplitStart: ({ split }) => split,
    onStep: ({ step }) => `step ${step}`,
    onPause: ({ step }) => `pause ${step}`,
    onEvalBatch: ({ first }) => `batch ${first}`,
    onSplitEnd: ({ split }) => `end ${split}`,
    onEpochEnd: ({ epoch }) => `end epoch ${epoch}`,
    onTrainEnd: () => 'end training',
    onRunEnd: ({ status }) => status,
    flush: () => 'flush',
  };
  const hooks = Object.entries(labels).map(([hook, label]) => {
    events[hook] = [];
    const note = (event, context) => {
      heard.push(label(event));
      events[hook].push(event);
      return overrides[hook]?.(event, context);
    };
    return [hook, note];
  });
  return { name, ...overrides, ...Object.fromEntries(hooks), heard, events };
}
