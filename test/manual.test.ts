import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, readJson, temporaryFolder } from './support/files.js';

const withoutCode = (page: string) => readFileSync(join(ROOT, page), 'utf8').replace(/^```[\s\S]*?^```/gm, '');

function anchorsOf(page: string) {
  const headings = [...withoutCode(page).matchAll(/^#+ (.*)/gm)];
  return headings.map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

test("the manual's links lead to files and headings that the package holds", () => {
  // Even a dry run compresses everything, which takes seconds for the data and the code.
  const folder = temporaryFolder();
  const small = readJson(ROOT, 'package.json').files.filter((path) => !/^(dist|prebuilt|data\/mnist)$/.test(path));
  for (const path of [...small, 'package.json', 'README.md', 'LICENSE'])
    cpSync(join(ROOT, path), join(folder, path), { recursive: true });
  const listing = execFileSync('npm', ['pack', '--dry-run', '--ignore-scripts', '--json'], {
    cwd: folder,
    shell: true,
  });
  const packed: string[] = JSON.parse(String(listing))[0].files.map(({ path }) => path);
  const pages = packed.filter((path) => path.endsWith('.md'));
  const links = pages.flatMap((page) =>
    [...withoutCode(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(([, path, anchor]) => ({
      page,
      target: path ? posix.join(posix.dirname(page), path) : page,
      anchor,
    })),
  );
  const broken = links.filter(
    ({ target, anchor }) => !packed.includes(target) || (anchor !== '' && !anchorsOf(target).includes(anchor)),
  );
  expect(pages).toEqual(expect.arrayContaining(['README.md', 'docs/training.md']));
  expect(packed).toContain('examples/plugins/hello.ts');
  expect(broken).toEqual([]);
});
