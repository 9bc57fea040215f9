import { refuse } from './errors.js';
import type { LabelledSamples } from './labelled-samples.js';
import { selectSamples } from './selection.js';

/** The parts of loading data that an earlier run format did otherwise. runs/migrate.ts has that format's. */
export interface DataRules {
  /** Called where files could be read in a way that is probably wrong. If it returns, they are read that way. */
  doubt(where: string, problem: string): void;
  /** Gets each split as it was read. By default, samples that are marked as unlabelled are left out. */
  labelled?(samples: LabelledSamples): LabelledSamples;
  select: typeof selectSamples;
}

export const DATA_RULES: DataRules = { doubt: refuse, select: selectSamples };
