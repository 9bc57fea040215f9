// The rules of recipe/optimizers.ts, under its names. A rule's fields are its scalars; its state has one value of each
// of its vectors.
#pragma once
#include "update.cuh"

struct Moments {
  float firstMoment, secondMoment;
};

struct AdamW {
  float beta1, oneMinusBeta1, beta2, oneMinusBeta2, epsilon, decayFactor, stepSize, secondMomentCorrection;

  INLINE float apply(float weight, float gradient, Moments& state) const {
    state.firstMoment = beta1 * state.firstMoment + oneMinusBeta1 * gradient;
    state.secondMoment = beta2 * state.secondMoment + oneMinusBeta2 * (gradient * gradient);
    return weight * decayFactor - stepSize * state.firstMoment / (sqrtf(state.secondMoment * secondMomentCorrection) + epsilon);
  }
};
UPDATE_KERNEL(adamw, AdamW, Moments)

struct Velocity {
  float firstMoment;
};

struct Sgd {
  float momentum, decay, rate;

  INLINE float apply(float weight, float gradient, Velocity& state) const {
    state.firstMoment = momentum * state.firstMoment + (gradient + decay * weight);
    return weight - rate * state.firstMoment;
  }
};
UPDATE_KERNEL(sgd, Sgd, Velocity)
