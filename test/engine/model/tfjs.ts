// Plain tfjs, without the binding.
import tf from '@tensorflow/tfjs';

// Silences its advice to install the binding.
tf.enableProdMode();

export { tf };
