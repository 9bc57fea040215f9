// Writes the activations and the optimizers' rules as C and as CUDA, from their one definition each in TypeScript.
import { source } from './source.js';

const { ACTIVATIONS, activationCode, PLAIN_ACTIVATIONS } = await source('engine/graph/ops/activation.ts');
const { CHAIN, FORMULAS } = await source('engine/graph/ops/chain.ts');
const { MAX_AXES } = await source('engine/graph/strided-view.ts');
const { OPTIMIZERS, scalarNames } = await source('engine/recipe/optimizers.ts');

const constantOf = (name) => name.replace(/[A-Z]/g, '_$&').toUpperCase();

/** `declare` spells a list of constants in the kernels' language. */
function formulas(declare) {
  return [
    '#pragma once',
    declare(`MAX_AXES = ${MAX_AXES}, CHAIN_INPUTS = ${CHAIN.inputs}, CHAIN_STEPS = ${CHAIN.steps}`),
    '// Calls DEFINE(index, expression) for each step that a chain can have.',
    '#define FORMULAS(DEFINE) \\',
    FORMULAS.map((expression, index) => `  DEFINE(${index}, (${expression}))`).join(' \\\n'),
  ];
}

function activations() {
  const all = PLAIN_ACTIVATIONS.map((name) => [name, ACTIVATIONS[name]]);
  const codes = all.map(([name]) => `${constantOf(name)} = ${activationCode(name)}`);
  return [
    `enum Activation { IDENTITY = 0, ${codes.join(', ')} };`,
    '// Calls DEFINE(name, isMonotonic, value, gradient) for each.',
    '#define ACTIVATIONS(DEFINE) \\',
    all
      .map(([name, it]) => `  DEFINE(${constantOf(name)}, ${it.isMonotonic ? 1 : 0}, (${it.value}), (${it.gradient}))`)
      .join(' \\\n'),
  ];
}

/** Each array's name is the plural of its element's name. */
function cpuOptimizer([name, { vectors, rule }]) {
  const written = ['weight', ...vectors];
  const parameters = [
    ...['int count', 'const float gradients[count]', ...written.map((it) => `float ${it}s[count]`)],
    ...scalarNames(name).map((it) => `float ${it}`),
  ];
  return [
    `KERNEL(${name})(${parameters.join(', ')}) {`,
    '  for (int i = 0; i < count; i += LANES) {',
    ...['gradient', ...written].map((it) => `    Floats ${it} = load(${it}s + i);`),
    ...rule.map((statement) => `    ${statement}`),
    ...written.map((it) => `    storeFirst(${it}s + i, ${it}, count - i);`),
    ...['  }', '}'],
  ];
}

function cudaOptimizer([name, { vectors, rule }]) {
  return [
    `struct Rule_${name} {`,
    `  float ${scalarNames(name).join(', ')};`,
    `  static constexpr int VECTORS = ${vectors.length};`,
    '  INLINE float apply(float weight, float gradient, float (&state)[VECTORS]) const {',
    ...vectors.map((it, index) => `    float& ${it} = state[${index}];`),
    ...rule.map((statement) => `    ${statement}`),
    ...['    return weight;', '  }', '};', `UPDATE_KERNEL(${name})`],
  ];
}

/** The lines of each file, by its path from src/engine/backends. */
export function scalarKernels() {
  const optimizers = Object.entries(OPTIMIZERS);
  return {
    'cpu/kernels/formulas.generated.h': formulas((list) => `enum { ${list} };`),
    'cuda/kernels/formulas.generated.cuh': [...formulas((list) => `constexpr int ${list};`), ...activations()],
    'cpu/kernels/optimizers.generated.c': ['#include "functions.h"', ...optimizers.flatMap(cpuOptimizer)],
    'cuda/kernels/optimizers.generated.cuh': [
      '#pragma once',
      '#include "update.cuh"',
      ...optimizers.flatMap(cudaOptimizer),
    ],
  };
}
