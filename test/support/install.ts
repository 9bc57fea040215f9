// Installs the last commit outside the checkout, which takes the npm registry.
import { execFile } from 'node:child_process';
import { mkdtempSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { ROOT } from './files.js';

const TOOLS = ['pnpm@12.31.0', '@yarnpkg/cli-dist@4.19.0'];

/** Without what `npm run` adds, such as the checkout's programs and its npm settings. */
const CLEAN_ENV = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(npm_(?!config_(registry|cache)$)|NODE_PATH$)/.test(name)),
);

/** Resolves with the standard output. `env` adds to the environment. */
export async function run(cwd: string, [program, ...args]: string[], env = {}) {
  try {
    return (await promisify(execFile)(program, args, { cwd, env: { ...CLEAN_ENV, ...env } })).stdout;
  } catch (error) {
    error.message += error.stdout;
    throw error;
  }
}

/** Everything goes into `scratch`, including pnpm's store and Yarn's cache. */
export async function prepareInstalls(scratch: string) {
  const newFolder = () => realpathSync(mkdtempSync(join(scratch, 'folder-')));
  const clone = async () => {
    const folder = newFolder();
    await run(folder, ['git', 'clone', '-q', ROOT, '.']);
    return folder;
  };

  const [repository, built, tools] = [await clone(), await clone(), newFolder()];
  // An install from git runs the build on a fresh node_modules, so this one borrows the checkout's.
  symlinkSync(join(ROOT, 'node_modules'), join(built, 'node_modules'), 'junction');
  const [packed] = await Promise.all([
    run(built, ['npm', 'pack', '--silent']),
    run(tools, ['npm', 'install', '--prefix=.', '--ignore-scripts', ...TOOLS]),
  ]);
  const tarball = join(built, packed.trim().split('\n').at(-1));
  const gitUrl = `git+${pathToFileURL(repository)}`;
  // Yarn refuses a URL without a host. Git ignores the host of a file URL.
  const yarnUrl = gitUrl.replace('://', '://127.0.0.1');

  const pnpm = [process.execPath, join(tools, 'node_modules/pnpm/bin/pnpm.mjs')];
  const yarn = [process.execPath, join(tools, 'node_modules/@yarnpkg/cli-dist/bin/yarn.js')];
  // The settings are those that the manual gives, and where to keep packages.
  const managers = {
    npm: { add: ['npm', 'install', '--prefer-offline'], exec: ['npx', '--no-install'], files: {} },
    pnpm: {
      add: [...pnpm, 'add'],
      exec: [...pnpm, 'exec'],
      files: {
        'pnpm-workspace.yaml': JSON.stringify({
          allowBuilds: { koffi: false, [`mnist-train@${gitUrl}`]: true },
          storeDir: join(scratch, 'pnpm'),
        }),
      },
    },
    Yarn: {
      add: [...yarn, 'add'],
      exec: [...yarn, 'run'],
      files: {
        '.yarnrc.yml': JSON.stringify({
          approvedGitRepositories: [yarnUrl.replace('git+', '')],
          globalFolder: join(scratch, 'yarn'),
          enableTelemetry: false,
        }),
        'yarn.lock': '',
      },
    },
  };

  async function install(manager: keyof typeof managers, source: 'a tarball' | 'a git URL') {
    const { add, exec, files } = managers[manager];
    const folder = newFolder();
    const write = (name: string, text: string | Uint8Array) => writeFileSync(join(folder, name), text);
    write('package.json', JSON.stringify({ type: 'module', private: true }));
    for (const [name, text] of Object.entries(files)) write(name, text);
    const url = manager === 'Yarn' ? yarnUrl : gitUrl;
    await run(folder, [...add, `mnist-train@${source === 'a tarball' ? `file:${tarball}` : url}`]);
    const command = (args: string[], env = {}) => run(folder, [...exec, 'mnist-train', ...args], env);
    return { folder, write, command };
  }

  return { repository, tarball, install };
}
