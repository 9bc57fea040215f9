// The library's calls besides `train`. Each loads its modules when it is first used, so training starts without them.
import type { TrainResult } from './result.js';
import type { ResumeOptions } from './runs/resume.js';

/** Continues the run in `dir` from its last sound checkpoint. For a run that has completed, it returns that result. */
export async function resume(dir: string, options: ResumeOptions = {}): Promise<TrainResult> {
  return (await import('./runs/resume.js')).resumeRun(dir, options);
}
