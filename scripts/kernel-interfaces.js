// Reads the kernels' sources, and generates the TypeScript that the host needs: each kernel's named parameters, the
// structs and the constants. The kernels are thus the single source of truth, and the compiler checks the host.
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scalarKernels } from './scalar-kernels.js';

const BACKENDS = 'src/engine/backends';

const withoutComments = (text) => text.replace(/\/\*[\s\S]*?\*\/|\/\/.*/g, '');
const read = (...path) => withoutComments(readFileSync(join(BACKENDS, ...path), 'utf8'));
const listed = (text) => text.split(',').flatMap((item) => item.trim() || []);
const matches = (text, pattern) => [...text.matchAll(pattern)].map((match) => match.slice(1));
const literal = (entries) => `{ ${entries.map(([name, value]) => `${name}: ${value}`).join(', ')} }`;
const quoted = (names) => `[${names.map((name) => `'${name}'`).join(', ')}]`;

function sourcesOf(backend) {
  const files = readdirSync(join(BACKENDS, backend, 'kernels')).sort();
  return files.map((file) => read(backend, 'kernels', file)).join('\n');
}

/** An enum's members in lower case, as the host spells them. The host defines the activations itself. */
function enums(source) {
  return matches(source, /^enum (?!Activation)(\w+) \{([^}]*)\}/gm).map(([name, members]) => {
    let next = 0;
    const values = listed(members).map((member) => {
      const [key, value = next] = member.split(' = ');
      next = Number(value) + 1;
      return [key.toLowerCase(), value];
    });
    return `export const ${name} = ${literal(values)};`;
  });
}

const ELEMENT_BYTES = { Byte: 1, float: 4, int: 4, double: 8, Nonzero: 8, Step: 24, View: 52, Warp: 48 };

/**
 * Parses a parameter such as `OPTIONAL const int winners[samples * g->outSize]`. The length is also valid JavaScript.
 */
function cpuParameter(declaration) {
  const [, mark, type, name, length] = declaration.match(
    /^(OPTIONAL |SCRATCH )?(?:const )?(\w+) \*?(\w+)(?:\[(.*)\])?$/s,
  );
  const bytes = length && `${ELEMENT_BYTES[type]} * (${length})`;
  if (mark === 'SCRATCH ') return { abi: 'uintptr_t', pass: (_, index) => `lend(${index}, ${bytes})` };
  if (length) {
    const checked = (kernel) => `addressOf(${name}, ${bytes}, '${kernel}: ${name}')`;
    const pass = mark ? (kernel) => `${name} ? ${checked(kernel)} : 0` : checked;
    return { name, abi: 'uintptr_t', typed: `${name}${mark ? '?' : ''}: BufferView`, pass };
  }
  if (type === 'Geometry')
    return { name, abi: 'uintptr_t', typed: `${name}: Geometry`, pass: () => `${name}.buffer.address` };
  const pass = (kernel) => (type === 'int' ? `whole(${name}, '${kernel}: ${name}')` : name);
  return { name, abi: type, typed: `${name}: number`, pass };
}

