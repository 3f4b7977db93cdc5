#version 460
// A product with 4-bit weights. An invocation keeps 4x4 sums, and reads eight codes at a time.
#include "common.glsl"

layout(buffer_reference, buffer_reference_align = 16) buffer Words { uint at[]; };
layout(push_constant) uniform Arguments { Elements y, x; Words codes; Elements scales; };

const uint rows = M < 4 ? M : 4;

void main() {
  uint row = gl_GlobalInvocationID.y * 4, column = gl_GlobalInvocationID.x * 4;
  if (column >= N)
    return;
  mat4 sums = mat4(0);
  for (uint k = 0; k < K; k += 8) {
    uvec4 words;
    vec4 scale;
    [[unroll]] for (uint j = 0; j < 4; ++j) {
      uint n = min(column + j, N - 1);
      words[j] = codes.at[(n * K + k) / 8];
      scale[j] = float(scales.at[k / GROUP * N + n]);
    }
    [[unroll]] for (uint step = 0; step < 8; ++step) {
      vec4 weights = (vec4(words >> 4 * step & 15u) - 8) * scale;
      [[unroll]] for (uint i = 0; i < rows; ++i)
        sums[i] += float(x.at[min(row + i, M - 1) * K + k + step]) * weights;
    }
  }
  [[unroll]] for (uint i = 0; i < rows; ++i)
    [[unroll]] for (uint j = 0; j < 4; ++j)
      if (row + i < M && column + j < N)
        y.at[(row + i) * N + column + j] = T(sums[i][j]);
}
