// Builds dist/runtime/index.js, the one file that browsers and edge functions load.
import { build } from 'rolldown';

export default async function buildRuntime() {
  const { output } = await build({
    input: 'src/runtime/index.ts',
    platform: 'browser',
    // The runtime uses a few functions of modules that import Node's. Those imports must all be shaken out.
    external: /^node:/,
    treeshake: { moduleSideEffects: false },
    output: { file: 'dist/runtime/index.js', comments: { jsdoc: false } },
  });
  const imports = [...output[0].imports, ...output[0].dynamicImports];
  if (imports.length > 0) throw new Error(`The runtime must import nothing, but imports ${imports.join(', ')}.`);
}
