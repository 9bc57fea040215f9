// A plugin that makes one of the context's data calls at the start of every epoch.
import { setting } from '../dist/index.js';

export const settings = { call: setting.text({ help: 'The name of the call' }) };

const ARGUMENTS = {
  setSampleOrder: ({ labels }) => new Int32Array(labels.length).map((_, i) => labels.length - 1 - i),
  setSampleWeights: ({ labels }) => labels.map((label) => 1 + (label % 2)),
  setTargets({ labels }) {
    const targets = new Float32Array(10 * labels.length).fill(0.01);
    for (let row = 0; row < labels.length; row++) targets[10 * row + labels[row]] += 0.9;
    return targets;
  },
  // Zeros would let the kernels skip work, so every weight is kept.
  setWeightMasks: ({ tensors }) =>
    Object.fromEntries(
      Object.entries(tensors).map(([name, { values }]) => [name, new Uint8Array(values.length).fill(1)]),
    ),
};

export default function dataCalls({ call }) {
  let argument;
  return {
    name: 'dataCalls',
    async onRunStart(_run, { samples, weights }) {
      argument = ARGUMENTS[call]?.({ labels: samples('train').labels, tensors: (await weights()).tensors });
    },
    onEpochStart: async (_event, context) => void (await context[call]?.(argument)),
  };
}
