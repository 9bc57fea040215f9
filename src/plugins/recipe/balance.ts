import { type Plugin, seededRandom, setting } from '../../index.js';
import { pluginDefinition } from '../definition.js';

/**
 * Gives every class an equal share of each epoch. A rare class's samples repeat, and a common class's take turns over the
 * epochs.
 */
export function balance(): Plugin {
  return {
    name: 'balance',
    onRunStart({ options }, { warn }) {
      if (options.classWeights === 'balanced')
        warn(
          "--balance and `classWeights: 'balanced'` both favour the rare classes, which then count twice. Use only one.",
        );
    },
    onEpochStart({ epoch }, { run, samples, setSampleOrder }) {
      const { labels } = samples('train');
      const { seed, shuffle } = run.options;
      const byClass = run.classes.map((): number[] => []);
      for (let row = 0; row < labels.length; row++) byClass[labels[row]].push(row);
      const present = byClass.filter((rows) => rows.length > 0);
      if (shuffle) for (const [index, rows] of present.entries()) shuffleInPlace(rows, seededRandom(seed, 0, index));

      // The classes take turns, and the turns are counted from the start of the run.
      const order = new Int32Array(labels.length);
      for (let i = 0, turn = (epoch - 1) * order.length; i < order.length; i++, turn++) {
        const rows = present[turn % present.length];
        order[i] = rows[Math.floor(turn / present.length) % rows.length];
      }
      if (shuffle) shuffleInPlace(order, seededRandom(seed, epoch));
      setSampleOrder(order);
    },
    // Only so that a resumed run notices if this plugin is missing.
    saveState: () => null,
  };
}

export const balanceDefinition = pluginDefinition({
  settings: {
    balance: setting.toggle({ help: 'Oversample rare classes, so that each has an equal share of every epoch' }),
  },
  enabledBy: ['balance'],
  create: balance,
});

function shuffleInPlace(rows: number[] | Int32Array, random: () => number): void {
  for (let i = rows.length - 1; i > 0; i--) {
    const j = Math.floor(random() * (i + 1));
    const row = rows[i];
    rows[i] = rows[j];
    rows[j] = row;
  }
}
