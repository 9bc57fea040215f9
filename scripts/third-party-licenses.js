// Writes the licences of the packages whose code is in dist/.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const PACKAGE_FOLDER = /^(?:.*[\\/])?node_modules[\\/](?:@[^\\/]+[\\/])?[^\\/]+/;
const MIT_IN_README = /^Copyright [^\n]*\s+Permission is hereby granted.*?DEALINGS\s+IN\s+THE\s+SOFTWARE\./ms;
const COPYRIGHT_HEADER = /^\/\/ Copyright.*(\n\/\/.*)*|^\/\*\*\s+\* @license[\s\S]*?\*\//;

const read = (...path) => readFileSync(join(...path), 'utf8').trim();

/** `modules` are the paths of the bundled files. */
export function writeLicenses(modules) {
  const folderOf = (module) => PACKAGE_FOLDER.exec(module)?.[0];
  const folders = new Set(modules.map(folderOf).filter(Boolean));
  const sections = [...folders].map((folder) => {
    const { name, version, license } = JSON.parse(read(folder, 'package.json'));
    const texts = licenseTexts(
      folder,
      modules.filter((module) => folderOf(module) === folder),
    );
    if (texts.length === 0 && license !== 'Apache-2.0')
      throw new Error(`${name} has no licence text to ship. Move it to dependencies, so that it is not bundled.`);
    return [`## ${name} ${version} (${license})`, ...texts.map((text) => `~~~~\n${text}\n~~~~`)].join('\n\n');
  });
  const title =
    '# Third-party licences\n\nThis folder includes code from these packages. ../LICENSE has the text of Apache-2.0.';
  writeFileSync('dist/THIRD-PARTY-LICENSES.md', `${[title, ...new Set(sections.sort())].join('\n\n')}\n`);
}

/** A package without a licence file states its terms in its README, or at the top of its modules. */
function licenseTexts(folder, modules) {
  const textsOf = (pattern) =>
    readdirSync(folder, { withFileTypes: true })
      .filter((entry) => entry.isFile() && pattern.test(entry.name))
      .map((entry) => read(folder, entry.name));
  const files = textsOf(/^(licen[cs]e|notice|copying)/i);
  if (files.length > 0) return files;
  const quoted = [
    ...textsOf(/^readme/i).map((text) => MIT_IN_README.exec(text)),
    ...modules.map((module) => COPYRIGHT_HEADER.exec(read(module))),
  ];
  return [...new Set(quoted.filter(Boolean).map(([text]) => text))];
}
