#version 460
// A matrix product through 16x16 tiles of workgroup memory, one sum to an invocation.
#include "common.glsl"
#include "product.glsl"

shared float left[16][16], right[16][16];

void main() {
  uint i = gl_LocalInvocationIndex / 16, j = gl_LocalInvocationIndex % 16;
  uint row = gl_WorkGroupID.y * 16 + i, column = gl_WorkGroupID.x * 16 + j;
  float sum = 0;
  for (uint k = 0; k < K; k += 16) {
    left[i][j] = row < M && k + j < K ? float(x.at[row * K + k + j]) : 0;
    right[i][j] = column < N && k + i < K ? float(w.at[(k + i) * N + column]) : 0;
    barrier();
    [[unroll]] for (uint step = 0; step < 16; ++step)
      sum = fma(left[i][step], right[step][j], sum);
    barrier();
  }
  if (row < M && column < N)
    finish(row, column, sum);
}
