import { EMA_SETTINGS, ema } from '../../plugins/ema.js';
import { WATCH_FLAGS, WATCH_SETTINGS, watch } from '../../plugins/watch.js';
import { defineFeature, warnOfUnused } from '../feature.js';
import { flagsOf, optionsOf } from '../plugin-flags.js';

export const weights = defineFeature({
  heading: 'Watching and averaging the weights',
  settings: { ...WATCH_FLAGS, ...flagsOf(WATCH_SETTINGS), ...flagsOf(EMA_SETTINGS) },
  attach(values, { terminal }) {
    if (!values.watch) warnOfUnused(values, ['watchEvery'], '--watch', terminal);
    if (!values.ema) warnOfUnused(values, ['emaEvery'], '--ema', terminal);
    // In this order, `watch` sees the trained weights before their average stands in.
    const plugins = [
      ...(values.watch ? [watch(optionsOf(WATCH_SETTINGS, values))] : []),
      ...(values.ema ? [ema(optionsOf(EMA_SETTINGS, values))] : []),
    ];
    return { plugins };
  },
});
