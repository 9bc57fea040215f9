// Any failure before the first step makes `auto` fall back with the reason, and a named backend exit 2 with the remedy.
import { copyFileSync, readdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { runCommand } from '../../../support/command.js';
import { ROOT, temporaryFolder } from '../../../support/files.js';
import { describeWithTool } from '../../../support/outside-tool.js';
import { otherWarnings } from '../../../support/training.js';
import { describeOnEmulatedGpu, describeWithNvrtc, emulate, fault } from './emulation.js';

const SMALL = '--json --epochs 1 --batch-size 4 --limit-train 8 --limit-valid 4 --telemetry-interval 0'.split(' ');
const OWN_MODEL = ['--model', join(ROOT, 'examples/models/keras-convnet.ts'), '--backend', 'cuda'];

async function expectPassedOver(cause: RegExp, remedy: RegExp, options = {}, backend = 'native') {
  const auto = await runCommand(SMALL, options);
  expect(auto.stderr).toMatch(new RegExp(`^Backend +${backend} .*passed over cuda: .*${cause.source}`));
  expect([auto.code, JSON.parse(auto.stdout)]).toMatchObject([0, { status: 'completed', backend }]);
  const named = await runCommand([...SMALL, '--backend', 'cuda'], options);
  expect(named.stderr).toMatch(
    new RegExp(`^error: The cuda backend cannot run: .*${cause.source}.*${remedy.source}.*\\n$`),
  );
  expect([named.code, readdirSync(named.cwd)]).toEqual([2, []]);
}

async function doctorOn(part: string, env = {}) {
  return JSON.parse((await runCommand(['doctor', '--json'], { env })).stdout).system[part];
}

/** Node's arguments for a process in which koffi finds no binary, as after `npm install --omit=optional`. */
function withoutKoffiBinary() {
  const preload = join(temporaryFolder(), 'preload.cjs');
  writeFileSync(
    preload,
    `const dlopen = process.dlopen;
     process.dlopen = (module, path, ...rest) => dlopen(module, path.replace('koffi.node', 'absent.node'), ...rest);`,
  );
  return ['--import', pathToFileURL(preload).href];
}

test("without koffi's binary, auto trains on the CPU", () =>
  expectPassedOver(/binary of koffi/, /npm install --include=optional/, { node: withoutKoffiBinary() }, 'wasm'));

const STUB = process.env.MNIST_TRAIN_CUDA_STUB;
describeWithTool(
  "The toolkit's stub",
  { name: 'the stub of libcuda', found: Boolean(STUB), howToGet: '. .ci/tools.sh' },
  () => {
    test('is named when it comes first on the library path', async () => {
      const folder = temporaryFolder();
      symlinkSync(STUB, join(folder, 'libcuda.so.1'));
      const env = { LD_LIBRARY_PATH: folder, MNIST_TRAIN_CUDA_DRIVER: '' };
      await expectPassedOver(
        new RegExp(`${folder}/libcuda.so.1 is the CUDA toolkit's stub`),
        /Remove its folder from LD_LIBRARY_PATH/,
        {
          env,
        },
      );
      expect(await doctorOn('driver', env)).toEqual({ ok: false, detail: expect.stringContaining("toolkit's stub") });
    });
  },
);

describeOnEmulatedGpu('a GPU that does not start', () => {
  test.each([
    [
      'a full GPU refuses a context',
      'cuDevicePrimaryCtxRetain:0:2',
      /out of memory \(cuDevicePrimaryCtx/,
      /other programs/,
    ],
    ['the GPU is exclusive', 'cuDevicePrimaryCtxRetain:0:46', /busy/, /compute mode/],
    ['the driver has no compiler', 'cuModuleLoadData:0:221', /PTX compiler is missing/, /libnvidia-ptxjitcompiler/],
    ['the driver refuses the PTX', 'cuModuleLoadData:2:218', /cannot load the kernels/, /Update the driver/],
    [
      "a container's cuda/compat does not support it",
      'cuInit:0:804',
      /no forward compatibility/,
      /Remove cuda\/compat/,
    ],
    ['an allocation fails', 'cuMemAlloc_v2:5:2', /out of memory \(cuMemAlloc/, /smaller --batch-size/],
  ])('is passed over when %s', async (_, failure, cause, remedy) => {
    emulate({ failure });
    await expectPassedOver(cause, remedy);
  });

  test('is passed over when one instruction of the PTX is wrong', async () => {
    emulate({ miscompile: fault('lenet', 'trainSample', 0.1, 'fma.rn.f32', 'selp.f32') });
    await expectPassedOver(
      /fails its first-use check \(the \w+: norm \d\S+ on the GPU and \d\S+ on the CPU/,
      /Update the NVIDIA/,
    );
  });

  describeWithNvrtc('NVRTC', () => {
    /** As in NVIDIA's pip package, it has no RPATH that leads to its built-ins. */
    function copyOfNvrtc({ withBuiltIns }) {
      const [original, folder] = [realpathSync(process.env.MNIST_TRAIN_NVRTC), temporaryFolder()];
      const bytes = readFileSync(original);
      for (let at = bytes.indexOf('$ORIGIN'); at >= 0; at = bytes.indexOf('$ORIGIN')) bytes.write('/absent', at);
      writeFileSync(join(folder, 'libnvrtc.so.12'), bytes);
      const builtIns = readdirSync(dirname(original)).filter((name) => /^libnvrtc-builtins\.so\.\d+\.\d+$/.test(name));
      for (const name of withBuiltIns ? builtIns : []) copyFileSync(join(dirname(original), name), join(folder, name));
      return { MNIST_TRAIN_NVRTC: join(folder, 'libnvrtc.so.12'), LD_LIBRARY_PATH: '' };
    }

    test('off the library path finds the built-ins that lie beside it', async () => {
      const { code, stdout } = await runCommand([...SMALL, ...OWN_MODEL], { env: copyOfNvrtc({ withBuiltIns: true }) });
      expect([code, otherWarnings(JSON.parse(stdout))]).toEqual([0, []]);
      expect(readdirSync(join(process.env.XDG_CACHE_HOME, 'mnist-train/ptx'))).toHaveLength(1);
    });

    test('that cannot compile falls back to the layer-by-layer path with a warning, and doctor reports it', async () => {
      const env = copyOfNvrtc({ withBuiltIns: false });
      const { code, stdout } = await runCommand([...SMALL, ...OWN_MODEL], { env });
      const warnings = [expect.stringMatching(/^NVRTC cannot compile the model, so it runs on slower kernels/)];
      expect([code, JSON.parse(stdout).backend, otherWarnings(JSON.parse(stdout))]).toEqual([0, 'cuda', warnings]);
      expect(await doctorOn('nvrtc', env)).toEqual({ ok: false, detail: expect.stringContaining('cannot compile') });
    });

    test('that is newer than the driver is not reported as ok', async () => {
      emulate({ version: 11_080 });
      const detail = expect.stringMatching(/newer than the driver's CUDA 11\.8, so it is not used/);
      expect(await doctorOn('nvrtc')).toEqual({ ok: false, detail });
    });
  });
});
