import { defineConfig } from 'vitest/config';

// Tests run the built package, as its workers and its users do, so Node loads dist/ untransformed.
const server = { deps: { external: [/\/dist\//] } };
const long = 'test/long/**';

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          name: 'fast',
          include: ['{test,examples}/**/*.test.ts'],
          exclude: [long],
          testTimeout: 120_000,
          hookTimeout: 180_000,
          server,
        },
      },
      {
        test: { name: 'long', include: [`${long}/*.test.ts`], testTimeout: 3_600_000, hookTimeout: 600_000, server },
      },
    ],
  },
});
