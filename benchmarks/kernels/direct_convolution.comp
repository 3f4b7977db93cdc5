#version 460
// One element of the result to an invocation. Images are NHWC, and filters [kH, kW, Cin, Cout].
#include "common.glsl"

layout(push_constant) uniform Arguments { Elements y, x, w; };

const uint side = (SIZE - 1) / STRIDE + 1;

void main() {
  uint index = flatIndex(), channel = index % OUTPUTS, pixel = index / OUTPUTS;
  uint image = pixel / (side * side);
  if (image >= BATCH)
    return;
  float sum = 0;
  for (uint tap = 0; tap < WINDOW * WINDOW; ++tap) {
    // Above and left of the image these wrap around, and so fail the same test.
    uint row = pixel / side % side * STRIDE + tap / WINDOW - WINDOW / 2;
    uint column = pixel % side * STRIDE + tap % WINDOW - WINDOW / 2;
    if (row >= SIZE || column >= SIZE)
      continue;
    uint first = ((image * SIZE + row) * SIZE + column) * INPUTS;
    for (uint c = 0; c < INPUTS; ++c)
      sum = fma(float(x.at[first + c]), float(w.at[(tap * INPUTS + c) * OUTPUTS + channel]), sum);
  }
  y.at[index] = T(sum);
}
