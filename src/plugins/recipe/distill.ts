import {
  type Context,
  checkSettings,
  type Given,
  loadModel,
  MnistTrainError,
  messageOf,
  type Plugin,
  type Prediction,
  predict,
  setting,
  type TrainResult,
} from '../../index.js';
import { pluginDefinition } from '../definition.js';
import { percent } from '../support.js';

type Teacher = string | TrainResult['model'];

const SETTINGS = {
  teacher: setting.path({
    help: "Train towards the probabilities that this run's model gives for the training samples",
    of: 'a run folder',
    required: true,
    flag: 'distill',
  }),
  temperature: setting.real({
    help: "Soften the teacher's probabilities, by dividing its logits by this",
    above: 0,
    default: 2,
    flag: 'distillTemperature',
  }),
  weight: setting.real({
    help: "The teacher's share of each target. The label gets the rest",
    above: 0,
    max: 1,
    default: 0.5,
    flag: 'distillWeight',
  }),
};

/** Probabilities are rounded to multiples of 1 / GRID, so that the last bits of a power do not reach the weights. */
const GRID = 2 ** 20;

/** Knowledge distillation (Hinton and others, 2015), from a teacher that classifies each training sample once. */
export function distill(options: Omit<Given<typeof SETTINGS>, 'teacher'> & { teacher: Teacher }): Plugin {
  const teacher = options?.teacher;
  const given = typeof teacher === 'object' ? { ...options, teacher: 'a model in memory' } : options;
  const { temperature, weight } = checkSettings('distill', SETTINGS, given as Given<typeof SETTINGS>);
  /** The temperature and weight of the targets that a checkpoint holds. */
  let saved: string | undefined;
  const current = String([temperature, weight]);
  return {
    name: 'distill',
    async onRunStart({ resumedAt }, context) {
      if (resumedAt && saved === current) return;
      const { labels } = context.samples('train');
      const classes = context.run.classes.length;
      const targets = await teach(teacher, temperature, context);
      let agreements = 0;
      for (let row = 0, at = 0; row < labels.length; row++, at += classes) {
        const own = targets.subarray(at, at + classes);
        agreements += Number(own.every((value) => value <= own[labels[row]]));
        for (let c = 0; c < classes; c++) own[c] = weight * own[c] + (c === labels[row] ? 1 - weight : 0);
      }
      context.log('teacher_accuracy', agreements / labels.length, { goal: 'max' });
      if (agreements < labels.length * Math.min(0.5, 2 / classes))
        context.warn(
          `The teacher classifies only ${percent(agreements / labels.length)} of the training samples correctly, so it will hinder training. Check --distill.`,
        );
      context.setTargets(targets);
    },
    saveState: () => current,
    loadState(state) {
      saved = state as string;
    },
  };
}

export const distillDefinition = pluginDefinition({
  settings: SETTINGS,
  enabledBy: ['teacher'],
  async create(options, { isResuming }) {
    // A resumed run has the targets, and needs no teacher.
    if (!isResuming)
      await classesOf(options.teacher).catch((cause) => {
        throw new MnistTrainError('INVALID_OPTION', `Cannot use --distill ${options.teacher}. ${messageOf(cause)}`, {
          cause,
        });
      });
    return distill(options);
  },
});

async function classesOf(teacher: Teacher): Promise<string[]> {
  const model = await loadModel(teacher);
  await model.close();
  return model.classes;
}

/** The teacher's softened probabilities, as [samples, the run's classes]. */
async function teach(teacher: Teacher, temperature: number, { run, samples }: Context): Promise<Float32Array> {
  const known = await classesOf(teacher);
  const unknown = run.classes.find((name) => !known.includes(name));
  if (unknown !== undefined)
    throw new Error(`the teacher has no class "${unknown}". Use a teacher that was trained on this data's classes.`);
  const columns = run.classes.map((name) => known.indexOf(name));
  const { labels: _labels, ...images } = samples('train');
  // On the run's own backend, the targets are as reproducible as the run.
  const answers: Prediction[] = await predict(teacher, images, { crop: false, backend: run.backend }).catch((error) => {
    if (error.code !== 'BACKEND_UNAVAILABLE') throw error;
    return predict(teacher, images, { crop: false });
  });
  const targets = new Float32Array(answers.length * columns.length);
  for (const [row, answer] of answers.entries()) {
    if (answer.error !== undefined) throw new Error(`the teacher cannot classify row ${row}: ${answer.error}`);
    const largest = Math.max(...columns.map((column) => answer.probabilities[column]));
    const softened = columns.map(
      (column) => (largest > 0 ? answer.probabilities[column] / largest : 1) ** (1 / temperature),
    );
    const sum = softened.reduce((total, value) => total + value);
    targets.set(
      softened.map((value) => Math.round((GRID * value) / sum) / GRID),
      row * columns.length,
    );
  }
  return targets;
}
