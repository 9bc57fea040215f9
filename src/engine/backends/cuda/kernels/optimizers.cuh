// The rules of recipe/optimizers.ts, under its names. A rule's fields are its scalars; its state has one value of each
// of its vectors.
#pragma once
#include "update.cuh"

struct Moments {
  float firstMoment, secondMoment;
};

struct AdamW {
  float beta1, rest1, beta2, rest2, epsilon, shrink, stepSize, secondGain;

  INLINE float apply(float weight, float gradient, Moments& state) const {
    state.firstMoment = beta1 * state.firstMoment + rest1 * gradient;
    state.secondMoment = beta2 * state.secondMoment + rest2 * (gradient * gradient);
    return weight * shrink - stepSize * state.firstMoment / (sqrtf(state.secondMoment * secondGain) + epsilon);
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
