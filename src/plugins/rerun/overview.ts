// The dashboard's headline: the latest score while a run trains, and then how the run ended.
import type { RunInfo, RunOutcome, Scores, Split } from '../../index.js';
import { count, lossText, percent } from '../support.js';
import type { StoreEncoder, Times } from './encoder/chunk.js';
import { markdownCells, markdownLines, plainMarkdown } from './markdown.js';

export const OVERVIEW = '/overview';

export type ShownScore = { accuracy: string; loss: string };

export class Overview {
  constructor(
    private readonly encoder: StoreEncoder,
    private readonly run: RunInfo,
    public score?: ShownScore,
  ) {}

  logStart(): void {
    this.#log({ step: [0], epoch: [1], elapsed: [0] }, 'Training');
  }

  /** `subject` says which weights were scored. */
  logScores({ split, loss, accuracy }: Scores & { split: Split }, subject: string, times: Times): void {
    const label = { train: 'training', valid: 'validation', test: 'test' }[split];
    const splitNote = split === 'valid' && this.run.data.validatesOnTest ? ', on the test split' : '';
    this.score = {
      accuracy: `${percent(accuracy)} ${label} accuracy`,
      loss: `Loss ${lossText(loss)} ${subject}${splitNote}`,
    };
    this.#log(times, this.score.accuracy, this.score.loss);
  }

  /** A plugin's error or reason to stop may quote a secret, so neither is recorded. */
  logEnd({ status, error, steps }: RunOutcome, times: Times): void {
    const { score } = this;
    const when = `after step ${count(steps)} of ${count(this.run.plannedSteps)}`;
    if (status === 'completed' || status === 'stopped') {
      if (!score) this.#log(times, 'Ended without a score', `It stopped ${when}.`);
      else if (status === 'stopped') this.#log(times, score.accuracy, `${score.loss}. Stopped early, ${when}.`);
      return;
    }
    const [headline, advice] =
      status === 'interrupted'
        ? ['Interrupted', this.run.dir === undefined ? '' : ' Use resume to continue it.']
        : error?.code === 'DIVERGED'
          ? ['Diverged', ' Try a lower learning rate.']
          : ['Failed', this.run.dir === undefined ? '' : ' The error is in run.json.'];
    const last = score ? [`Last score: ${score.accuracy}. ${score.loss}`] : [];
    this.#log(times, headline, markdownLines([`It ended ${when}.${advice}`, ...last]));
  }

  #log(times: Times, headline: string, ...paragraphs: string[]): void {
    const { name, model, data, backend, devices } = this.run;
    const what = `${model.name} (${count(model.parameters)} weights) on ${data.name} (${count(data.samples.train)} images)`;
    const where = `${backend}: ${devices.map(({ name }) => name).join(', ')}`;
    const described = markdownLines([`**${plainMarkdown(name)}**`, plainMarkdown(what), plainMarkdown(where)]);
    this.encoder.log(OVERVIEW, times, ...markdownCells(`# ${headline}`, ...paragraphs, described));
  }
}
