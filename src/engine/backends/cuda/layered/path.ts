// The layer-by-layer path: each node is a few kernels over the rank's whole share. The shipped PTX runs any graph.

import { inputSection, Section } from '../../../core/profiler.js';
import type { Graph } from '../../../graph/graph.js';
import { readersOf } from '../../../graph/graph.js';
import type { Value } from '../../../graph/op.js';
import { lengthOf } from '../../../graph/op.js';
import { isDense } from '../../../graph/ops/conv.js';
import type { CompiledNode } from '../../../graph/program.js';
import { compile, Memo, type Program, programOf } from '../../../graph/program.js';
import { ELEMENT_THREADS, WARP } from '../kernels.generated.js';
import type { Launch } from '../launch.js';
import { inSection } from '../launch.js';
import type { BuildContext, Path } from '../pass.js';
import { NULL } from '../structs.js';
import { batchNormRewrites, isWide } from './batch-norm.js';
import type { KernelChoice } from './context.js';
import { elementwise } from './context.js';
import { MAX_DENSE_SPLITS } from './conv.js';
import { isDirect, roundedCopy } from './direct-conv.js';
import { PartsTable } from './parts-table.js';
import { CUDA_KERNELS } from './table.js';

/** The most memory that inference may use for activations, in floats. */
const INFERENCE_BUDGET = 2 ** 25;
/** Kernels index with 32-bit integers, and compute indices somewhat past a tensor's end. */
const MAX_ELEMENTS = 2 ** 30;

/** The most samples that one pass can take. */
export function largestShare(graph: Graph): number {
  const parts = graph.nodes.map((node) =>
    node.op === 'conv' && isDense(node) ? MAX_DENSE_SPLITS * lengthOf(node.outputs[0]) : 0,
  );
  return Math.floor(MAX_ELEMENTS / Math.max(...sizesOf(graph), ...parts));
}

export function layeredPath(graph: Graph, choice: KernelChoice): Path {
  const floatsEach = sizesOf(graph).reduce((sum, size) => sum + size);
  const build = (given: BuildContext, training: boolean) => {
    const { arena, capacity, feed } = given;
    const program = programOf(graph, batchNormRewrites(choice), training);
    const parts = new PartsTable(arena, graph);
    const weights = roundedWeights(program, choice, given);
    const rounded = roundedValues(program, choice);
    const context = {
      ...given,
      ...choice,
      training,
      parts,
      memo: new Memo(),
      roundedWeights: weights.address,
      rounded,
    };
    const compiled = compile(program, CUDA_KERNELS, context, (floats) => arena.floats(capacity * floats));
    const launchesOf = (nodes: CompiledNode<Launch[]>[]) =>
      nodes.flatMap(({ section, code }) => inSection(section, code));
    const preparing = elementwise('prepareImages', capacity * ELEMENT_THREADS, { feed, inputs: compiled.input });
    return {
      ...compiled,
      preparing: inSection(inputSection(feed.augmentPurpose !== 0), [preparing]),
      forward: [...inSection(Section.weightLayout, weights.launches), ...launchesOf(compiled.forward)],
      backward: launchesOf(compiled.backward),
      parts: parts.all,
    };
  };
  return {
    inferenceCapacity: Math.max(1, Math.min(4096, Math.floor(INFERENCE_BUDGET / floatsEach))),
    inference(context) {
      const { preparing, forward, logits } = build(context, false);
      return { launches: [...preparing, ...forward], logits };
    },
    training(context, batchStats) {
      const { parts, logitsGradient: gradient = NULL, ...pass } = build(context, true);
      const { preparing, forward, backward, logits } = pass;
      const args = { feed: context.feed, classes: lengthOf(graph.output), logits, gradient, batchStats };
      const scoring = inSection(Section.loss, [elementwise('scoreLogits', context.capacity * WARP, args)]);
      return {
        launches: [...preparing, ...forward, ...scoring, ...backward],
        parts,
        access: { ...pass, logitsGradient: gradient },
      };
    },
  };
}

/** The sizes of one sample's input and of each node's result. */
function sizesOf({ input, nodes }: Graph): number[] {
  return [input, ...nodes.map(({ outputs }) => outputs[0])].map(lengthOf);
}

/** Direct convolutions read bf16. The launches round their kernels at the start of every pass. */
function roundedWeights(
  { forward }: Program,
  choice: KernelChoice,
  context: BuildContext,
): { address: bigint; launches: Launch[] } {
  const ends = forward.flatMap((node) =>
    node.op === 'conv' && isDirect(node, choice) ? node.kernel.offset + node.kernel.size : [],
  );
  return ends.length > 0
    ? roundedCopy(context.weights, { fixed: Math.max(...ends) }, context)
    : { address: NULL, launches: [] };
}

/** Values that can be written as bf16 and that only direct convolutions read. They need no rounded copy. */
function roundedValues({ forward, backward }: Program, choice: KernelChoice): Set<number> {
  const nodes = [...forward, ...backward];
  const candidates = nodes.filter((node) => isWide(node, choice)).flatMap(({ outputs }) => outputs);
  const suits = (value: Value): boolean => {
    const readers = readersOf(value, nodes);
    return readers.length > 0 && readers.every((reader) => isDirect(reader, choice));
  };
  return new Set(candidates.filter(suits).map(({ id }) => id));
}
