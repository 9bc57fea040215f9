// Schemas of the files in a run folder, checked on reading. A later release may add fields without a new format.
import * as z from 'zod/mini';
import { MnistTrainError } from '../core/errors.js';
import { TEXTURE_FEATURES } from '../images/texture.js';

const count = z.int().check(z.gte(0));
const positive = z.int().check(z.gte(1));
const goal = z.enum(['min', 'max']);
const split = z.enum(['train', 'valid', 'test', 'system']);
const scores = z.object({ loss: z.number(), accuracy: z.number() });
const moments = { mean: z.number(), std: z.number().check(z.gt(0)) };
const normalization = z.object({ ...moments, byChannel: z.optional(z.array(z.object(moments)).check(z.length(3))) });
const classes = z.array(z.string()).check(z.minLength(1));
const temperature = z.optional(z.number().check(z.gt(0)));
const leastLead = z.optional(z.number());
const perFeature = <Item extends z.ZodMiniType>(item: Item) => z.array(item).check(z.length(TEXTURE_FEATURES));
const anyObject = z.record(z.string(), z.unknown());

export const modelDescription = z.looseObject({
  name: z.string(),
  topology: z.looseObject({ class_name: z.string(), config: anyObject }),
  height: positive,
  width: positive,
  channels: z.literal([1, 3]),
  classes,
  normalization,
  layerModule: z.optional(z.string()),
  intensity: z.optional(
    z.object({
      ...{ darkest: count, lightest: count, faintest: count },
      background: z.optional(z.array(count).check(z.minLength(1))),
      polarity: z.optional(z.enum(['dark', 'light'])),
      hasBlankClass: z.optional(z.boolean()),
      pixelRanges: z.optional(z.record(z.string(), z.tuple([z.number(), z.number()]))),
    }),
  ),
  temperature,
  leastLead,
  texture: z.optional(
    z.object({ mean: perFeature(z.number()), factor: perFeature(z.array(z.number())), limit: z.number() }),
  ),
  framing: z.optional(
    z.object({
      subject: z.enum(['strokes', 'object']),
      box: positive,
      centre: z.enum(['mass', 'box']),
      hasParts: z.optional(z.boolean()),
    }),
  ),
});

const quantization = z.optional(
  z.union([
    z.object({ dtype: z.literal('float16') }),
    z.object({ dtype: z.literal('uint8'), scale: z.number(), min: z.number() }),
  ]),
);

export const modelManifest = z.object({
  modelTopology: z.unknown(),
  weightsManifest: z.tuple([
    z.object({ weights: z.array(z.object({ name: z.string(), shape: z.array(count), quantization })) }),
  ]),
  userDefinedMetadata: z.object({ mnistTrain: anyObject, weightsSha256: z.string() }),
});

export const checkpointState = z.object({
  runId: z.string(),
  model: modelDescription,
  recipe: z.optional(anyObject),
  metricEpochs: z.optional(positive),
  cursor: z.object({
    step: count,
    epoch: positive,
    phase: z.enum(['train', 'valid', 'closing']),
    stats: z.object({ samples: count, lossSum: z.number(), correct: count }),
    train: z.optional(scores),
    valid: z.optional(scores),
  }),
  epochsBegun: count,
  temperature,
  leastLead,
  valid: z.optional(scores),
  metrics: z.array(
    z.object({
      name: z.string(),
      split,
      group: z.optional(z.string()),
      goal: z.optional(goal),
      // JSON stores a sum that overflowed as null.
      epochs: z.array(z.object({ epoch: positive, sum: z.catch(z.number(), Infinity), weight: z.number() })),
    }),
  ),
  learningRate: z.optional(z.number()),
  provisional: z.optional(z.boolean()),
  plugins: z.record(z.string(), z.json()),
  pluginArrays: z.array(z.array(z.string())),
  pluginNumbers: z.array(z.object({ path: z.array(z.string()), value: z.string() })),
  trainSeconds: z.number(),
  trainedSamples: count,
});

const choice = z.object({
  source: z.enum(['train', 'valid', 'test', 'validData']),
  rows: z.optional(z.string()),
  limited: z.optional(z.string()),
});

const datasetSpec = z.object({
  hash: z.string(),
  channels: z.literal([1, 3]),
  classes,
  answers: anyObject,
  selection: z.object({
    splits: z.object({ train: choice, valid: z.optional(choice), test: z.optional(choice) }),
    validatesOnTest: z.optional(z.boolean()),
  }),
});

export const runRecord = z.looseObject({
  format: z.number(),
  id: z.string(),
  startedAt: z.string(),
  name: z.string(),
  dir: z.string(),
  options: anyObject,
  flags: z.optional(anyObject),
  backend: z.string(),
  workers: positive,
  model: z.looseObject({ name: z.string() }),
  data: z.looseObject({
    hash: z.string(),
    channels: z.literal([1, 3]),
    notes: z.optional(z.array(z.string())),
    normalization,
    samples: z.object({ train: count, valid: count, test: count }),
  }),
  spec: z.optional(datasetSpec),
  classes,
  stepsPerEpoch: positive,
  plannedSteps: positive,
  resumes: z.array(anyObject),
  outcome: z.looseObject({
    status: z.enum(['running', 'completed', 'stopped', 'interrupted', 'failed']),
    modelSaved: z.optional(z.boolean()),
    warnings: z.optional(z.array(z.string())),
  }),
});

export function parse<Value>(schema: z.ZodMiniType<Value>, input: unknown): Value {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  const field = result.error.issues[0].path.join('.');
  throw new Error(field ? `its field ${field} is missing or wrong` : 'it holds no JSON object');
}

/** A file in a newer format is never skipped as damaged, because the release that wrote it can still use it. */
export class NewerFormat extends MnistTrainError {
  constructor(path: string, found: number, known: number) {
    const message = `${path} has format ${found}, and this release reads formats up to ${known}.`;
    super('INVALID_RUN', `${message} Update mnist-train to use this run.`);
  }
}
