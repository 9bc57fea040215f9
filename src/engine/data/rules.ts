import type { Answers } from './dataset.js';
import { refuse } from './errors.js';
import type { LabelledSamples } from './labelled-samples.js';
import { selectSamples } from './selection.js';

/** The data loading rules that differ between run formats. runs/migrate.ts has those of the earlier format. */
export interface DataRules {
  /** Called for an interpretation of the files that is probably wrong. If it returns, that interpretation is used. */
  doubt(where: string, problem: string): void;
  /** Processes each split after it is read. The default removes samples that are marked as unlabelled. */
  labelled?(samples: LabelledSamples): LabelledSamples;
  /** Fixed answers to questions that the readers would otherwise infer. */
  answers?: Answers;
  /** Whether each split's pictures get a scale of their own, instead of the training split's. */
  scalesSplitsApart?: boolean;
  select: typeof selectSamples;
}

export const DATA_RULES: DataRules = { doubt: refuse, select: selectSamples };
