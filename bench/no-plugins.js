// One epoch through the library, with no plugin and no run folder. Usage: node no-plugins.js BACKEND --seed N
import { train } from 'mnist-train';

const [backend, , seed] = process.argv.slice(2);
const { model: _, ...result } = await train({
  backend,
  seed: Number(seed),
  fullDataset: true,
  epochs: 1,
  augment: false,
});
console.log(JSON.stringify(result));
