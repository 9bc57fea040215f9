// The CPU's results are the same on every machine, so they are pinned. Only a change of the kernels may move them.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { ROOT, readJson } from '../../../support/files.js';
import { describeWithTool, succeeds } from '../../../support/outside-tool.js';

const BACKENDS = ['native', 'wasm'];
const NODE_24 = process.env.MNIST_TRAIN_NODE24;

async function expectPinnedHashes(node: string, backend: string) {
  const { stdout } = await promisify(execFile)(node, [join(import.meta.dirname, 'weight-hashes.js'), backend]);
  expect(JSON.parse(stdout)).toEqual(readJson(ROOT, 'test/fixtures/weight-hashes.json'));
}

test.each(BACKENDS)(`%s gives the pinned weights on Node ${process.versions.node}`, (backend) =>
  expectPinnedHashes(process.execPath, backend),
);

describeWithTool('On Node 24', { name: 'Node 24', found: succeeds(NODE_24, '-v'), howToGet: '. .ci/tools.sh' }, () => {
  test.each(BACKENDS)('%s gives the pinned weights', (backend) => expectPinnedHashes(NODE_24, backend));
});
