import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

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

/** On a fresh clone vitest goes by a file's size, and would end on one core with these, which are short and take long. */
class SharedSuitesFirst extends BaseSequencer {
  async sort(files) {
    const isShared = ({ moduleId }) => /backend-suite|random-models/.test(moduleId);
    return (await super.sort(files)).sort((a, b) => isShared(b) - isShared(a));
  }
}

export default defineConfig({
  test: {
    maxWorkers: availableParallelism(),
    sequence: { sequencer: SharedSuitesFirst },
    coverage: { include: ['src/**/*.ts'], exclude: ['**/*.generated.ts'], reporter: ['text-summary', 'html'] },
    projects: [
      project('fast', ['{test,examples}/**/*.test.ts'], { exclude: ['**/*.{slow,long}.test.ts'] }),
      project('slow', ['test/**/*.slow.test.ts']),
      project('long', ['test/**/*.long.test.ts'], { testTimeout: 3_600_000 }),
    ],
  },
});
