// tfjs says that shapes do not meet, but not at which layer.
import type { LiveLayer, Tfjs } from './layers-model.js';

const culprits = new WeakMap<object, string>();
const observed = new WeakSet<object>();

/** From now on, notes the innermost layer that each error passes through. It changes nothing that tfjs does. */
export function observeFailures(tf: Tfjs): void {
  const { prototype } = tf.layers.Layer;
  if (observed.has(prototype)) return;
  observed.add(prototype);
  const { apply } = prototype;
  prototype.apply = function (this: LiveLayer, ...args) {
    try {
      return apply.apply(this, args);
    } catch (error) {
      if (error instanceof Error && !culprits.has(error)) culprits.set(error, this.name);
      throw error;
    }
  };
}

/** The name of the layer that threw `error` when it was given its inputs. */
export function layerThatThrew(error: unknown): string | undefined {
  return error instanceof Error ? culprits.get(error) : undefined;
}