function cpuKernels(source) {
  const asJavaScript = source.replaceAll('->', '.').replaceAll(' == ', ' === ');
  return matches(asJavaScript, /^KERNEL\((\w+)\)\(([^{]*)\) \{((?:\s*REQUIRES.*)*)/gm).map(([name, list, start]) => ({
    name,
    parameters: listed(list).map(cpuParameter),
    conditions: matches(start, /REQUIRES\((.*)\);/g).flat(),
  }));
}

function cpuBinding({ name, parameters, conditions }) {
  const given = parameters.filter((parameter) => parameter.name);
  const args = parameters.map(({ pass }, index) => pass(name, index - given.length));
  return [
    `    ${name}({ ${given.map((it) => it.name).join(', ')} }: { ${given.map((it) => it.typed).join('; ')} }): void {`,
    ...conditions.map((condition) => `      if (!(${condition})) refuseCall('${name}: ${condition}');`),
    `      raw.${name}(${args.join(', ')});`,
    '    },',
  ];
}

function cpuInterface() {
  const source = sourcesOf('cpu');
  const kernels = cpuKernels(source);
  const constants = matches(source, /^enum \{ (.*) \};/gm).flatMap(([list]) => listed(list));
  const bindings = kernels.flatMap(cpuBinding);
  const [[geometry]] = matches(source, /\{([^}]*)\} Geometry;/g);
  return [
    "import { addressOf, type BufferView, refuseCall, whole } from './buffer-view.js';",
    ...constants.filter((it) => bindings.join().includes(it.split(' ')[0])).map((it) => `export const ${it};`),
    ...enums(source),
    `export const GEOMETRY_FIELDS = ${quoted(matches(geometry, /(\w+)[,;]/g))} as const;`,
    'export type Geometry = Record<(typeof GEOMETRY_FIELDS)[number], number> & { buffer: BufferView };',
    'export const SIGNATURES = {',
    ...kernels.map(({ name, parameters }) => `  ${name}: ${quoted(parameters.map(({ abi }) => abi))},`),
    '};',
    'export type RawKernels = Record<keyof typeof SIGNATURES, (...values: number[]) => void>;',
    'export type Kernels = ReturnType<typeof bindKernels>;',
    'export function bindKernels(raw: RawKernels, lend: (index: number, bytes: number) => number) {',
    ...['  return {', ...bindings, '  };', '}'],
  ];
}

function cudaInterface() {
  const source = sourcesOf('cuda').replace(/\\$|##\w+|__restrict__|\bconst /gm, '');
  const bodies = new Map(matches(source, /^struct (\w+) \{\n(.*?)^\};/gms));
  const structs = new Map();
  /** `float gain, offset` gives two fields. Any struct that a field refers to is declared too, innermost first. */
  const fieldsOf = (declaration) => {
    const [, type, star, names] = declaration.trim().match(/^((?:unsigned char)|\w+)(\*?)\s+(.*)$/s);
    if (bodies.has(type)) declare(type);
    const layout = star ? "'pointer'" : ({ int: "'int'", unsigned: "'int'", float: "'float'" }[type] ?? type);
    return listed(names).map((name) => [name, layout]);
  };
  const declare = (name) => {
    const declarations = bodies.get(name).split('INLINE')[0].split(';').slice(0, -1);
    const layout = literal(declarations.flatMap(fieldsOf));
    structs.set(name, `export const ${name} = ${layout} as const;`);
  };
  const kernels = matches(source, /\bKERNEL\((\w+)[^)]*\)\s*(\w+)\(([^)]*)\)\s*\{/g).map(([threads, name, list]) => {
    const [_step, ...parameters] = listed(list).flatMap(fieldsOf);
    return `  ${name}: { threads: ${threads}, parameters: ${literal(parameters)} },`;
  });

  const constants = new Map(
    matches(source, /^constexpr int (.*);/gm).flatMap(([list]) => listed(list).map((item) => item.split(' = '))),
  );
  return [
    ...[...constants].map(([name, value]) => `export const ${name} = ${value};`),
    ...enums(source),
    ...structs.values(),
    ...['export const KERNELS = {', ...kernels, '} as const;'],
  ];
}

function writeGenerated(file, origin, lines) {
  const path = join(BACKENDS, file);
  const text = `// Generated ${origin}, at every build.\n${lines.join('\n')}\n`;
  if (!existsSync(path) || readFileSync(path, 'utf8') !== text) writeFileSync(path, text);
}

export function writeKernelInterfaces() {
  for (const [file, lines] of Object.entries(scalarKernels()))
    writeGenerated(file, 'by scripts/scalar-kernels.js', lines);
  for (const [backend, lines] of Object.entries({ cpu: cpuInterface(), cuda: cudaInterface() })) {
    writeGenerated(`${backend}/kernels.generated.ts`, 'from kernels/ by scripts/kernel-interfaces.js', lines);
  }
}
