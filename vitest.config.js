import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const SOURCE = fileURLToPath(new URL('src', import.meta.url));

// Tests import the source. Workers and the command cannot, and run what `npm run build` made of it.
const alias = [
  { find: '#src', replacement: SOURCE },
  { find: /^mnist-train(\/plugins|\/testing)?$/, replacement: `${SOURCE}$1/index.ts` },
];

const project = (name, include, options) => ({
  resolve: { alias },
  test: { name, include, testTimeout: 300_000, hookTimeout: 600_000, ...options },
});

export default defineConfig({
  test: {
    maxWorkers: availableParallelism(),
    projects: [
      project('fast', ['{test,examples}/**/*.test.ts'], { exclude: ['**/*.{slow,long}.test.ts'] }),
      project('slow', ['test/**/*.slow.test.ts']),
      project('long', ['test/**/*.long.test.ts'], { testTimeout: 3_600_000 }),
    ],
  },
});
