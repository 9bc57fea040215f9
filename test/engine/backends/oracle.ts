// Runs a backend against PyTorch's float64 traces, which scripts/make-oracle.py describes and makes.
import { expect } from 'vitest';
import { ROOT, readJson } from '../../support/files.js';
import { expectClose, traceOfAltered } from '../../support/training.js';

/** `fixture` begins with the name of a built-in model. */
export function runOracle(fixture: string, options: object) {
  const [model] = fixture.split('-');
  const oracle = readJson(ROOT, `test/fixtures/oracle/${fixture}${options.precision === 'bf16' ? '-bf16' : ''}.json`);
  const { batchSize, peakLearningRate: learningRate, losses, weightSeed } = oracle;
  const recipe = { model, batchSize, learningRate, epochs: 1, augment: false, shuffle: false, numWorkers: 1 };
  const start: Record<string, Float32Array> = {};
  const run = traceOfAltered(
    { ...recipe, limitTrain: batchSize * losses.length, limitValid: 0, ...options },
    {
      job(job) {
        job.model.topology = JSON.parse(JSON.stringify(job.model.topology).replaceAll('"rate":0.25', '"rate":0'));
        for (const layer of job.model.graph.nodes) if (layer.op === 'dropout') layer.rate = 0;
        const trained = job.model.tensors.filter(({ role }) => role === 'trained');
        expect(trained.map(({ shape }) => shape)).toEqual(oracle.shapes);
        let state = weightSeed;
        for (const { name, shape, size, offset } of trained) {
          const scale = shape.length > 1 ? Math.sqrt(6 / (size / shape.at(-1) + size / shape.at(-2))) : 0.05;
          start[name] = new Float32Array(size).map(() => {
            state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
            return Number(name.endsWith('/gamma')) + (state / 2 ** 31 - 1) * scale;
          });
          job.model.weights.set(start[name], offset);
        }
      },
    },
  );
  return { oracle, start, run };
}

/**
 * In bf16, two valid runs round some operands differently. A run may differ by this multiple of PyTorch's own drift.
 */
const DRIFTS = 4;

export async function expectOracleLosses(model: string, options: object) {
  const rates: number[] = [];
  const plugins = [{ name: 'rates', onStep: ({ learningRate }) => void rates.push(learningRate) }];
  const { oracle, run } = runOracle(model, { ...options, plugins: [...plugins, ...(options.plugins ?? [])] });
  const { losses } = await run;
  expectClose(rates, oracle.learningRates, 1e-12);
  if (oracle.drift) {
    expectClose(losses.slice(0, 1), oracle.losses.slice(0, 1), 1e-4 + DRIFTS * oracle.drift.losses[0]);
    return expectClose(losses, oracle.losses, DRIFTS * Math.max(...oracle.drift.losses));
  }
  expectClose(losses.slice(0, 5), oracle.losses.slice(0, 5), 1e-4);
  // PyTorch's own float32 run of `deep` drifts by 3e-4 after the sixth step.
  expectClose(losses, oracle.losses, model === 'deep' ? 5e-3 : 1e-4);
}

/** Options under which one step subtracts exactly the gradient from the weights. */
export const ONE_PLAIN_STEP = { optimizer: 'sgd', schedule: 'constant', learningRate: 1, weightDecay: 0, maxSteps: 1 };

export async function expectOracleGradients(model: string, options: object) {
  const { oracle, start, run } = runOracle(model, { ...options, ...ONE_PLAIN_STEP });
  const { tensors } = (await run).model;
  const ratios = Object.entries(start).map(([name, before], index) => {
    const squares = before.reduce((sum, value, i) => sum + (value - tensors[name].values[i]) ** 2, 0);
    return Math.sqrt(squares) / oracle.firstGradientNorms[index];
  });
  expectClose(ratios, Array(ratios.length).fill(1), 1e-3 + DRIFTS * (oracle.drift?.norms ?? 0));
}
