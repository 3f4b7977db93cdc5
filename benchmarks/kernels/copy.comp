#version 460
// Copies 128 bits to an invocation: no kernel can move memory faster.
#include "common.glsl"

layout(buffer_reference, buffer_reference_align = 16) buffer Vectors { uvec4 at[]; };
layout(push_constant) uniform Arguments { Vectors y, x; };

void main() {
  uint i = flatIndex();
  if (i < COUNT / 4)
    y.at[i] = x.at[i];
}
