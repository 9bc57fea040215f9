# Compiles the C++ file $1 to the library $2, in the folder that holds copies of the emulator and the kernels.
# Test files run side by side, so a library appears whole or not at all.
set -e
g++ -std=c++17 -O3 -march=native -fno-strict-aliasing -fno-math-errno -fvisibility=hidden -fcf-protection=none \
  -shared -fPIC -I "$(dirname "$0")" -include device.h "$1" -o "$2.$$"
mv "$2.$$" "$2"
rm "$1"
