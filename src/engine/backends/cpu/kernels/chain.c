// Runs the steps of graph/ops/chain.ts block by block, so that the values between steps stay in the L1 cache.
#include "functions.h"
#include "views.h"

enum { STRETCH = 512 };

typedef struct {
  int formula, x, y, g, output;
  float parameter;
} Step;

// Each formula gets a loop of its own.
static void runStep(const Step *step, const float *const *slots, int count, float *to) {
  const float *xs = slots[step->x], *ys = slots[step->y], *gs = slots[step->g];
  Floats p = step->parameter;
#define CASE(index, expression)                                        \
  case index:                                                          \
    ROLLED for (int i = 0; i < count; i += LANES) {                    \
      Floats x = load(xs + i), y = load(ys + i), g = load(gs + i);     \
      (void)x, (void)y, (void)g;                                       \
      storeFirst(to + i, expression, count - i);                       \
    }                                                                  \
    break;
  switch (step->formula) { FORMULAS(CASE) }
}

// A result has `size` floats for each sample. An input with fewer is broadcast through its view.
KERNEL(runChain)(int samples, int size, int stepCount, const Step steps[stepCount], const View views[CHAIN_INPUTS],
                 int size0, int size1, int size2, int size3, const float in0[samples * size0],
                 OPTIONAL const float in1[samples * size1], OPTIONAL const float in2[samples * size2],
                 OPTIONAL const float in3[samples * size3], OPTIONAL float out0[samples * size],
                 OPTIONAL float out1[samples * size], OPTIONAL float out2[samples * size],
                 OPTIONAL float out3[samples * size], SCRATCH float blocks[(CHAIN_INPUTS + CHAIN_STEPS) * STRETCH]) {
  REQUIRES(stepCount <= CHAIN_STEPS);
  const float *inputs[CHAIN_INPUTS] = {in0, in1, in2, in3}, *slots[CHAIN_INPUTS + CHAIN_STEPS];
  int sizes[CHAIN_INPUTS] = {size0, size1, size2, size3};
  float *outputs[] = {out0, out1, out2, out3};
  for (Index sample = 0; sample < samples; sample++) {
    for (int first = 0; first < size; first += STRETCH) {
      int count = least(STRETCH, size - first);
      for (int i = 0; i < CHAIN_INPUTS && inputs[i]; i++) {
        const float *input = inputs[i] + sample * sizes[i];
        if (sizes[i] < size) gatherRange(views + i, input, first, count, blocks + i * STRETCH);
        slots[i] = sizes[i] < size ? blocks + i * STRETCH : input + first;
      }
      for (int n = 0; n < stepCount; n++) {
        int slot = CHAIN_INPUTS + n, output = steps[n].output;
        float *to = output < 0 ? blocks + slot * STRETCH : outputs[output] + sample * size + first;
        runStep(steps + n, slots, count, to);
        slots[slot] = to;
      }
    }
  }
}
