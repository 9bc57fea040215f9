// One epoch on cuda through the library, with no plugin and no run folder.
import { parseArgs } from 'node:util';
import { train } from 'mnist-train';

const flag = (value) => ({ type: 'string', default: value });
const { values } = parseArgs({ options: { seed: flag('42'), samples: flag('60000'), 'valid-samples': flag('10000') } });
const [seed, limitTrain, limitValid] = [values.seed, values.samples, values['valid-samples']].map(Number);
const { model: _, ...result } = await train({
  backend: 'cuda',
  seed,
  limitTrain,
  limitValid,
  epochs: 1,
  augment: false,
});
console.log(JSON.stringify(result));
