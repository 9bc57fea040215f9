// Rebuilds the PTX that ships in the package. Run `npm run build` first.
import { mkdirSync, writeFileSync } from 'node:fs';
import { SHIPPING_NVRTC, shippedPrograms } from './shipped-programs.js';
import { source } from './source.js';

const { Nvrtc } = await source('engine/backends/cuda/nvrtc.ts');
const { compile } = await source('engine/backends/cuda/programs.ts');

const nvrtc = Nvrtc.find();
if (nvrtc?.version !== SHIPPING_NVRTC) {
  console.error(
    `This needs NVRTC ${SHIPPING_NVRTC}, and found ${nvrtc?.version ?? 'none'}. Install it with\n` +
      `  micromamba create -p PREFIX -c conda-forge cuda-nvrtc=${SHIPPING_NVRTC}\n` +
      'and set MNIST_TRAIN_NVRTC to PREFIX/lib/libnvrtc.so.12.',
  );
  process.exit(1);
}

const folder = new URL('../prebuilt/cuda/', import.meta.url);
mkdirSync(folder, { recursive: true });
for (const [name, program] of Object.entries(shippedPrograms())) {
  writeFileSync(new URL(`${name}.ptx`, folder), compile(program, nvrtc));
  console.log(`Wrote ${name}.ptx`);
}
