// RUN: pumice-opt %s --pumice-convert-to-spirv --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=arith. --implicit-check-not=spirv.CL.

// CHECK-LABEL: spirv.module @plain PhysicalStorageBuffer64 Vulkan
// CHECK-SAME: v1.5, [Shader, PhysicalStorageBufferAddresses, VulkanMemoryModel], []>
// CHECK: spirv.GlobalVariable @arguments {{.*}}rtarray<i32{{.*}}PhysicalStorageBuffer> [8]){{.*}}PushConstant>
// CHECK: spirv.Load "PhysicalStorageBuffer" %{{.*}} ["Aligned", 4]
// CHECK: spirv.GL.Exp
// CHECK: spirv.ExecutionMode @main "LocalSize", 64, 1, 1
// CHECK-NOT: SignedZeroInfNanPreserve
kernel.func @plain <invocations = 64> {
^bb0(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>):
  %i = kernel.id invocation
  %word = kernel.load 4 from %x[%i + 0] : !kernel.buffer<f32> -> i32
  %value = kernel.unpack %word as f32 : i32 -> f32
  %power = math.exp %value : f32
  %result = kernel.pack %power as f32 : f32 -> i32
  kernel.store 4 of %result to %y[%i + 0] : i32 -> !kernel.buffer<f32>
}

// Whole words of f16 need no feature.
// CHECK-LABEL: spirv.module @pairs
// CHECK-SAME: VulkanMemoryModel], []>
kernel.func @pairs <invocations = 1> {
^bb0(%x: !kernel.buffer<f16>):
  %i = kernel.id invocation
  %word = kernel.load 4 from %x[%i + 0] : !kernel.buffer<f16> -> i32
  %low, %high = kernel.unpack %word as f16 : i32 -> f32, f32
}

// CHECK-LABEL: spirv.module @narrow
// CHECK-SAME: VulkanMemoryModel], []>
// CHECK: spirv.BitFieldUExtract
// CHECK: spirv.AtomicCompareExchange <QueueFamily>
kernel.func @narrow <invocations = 1> {
^bb0(%x: !kernel.buffer<f16>, %y: !kernel.buffer<i8>):
  %i = kernel.id invocation
  %word = kernel.load 2 from %x[%i + 0] : !kernel.buffer<f16> -> i32
  kernel.store 1 of %word to %y[%i + 0] : i32 -> !kernel.buffer<i8>
}

// CHECK-LABEL: spirv.module @shuffle
// CHECK-SAME: VulkanMemoryModel, GroupNonUniform, Float64, GroupNonUniformShuffle], []>
kernel.func @shuffle <invocations = 32, subgroup_size = 32> {
  %lane = kernel.id lane
  %value = arith.sitofp %lane : i32 to f64
  %other = kernel.shuffle_xor %lane, 1 : i32
}

!tile = !kernel.shared<64, vector<4xi32>>

// CHECK-LABEL: spirv.module @matrix
// CHECK-SAME: CooperativeMatrixKHR, Float16, RoundingModeRTE], [SPV_KHR_cooperative_matrix]>
// CHECK: spirv.KHR.CooperativeMatrixLoad {{.*}}NonPrivatePointer{{.*}}16x16xf16, Subgroup, MatrixA>
// CHECK: spirv.KHR.CooperativeMatrixMulAdd
// CHECK: spirv.KHR.CooperativeMatrixStore {{.*}}NonPrivatePointer
// CHECK: spirv.ExecutionMode @main "RoundingModeRTE", 16
!lhs = !kernel.matrix<16, 16, f16, lhs>
!rhs = !kernel.matrix<16, 16, f16, rhs>
!sum = !kernel.matrix<16, 16, f32, accumulator>
kernel.func @matrix <invocations = 32, subgroup_size = 32, shared_bytes = 1024> {
  %tile = kernel.alloc : !tile
  %i = arith.constant 0 : i32
  %zero = kernel.matrix_splat 0.0 : !sum
  %a = kernel.matrix_load %tile[%i] stride 2 : !tile -> !lhs
  %b = kernel.matrix_load %tile[%i] stride 2 : !tile -> !rhs
  %sum = kernel.multiply_add %a, %b, %zero : !lhs, !rhs -> !sum
  kernel.matrix_store %sum to %tile[%i] stride 4 : !sum -> !tile
}

