import { spawnSync } from 'node:child_process';
import { describe, test } from 'vitest';

/** A suite that needs a tool which npm does not install. Without it the suite skips, saying how to get it; in CI it fails. */
export function describeWithTool(
  title: string,
  tool: { name: string; found: boolean; howToGet: string },
  body: () => void,
) {
  if (tool.found) return describe(title, body);
  const reason = `${title} needs ${tool.name}: ${tool.howToGet}`;
  return test(reason, (context) => {
    if (process.env.CI) throw new Error(reason);
    console.warn(`Skipped. ${reason}`);
    context.skip(reason);
  });
}

export function succeeds(command: string | undefined, ...args: string[]) {
  return command !== undefined && spawnSync(command, args, { stdio: 'ignore' }).status === 0;
}
