import { defineOp } from '../op.js';

/** Adds two inputs with the same dims. */
export const add = defineOp()({
  name: 'add',
  inferShape: ([first]) => [first],
  gradient: (_, outputGradient) => [outputGradient, outputGradient],
  toOnnx({ inputs, outputs: [output] }, onnx) {
    const layout = onnx.layoutOf(inputs[0]);
    onnx.write(
      output,
      onnx.node(
        'Add',
        inputs.map((input) => onnx.read(input, layout)),
      ),
      layout,
    );
  },
});