// CHECK-LABEL: spirv.module @exact
// CHECK: spirv.FSub {{.*}} {no_contraction}
// CHECK: spirv.FMul %{{[0-9]+}}, %{{[0-9]+}} : f32
kernel.func @exact <invocations = 1> {
  %i = kernel.id invocation
  %x = arith.sitofp %i : i32 to f32
  %0 = arith.subf %x, %x {kernel.exact} : f32
  %1 = arith.mulf %0, %x : f32
}

// A barrier orders only non-private accesses.
// CHECK-LABEL: spirv.module @workgroup_memory
// CHECK: spirv.Store "Workgroup" {{.*}} ["NonPrivatePointer"]
// CHECK: spirv.ControlBarrier <Workgroup>, <Workgroup>, <AcquireRelease|WorkgroupMemory|MakeAvailable|MakeVisible>
// CHECK: spirv.Load "Workgroup" {{.*}} ["NonPrivatePointer"]
kernel.func @workgroup_memory <invocations = 64, shared_bytes = 1024> {
  %tile = kernel.alloc : !tile
  %i = kernel.id invocation
  %words = arith.constant dense<1> : vector<4xi32>
  kernel.write %words to %tile[%i] : vector<4xi32> -> !tile
  kernel.barrier workgroup
  %again = kernel.read %tile[%i] : !tile -> vector<4xi32>
}

// A loop that runs no times gives its initial value.
// CHECK-LABEL: spirv.module @zero_trips
// CHECK: %[[INITIAL:.*]] = spirv.Constant 7 : i32
// CHECK: spirv.Store "Function" %[[CARRIED:.*]], %[[INITIAL]]
// CHECK: spirv.mlir.loop
// CHECK: spirv.mlir.merge
// CHECK: %[[RESULT:.*]] = spirv.Load "Function" %[[CARRIED]]
// CHECK: spirv.Store "PhysicalStorageBuffer" %{{.*}}, %[[RESULT]]
kernel.func @zero_trips <invocations = 1> {
^bb0(%y: !kernel.buffer<i32>):
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %initial = arith.constant 7 : i32
  %count = kernel.id invocation
  %sum = scf.for %i = %zero to %count step %one iter_args(%partial = %initial) -> i32 : i32 {
    %next = arith.addi %partial, %i : i32
    scf.yield %next : i32
  }
  kernel.store 4 of %sum to %y[%zero + 0] : i32 -> !kernel.buffer<i32>
}

// -----

// CHECK-LABEL: spirv.module @float_controls
// CHECK-SAME: VulkanMemoryModel, SignedZeroInfNanPreserve], []>
// CHECK: spirv.ExecutionMode @main "SignedZeroInfNanPreserve", 32
module attributes {pumice.target = {features = ["float_controls"]}} {
  kernel.func @float_controls <invocations = 1> {
    %i = kernel.id invocation
  }
}

// -----

// CHECK-LABEL: spirv.module @every_width
// CHECK-SAME: [Shader, Int64, {{.*}}, StorageBuffer16BitAccess, StorageBuffer8BitAccess], []>
// CHECK: spirv.GlobalVariable @arguments {{.*}}(i64 [0], i64 [8]){{.*}}PushConstant>
// CHECK: spirv.ConvertUToPtr
module attributes {pumice.target = {features = ["storage8", "storage16", "int64"]}} {
  kernel.func @every_width <invocations = 1> {
  ^bb0(%x: !kernel.buffer<f16>, %y: !kernel.buffer<i8>):
    %i = kernel.id invocation
    %word = kernel.load 2 from %x[%i + 0] : !kernel.buffer<f16> -> i32
    kernel.store 1 of %word to %y[%i + 0] : i32 -> !kernel.buffer<i8>
  }
}

// -----

kernel.func @not_expanded <invocations = 1> {
^bb0(%y: !kernel.buffer<f32>):
  %i = kernel.id invocation
  %x = arith.sitofp %i : i32 to f32
  // expected-error @+1 {{failed to legalize operation 'math.erf'}}
  %0 = math.erf %x : f32
}
