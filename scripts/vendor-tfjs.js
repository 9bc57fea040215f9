// Writes dist/vendor/: tfjs and its types in two files, for projects that have not installed its 270 MB of packages.
import { copyFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { posix } from 'node:path';

const TFJS = '@tensorflow/tfjs';
const PARTS = ['core', 'layers', 'converter', 'data', 'backend-cpu', 'backend-webgl'].map((part) => `${TFJS}-${part}`);

/** Keeps these declarations apart from those of an installed tfjs. */
const PREFIX = 'mnist-train:';
const SPECIFIER = /(?<=\bfrom |\bimport |\bimport\(|\bmodule )(['"])((?:\.|@tensorflow\/)[^'"]*)\1/g;

/** Returns the main module of each package that went into it. */
export function vendorTfjs() {
  mkdirSync('dist/vendor', { recursive: true });
  copyFileSync(`node_modules/${TFJS}/dist/tf.es2017.min.js`, 'dist/vendor/tfjs.cjs');
  writeFileSync('dist/vendor/tfjs-types.d.ts', declarations());
  const index = readFileSync('dist/index.d.ts', 'utf8');
  writeFileSync('dist/index.d.ts', `/// <reference path="./vendor/tfjs-types.d.ts" />\n${index}`);
  const mainModules = [TFJS, ...PARTS].map((name) => `${name}/dist/index.js`);
  return [...mainModules, 'long/index.js', 'seedrandom/index.js'].map((path) => `node_modules/${path}`);
}

/** Each of tfjs's declaration files becomes an ambient module. */
function declarations() {
  const entry = resolveModule(TFJS);
  const modules = new Set([entry]);
  const blocks = [];
  for (const module of modules) {
    const body = readFileSync(`node_modules/${module}.d.ts`, 'utf8')
      .replace(/^\/\*\*\s+\* @license.*?\*\/|^\/\/\/[^\n]*/gms, '')
      .replace(/^(export )?declare /gm, '$1')
      .replace(SPECIFIER, (written, _, specifier) => {
        const target = resolveModule(specifier, module);
        if (target === undefined) return written;
        modules.add(target);
        return `'${PREFIX}${target}'`;
      });
    blocks.push(`declare module '${PREFIX}${module}' {\n${body.trim()}\n}`);
  }
  return [
    // They name browser types, such as WebGPU's, that a Node project need not have.
    '// @ts-nocheck',
    '// The declarations of TensorFlow.js, joined into one file. Copyright Google LLC, under the Apache License 2.0.',
    // TypeScript uses a pattern only for an import that it cannot resolve, so an installed tfjs takes precedence.
    `declare module '*${TFJS}' {\nexport * from '${PREFIX}${entry}';\n}`,
    ...blocks,
  ].join('\n');
}

/** A module is named by its path under node_modules, without the extension. */
function resolveModule(specifier, importer) {
  const path = specifier.startsWith('.') ? posix.join(importer, '..', specifier) : specifier;
  return [path, posix.join(path, 'index'), posix.join(path, 'dist/index')].find((module) =>
    existsSync(`node_modules/${module}.d.ts`),
  );
}
