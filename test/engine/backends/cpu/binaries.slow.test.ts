import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { BINARIES, buildBinary, manifestOf } from '../../../../scripts/cpu-binaries.js';
import { temporaryFolder } from '../../../support/files.js';
import { describeWithTool, succeeds } from '../../../support/outside-tool.js';
import { BINARY_FOLDER, CLANG } from './support.js';

describeWithTool('Rebuilding', CLANG, () => {
  test('gives every binary byte for byte', async () => {
    const folder = temporaryFolder();
    for (const name of Object.keys(BINARIES)) await buildBinary(name, folder);
    expect(manifestOf(folder)).toEqual(manifestOf(BINARY_FOLDER));
  });
});

describeWithTool('Linux', { name: 'readelf', found: succeeds('readelf', '-v'), howToGet: 'install binutils' }, () => {
  test.each(Object.keys(BINARIES).filter((name) => name.endsWith('.so')))(
    '%s has no writable globals, and needs no other library',
    (name) => {
      const listing = execFileSync('readelf', ['-SdW', join(BINARY_FOLDER, name)], { encoding: 'utf8' });
      expect(listing).toContain('.text');
      expect(listing).not.toMatch(/\.(t?bss|t?data)\s|NEEDED/);
    },
  );
});
