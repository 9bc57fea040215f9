import { definePlugin, type Given, setting } from 'mnist-train';

export const settings = {
  brakeAt: setting.real({ help: 'Halve the learning rate while the gradient norm exceeds this', above: 0, default: 2 }),
};

export default function brake({ brakeAt = 2 }: Given<typeof settings> = {}) {
  return definePlugin({
    name: 'brake',
    pauseEvery: { steps: 2 },
    async onPause(_event, context) {
      let totalSquares = 0;
      for (const [name, { values }] of Object.entries((await context.gradients()).tensors)) {
        const squares = values.reduce((sum, value) => sum + value * value, 0);
        context.log(`norm/${name.replace('/', ' ')}`, Math.sqrt(squares));
        totalSquares += squares;
      }
      const scale = Math.sqrt(totalSquares) > brakeAt ? 0.5 : 1;
      context.setLearningRate((_step, scheduled) => scale * scheduled);
    },
  });
}
