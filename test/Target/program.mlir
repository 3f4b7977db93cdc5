// RUN: pumice-compile %s --start-from plan --target portable -o %t
// RUN: %inspect %t | FileCheck %s --match-full-lines

// CHECK:      metadata author=someone
// CHECK-NEXT: dimension rows 0..64:8
// CHECK-NEXT: entry first
// CHECK-NEXT: input the image U8 [s0, 4]
// CHECK-NEXT: output output0 F32 [s0, 4]
// CHECK-NEXT: output mask Bool [s0 3 FloorDivide 1 Add]
// CHECK-NEXT: entry second
// CHECK-NEXT: output output0 F32 [4]

// The entry points' identical inits are one constant.
// CHECK:      program portable constants [16, 16]
// CHECK:      requires push_constant_bytes 32
// CHECK-NEXT: requires workgroups [4, 4, 1]
// CHECK-NEXT: kernel copy/2 subgroups 0 #pumice.map<invocations = 64, vector = 4>
// CHECK-NEXT: kernel scale/4 subgroups 0
// CHECK-NEXT: check order ['01000200'] -> ['0303'] arena [] peak 0
// CHECK-NEXT: kernel0(Input0+0:4, write Output0+0:2) {{.*}}
// CHECK-NEXT: init arena [] peak 0
// CHECK-NEXT: kernel0(Weight0+0:16, write Constant0+0:16) {{.*}}
// CHECK-NEXT: init arena [] peak 0
// CHECK-NEXT: kernel0(Weight1+0:16, write Constant1+0:16) {{.*}}
// CHECK-NEXT: run arena [1024] peak 1024
// CHECK-NEXT: kernel1(Input0+0:256, Constant0+0:16, write Arena0+0:1024, Parameters0+0:8) grid [s0 16 CeilDivide, s0 5 Modulo, 1] flops 256 nodes ['cast', 'mul']
// CHECK-NEXT: barrier kernel0(Arena0+0:1024, write Output0+0:1024) {{.*}}
// CHECK-NEXT: barrier kernel0(Output0+0:1024, write Output1+0:22) {{.*}}
// CHECK-NEXT: run arena [] peak 0
// CHECK-NEXT: kernel1(Constant0+0:16, Constant1+0:16, write Output0+0:16, write Parameters0+0:8) {{.*}}
// The check is part of the input, so no program without it can follow.
// CHECK-NOT:  program {{.*}}

#one = #pumice.sizes<1, 1, 1>
#vce = #spirv.vce<v1.6, [Shader], []>
!bytes = tensor<?x4xi8, #pumice.sizes<s0>>
!floats = tensor<?x4xf32, #pumice.sizes<s0>>
!mask = tensor<?xi1, #pumice.sizes<s0 floordiv 3 + 1>>
!row = tensor<4xf32>

module attributes {pumice.dims = [#pumice.dim<"rows", 0, 64, 8>],
                   pumice.metadata = {author = "someone"}} {
  spirv.module @unused Logical GLSL450 {}
  spirv.module @copy Logical GLSL450 requires #vce
      attributes {kernel.launch = #kernel.launch<invocations = 64>} {}
  spirv.module @scale Logical GLSL450 requires #vce
      attributes {kernel.launch = #kernel.launch<invocations = 32>} {}

  func.func @first(%x: !bytes {pumice.name = "the image", pumice.unsigned})
      -> (!floats, !mask {pumice.name = "mask"}) {
    %w = pumice.init -> !row {
      %0 = arith.constant dense<1.0> : !row
      %1 = kernel.dispatch @copy grid #one(%0)
          {schedule = #pumice.map<invocations = 64, vector = 4>} : (!row) -> !row
      pumice.yield %1 : !row
    }
    %0 = kernel.dispatch @scale grid #pumice.sizes<s0 ceildiv 16, s0 mod 5, 1>(%x, %w)
        {parameters, flops = 256} : (!bytes, !row) -> !floats loc(fused["cast", "mul"])
    %1 = kernel.dispatch @copy grid #one(%0) : (!floats) -> !floats
    %2 = kernel.dispatch @copy grid #one(%1) : (!floats) -> !mask
    return %1, %2 : !floats, !mask
  }

  func.func @second() -> !row {
    %same = pumice.init -> !row {
      %0 = arith.constant dense<1.0> : !row
      %1 = kernel.dispatch @copy grid #one(%0)
          {schedule = #pumice.map<invocations = 64, vector = 4>} : (!row) -> !row
      pumice.yield %1 : !row
    }
    %other = pumice.init -> !row {
      %0 = arith.constant dense<2.0> : !row
      %1 = kernel.dispatch @copy grid #one(%0)
          {schedule = #pumice.map<invocations = 64, vector = 4>} : (!row) -> !row
      pumice.yield %1 : !row
    }
    %0 = kernel.dispatch @scale grid #one(%same, %other) {parameters, sets_status} : (!row, !row) -> !row
    return %0 : !row
  }

  func.func private @order(%x: tensor<2xi16>) -> tensor<2xi8> attributes {pumice.check = {
      inputs = [dense<[1, 2]> : tensor<2xi16>], outputs = [dense<3> : tensor<2xi8>]}} {
    %0 = kernel.dispatch @copy grid #one(%x) : (tensor<2xi16>) -> tensor<2xi8>
    return %0 : tensor<2xi8>
  }
}
