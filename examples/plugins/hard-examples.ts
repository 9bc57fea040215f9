import { definePlugin, seededRandom } from 'mnist-train';

/** From the second epoch on, spends `share` of each epoch on the tenth of the samples that had the highest loss. */
export default function hardExamples({ share = 0.3 } = {}) {
  return definePlugin({
    name: 'hardExamples',
    async onEpochStart({ epoch }, context) {
      if (epoch === 1) return;
      // A sample that has not trained yet has a loss of NaN.
      const losses = (await context.sampleLosses()).map((loss) => loss || 0);
      const hardest = [...losses.keys()].sort((a, b) => losses[b] - losses[a]).slice(0, Math.ceil(losses.length / 10));
      const random = seededRandom(context.run.options.seed, epoch);
      const below = (count: number) => Math.floor(random() * count);
      const row = () => (random() < share ? hardest[below(hardest.length)] : below(losses.length));
      context.setSampleOrder(Array.from(losses, row));
    },
  });
}
