import { addonPath } from '#src/engine/backends/tensorflow/installation.js';
import { describeWithTool } from '../../../support/outside-tool.js';

function isBuilt() {
  try {
    return Boolean(addonPath());
  } catch {
    return false;
  }
}

export function describeWithBinding(title: string, body: () => void) {
  const howToGet = 'run npx mnist-train setup-tensorflow, or source .ci/tools.sh';
  return describeWithTool(title, { name: "TensorFlow's binding", found: isBuilt(), howToGet }, body);
}
