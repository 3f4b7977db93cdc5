#version 460
// Horner's rule, one point to an invocation.
#include "common.glsl"

layout(push_constant) uniform Arguments { Elements y, x, coefficients; };

void main() {
  uint i = flatIndex();
  if (i >= COUNT)
    return;
  T point = x.at[i], value = coefficients.at[0];
  [[unroll]] for (uint power = 1; power <= DEGREE; ++power)
    value = fma(value, point, coefficients.at[power]);
  y.at[i] = value;
}
