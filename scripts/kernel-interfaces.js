// Reads the kernels' sources, and writes what the host needs of them as TypeScript: each kernel's parameters by name,
// the structs, and the constants. So the kernels are the only place that says these, and the compiler checks the host.
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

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

/** An enum's members in lower case, as the host spells them. */
function enums(source) {
  return matches(source, /^enum (\w+) \{([^}]*)\}/gm).map(([name, members]) => {
    let next = 0;
    const values = listed(members).map((member) => {
      const [key, value = next] = member.split(' = ');
      next = Number(value) + 1;
      return [key.toLowerCase(), value];
    });
    return `export const ${name} = ${literal(values)};`;
  });
}

function cpuInterface() {
  const source = sourcesOf('cpu');
  const functionsIn = (text) =>
    matches(text, /^export function (\w+)\(([^)]*)\)/gm).map(([name, parameters]) => ({
      name,
      parameters: listed(parameters).map((parameter) => parameter.split(':')[0]),
    }));
  const index = read('cpu/kernels/index.ts');
  const rules = functionsIn(read('cpu/kernels/optimizers.ts'));
  const exported = matches(index, /^export \{([^}]*)\}/gm).flatMap(([names]) => listed(names));
  const kernels = [
    ...functionsIn(source).filter(({ name }) => exported.includes(name)),
    ...rules,
    ...functionsIn(index),
  ];
  const binding = ({ name, parameters }) => {
    const args = parameters.length > 0 ? `args: Record<${parameters.map((it) => `'${it}'`).join(' | ')}, number>` : '';
    return `    ${name}: (${args}) => raw.${name}(${parameters.map((it) => `args.${it}`).join(', ')}),`;
  };
  const ownParameters = ({ parameters }) => parameters.filter((it) => !['weights', 'gradient', 'count'].includes(it));
  const [[geometry]] = matches(source, /class Geometry \{([^}]*)\}/g);
  return [
    ...matches(source, /^(?:export )?const ([A-Z_]+)(?:: \w+)? = (\d+);/gm).map(
      ([a, b]) => `export const ${a} = ${b};`,
    ),
    ...enums(source),
    `export const GEOMETRY_FIELDS = ${quoted(matches(geometry, /(\w+): i32/g))} as const;`,
    `export const RULES: Record<string, string[] | undefined> = ${literal(rules.map((it) => [it.name, quoted(ownParameters(it))]))};`,
    'export type Kernels = ReturnType<typeof bindKernels>;',
    'export function bindKernels(exports: WebAssembly.Exports) {',
    '  const raw = exports as Record<string, (...values: number[]) => number>;',
    ...['  return {', ...kernels.map(binding), '  };', '}'],
  ];
}

function cudaInterface() {
  const source = sourcesOf('cuda').replace(/\\$|##\w+|__restrict__|\bconst /gm, '');
  const bodies = new Map(matches(source, /^struct (\w+) \{\n(.*?)^\};/gms));
  const structs = new Map();
  /** `float gain, offset` gives two. The structs that they name are declared on the way, innermost first. */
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
  const rules = matches(source, /^UPDATE_KERNEL\((\w+), (\w+), (\w+)\)/gm).map(([name, rule, state]) => {
    [rule, state].forEach(declare);
    return [name, `{ scalars: ${rule}, state: ${state} }`];
  });

  const constants = new Map(
    matches(source, /^constexpr int (.*);/gm).flatMap(([list]) => listed(list).map((item) => item.split(' = '))),
  );
  return [
    ...[...constants].map(([name, value]) => `export const ${name} = ${value};`),
    ...enums(source),
    ...structs.values(),
    `export const RULES: Record<string, Record<'scalars' | 'state', Record<string, 'float'>>> = ${literal(rules)};`,
    ...['export const KERNELS = {', ...kernels, '} as const;'],
  ];
}

export function writeKernelInterfaces() {
  for (const [backend, lines] of Object.entries({ cpu: cpuInterface(), cuda: cudaInterface() })) {
    const path = join(BACKENDS, backend, 'kernels.generated.ts');
    const text = `// Generated from kernels/ by scripts/kernel-interfaces.js, at every build.\n${lines.join('\n')}\n`;
    if (!existsSync(path) || readFileSync(path, 'utf8') !== text) writeFileSync(path, text);
  }
}
