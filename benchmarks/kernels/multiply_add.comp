#version 460
// Cooperative multiply-adds on operands that stay in registers: no product can go faster.
// Each of eight subgroups has 2x4 tiles, so that no multiply-add waits for the one before.
#extension GL_KHR_shader_subgroup_basic : require
#include "common.glsl"
#include "matrices.glsl"

layout(buffer_reference, buffer_reference_align = 16) buffer Floats { float at[]; };
layout(push_constant) uniform Arguments { Floats y; Elements x, w; };

#define EACH(i, count) [[unroll]] for (uint i = 0; i < count; ++i)

void main() {
  uint row = gl_WorkGroupID.y * 2 * TILE;
  uint column = (gl_WorkGroupID.x * 8 + gl_SubgroupID) * 4 * TILE;
  Left left[K / TILE][2];
  Right right[K / TILE][4];
  Sums sums[2][4];
  EACH(k, K / TILE) {
    EACH(i, 2) coopMatLoad(left[k][i], x.at, (row + i * TILE) * K + k * TILE, K, ROW_MAJOR);
    EACH(j, 4) coopMatLoad(right[k][j], w.at, k * TILE * N + column + j * TILE, N, ROW_MAJOR);
  }
  EACH(i, 2) EACH(j, 4) sums[i][j] = Sums(0);
  for (uint repeat = 0; repeat < REPEATS; ++repeat)
    EACH(k, K / TILE) EACH(i, 2) EACH(j, 4)
      sums[i][j] = coopMatMulAdd(left[k][i], right[k][j], sums[i][j]);
  EACH(i, 2) EACH(j, 4)
    coopMatStore(sums[i][j], y.at, (row + i * TILE) * N + column + j * TILE, N, ROW_MAJOR);
}
