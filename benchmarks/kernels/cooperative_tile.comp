#version 460
// A matrix product with one cooperative tile to a workgroup, loaded straight from memory.
#include "common.glsl"
#include "matrices.glsl"
#include "product.glsl"

shared float tile[TILE * TILE];

void main() {
  uint row = gl_WorkGroupID.y * TILE, column = gl_WorkGroupID.x * TILE;
  Sums sums = Sums(0);
  for (uint k = 0; k < K; k += TILE) {
    Left left;
    Right right;
    coopMatLoad(left, x.at, row * K + k, K, ROW_MAJOR);
    coopMatLoad(right, w.at, k * N + column, N, ROW_MAJOR);
    sums = coopMatMulAdd(left, right, sums);
  }
  // Only in memory is it known which column a sum belongs to.
  coopMatStore(sums, tile, 0, TILE, ROW_MAJOR);
  barrier();
  for (uint i = gl_LocalInvocationIndex; i < TILE * TILE; i += INVOCATIONS)
    finish(row + i / TILE, column + i % TILE, tile[i]);
}
