// Sizes, and the element type T, are defined on the command line.
#pragma use_vulkan_memory_model
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_memory_scope_semantics : require

layout(local_size_x = INVOCATIONS) in;
layout(buffer_reference, buffer_reference_align = 16) buffer Elements { T at[]; };

// The place of this invocation in a grid that is spread over two axes.
uint flatIndex() {
  return gl_GlobalInvocationID.y * gl_NumWorkGroups.x * INVOCATIONS + gl_GlobalInvocationID.x;
}
