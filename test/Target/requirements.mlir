// RUN: pumice-compile %s --start-from plan --target lavapipe -o %t
// RUN: %inspect %t | FileCheck %s --match-full-lines

// Only what the kernel uses, of all that the target has.
// CHECK:      requires features ['storage16', 'float64', 'cooperative_matrix']
// CHECK-NEXT: requires matrices [{'m': 8, 'n': 8, 'k': 8, 'operand': 'F16', 'accumulator': 'F32'}]
// CHECK-NEXT: requires subgroup_size 8
// CHECK-NEXT: requires invocations 64
// CHECK-NEXT: requires shared_memory_bytes 512
// CHECK-NEXT: requires push_constant_bytes 24
// CHECK-NEXT: requires workgroups [3, 2, 1]

// DEFINE: %{refuse} = not pumice-compile - --start-from plan -o %t 2>&1

// `portable` takes on the features of element types, but never matrices.
// RUN: %{refuse} --target portable < %s | FileCheck %s --check-prefix=PORTABLE
// PORTABLE: error: node 'fc': needs the feature cooperative_matrix, which the target lacks
// PORTABLE-NEXT: note: while compiling for the target 'portable'

// RUN: echo '{"name": "plain"}' > %t.json
// RUN: %{refuse} --target %t.json < %s | FileCheck %s --check-prefix=PLAIN
// PLAIN: error: node 'fc': needs the feature storage16, which the target lacks

// RUN: sed 's/invocations = 64/invocations = 257/' %s \
// RUN:   | %{refuse} --target lavapipe | FileCheck %s --check-prefix=INVOCATIONS
// INVOCATIONS: error: node 'fc': exceeds the target's max_invocations: needs 257, but the limit is 256

// RUN: sed 's/shared_bytes = 512/shared_bytes = 32772/' %s \
// RUN:   | %{refuse} --target lavapipe | FileCheck %s --check-prefix=SHARED
// SHARED: error: node 'fc': exceeds the target's shared_memory_bytes: needs 32772, but the limit is 32768

// RUN: sed 's/\(%x\|!t\), \1/&, &, &, &/g; s/\(%x\|!t\), \1/&, &, &, &/g' %s \
// RUN:   | %{refuse} --target lavapipe | FileCheck %s --check-prefix=PUSH
// PUSH: error: node 'fc': exceeds the target's push_constant_bytes: needs 264, but the limit is 256

// RUN: sed 's/<3, 2, 1>/<3, 65536, 1>/' %s \
// RUN:   | %{refuse} --target lavapipe | FileCheck %s --check-prefix=WORKGROUPS
// WORKGROUPS: error: node 'fc': exceeds the target's max_workgroups along Y: needs 65536, but the limit is 65535

// RUN: sed 's/tensor<4xf32>/tensor<536870913xf32>/' %s \
// RUN:   | %{refuse} --target lavapipe | FileCheck %s --check-prefix=BUFFER
// BUFFER: error: node 'fc': exceeds the target's max_allocation_bytes: needs 2147483652, but the limit is 2147483648

// RUN: sed 's/subgroup_size = 8/subgroup_size = 32/' %s \
// RUN:   | %{refuse} --target lavapipe | FileCheck %s --check-prefix=SUBGROUPS
// SUBGROUPS: error: node 'fc': needs subgroups of 32, but the target's subgroup_size is 8

// RUN: sed 's/8x8x/16x16x/' %s \
// RUN:   | %{refuse} --target lavapipe | FileCheck %s --check-prefix=SHAPE
// SHAPE: error: node 'fc': multiplies 16x16x16 matrices of f16 into f32, which the target lacks

// RUN: sed 's/Float64/BFloat16TypeKHR/' %s \
// RUN:   | %{refuse} --target lavapipe | FileCheck %s --check-prefix=FEATURE
// FEATURE: error: node 'fc': needs the feature bfloat16, which the target lacks

// RUN: sed 's/Float64/Geometry/' %s \
// RUN:   | %{refuse} --target lavapipe | FileCheck %s --check-prefix=CAPABILITY
// CAPABILITY: error: node 'fc': needs the SPIR-V capability Geometry, which no target offers

// RUN: sed 's/kernel.launch =/other =/' %s \
// RUN:   | %{refuse} --target lavapipe | FileCheck %s --check-prefix=LAUNCH
// LAUNCH: error: node 'fc': 'kernel.dispatch' op needs @k to be a spirv.module with `requires` and `kernel.launch`

!lhs = !spirv.coopmatrix<8x8xf16, Subgroup, MatrixA>
!rhs = !spirv.coopmatrix<8x8xf16, Subgroup, MatrixB>
!sum = !spirv.coopmatrix<8x8xf32, Subgroup, MatrixAcc>
!t = tensor<4xf32>

spirv.module @k Logical Vulkan requires #spirv.vce<v1.6,
    [Shader, Int64, StorageBuffer16BitAccess, Float64, CooperativeMatrixKHR], []> attributes {
    kernel.launch = #kernel.launch<invocations = 64, subgroup_size = 8, shared_bytes = 512>} {
  spirv.func @main(%a: !lhs, %b: !rhs, %c: !sum) "None" {
    %0 = spirv.KHR.CooperativeMatrixMulAdd %a, %b, %c : !lhs, !rhs -> !sum
    spirv.Return
  }
}

func.func @main(%x: !t) -> !t {
  %y = kernel.dispatch @k grid #pumice.sizes<3, 2, 1>(%x, %x) : (!t, !t) -> !t loc("fc")
  return %y : !t
}
