import type { WorkerHooks } from 'mnist-train';

export default ({ gamma }: { gamma: number }): WorkerHooks => ({
  loss({ logits, targets, gradient }) {
    const largest = Math.max(...logits);
    const logSum = largest + Math.log(logits.reduce((sum, logit) => sum + Math.exp(logit - largest), 0));
    let loss = 0;
    let total = 0;
    for (const [c, target] of targets.entries()) {
      const logP = logits[c] - logSum;
      const miss = Math.max(1 - Math.exp(logP), 1e-12);
      loss -= target * miss ** gamma * logP;
      // The gradient with respect to log p.
      gradient[c] = target * (gamma * miss ** (gamma - 1) * (1 - miss) * logP - miss ** gamma);
      total += gradient[c];
    }
    for (const [c, logit] of logits.entries()) gradient[c] -= total * Math.exp(logit - logSum);
    return loss;
  },
});
