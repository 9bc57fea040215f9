import { definePlugin } from 'mnist-train';

export default definePlugin({
  name: 'hello',
  onEpochEnd({ train, valid }, context) {
    if (valid) context.log('accuracy gap', train.accuracy - valid.accuracy, { goal: 'min' });
  },
});
