// RUN: rm -rf %t && mkdir %t && %python %S/Inputs/write_weights.py %t
// RUN: pumice-compile %s --start-from plan --weights %t/sound.safetensors -o %t/out
// RUN: %inspect %t/out | FileCheck %s --match-full-lines

// One copy of each, though `desktop` has five programs.
// CHECK:      weight w 8 ends 0000803f00000040
// CHECK-NEXT: weight w 4 ends 803f0040
// CHECK-NEXT: weight ties 8 ends 0068026800fc0100
// CHECK-NEXT: weight double 2 ends 013c
// CHECK-NEXT: weight bytes 2 ends 01ff
// CHECK-NEXT: weight mask 3 ends 010001
// CHECK-NEXT: weight long 3000000 ends c063c263c463c663c863ca63cc63ce63
// CHECK-NEXT: weight empty 0 ends
// CHECK-NEXT: weight a "b"/é 4 ends 00004040
// CHECK-NEXT: weight constant.9 4 ends 0100feff
// CHECK-NEXT: weight constant.10 3 ends 000101
// CHECK-NEXT: weight constant.11 9 ends 010101010101010101
// CHECK-NEXT: weight constant.12 400004 ends 07000000070000000700000007000000
// CHECK-NEXT: program {{.*}}

spirv.module @k Logical GLSL450 requires #spirv.vce<v1.6, [Shader], []>
    attributes {kernel.launch = #kernel.launch<invocations = 64>} {}

func.func @main() {
  %unused = pumice.weight "absent" : tensor<2xf32>
  %0 = pumice.weight "w" : tensor<2xf32>
  %1 = pumice.weight "w" : tensor<2xf32>
  %2 = pumice.weight "w" : tensor<2xbf16>
  %3 = pumice.weight "ties" : tensor<4xf16>
  %4 = pumice.weight "double" : tensor<1xf16>
  %5 = pumice.weight "bytes" : tensor<2xi8>
  %6 = pumice.weight "mask" : tensor<3xi1>
  %7 = pumice.weight "long" : tensor<1500000xf16>
  %8 = pumice.weight "empty" : tensor<0x3xf32>
  %9 = pumice.weight "a \"b\"/\C3\A9" : tensor<f32>
  %10 = arith.constant dense<[1, -2]> : tensor<2xi16>
  %11 = arith.constant dense<[1, -2]> : tensor<2xi16>
  %12 = arith.constant dense<[false, true, true]> : tensor<3xi1>
  %13 = arith.constant dense<true> : tensor<9xi1>
  %14 = arith.constant dense<7> : tensor<100001xi32>
  %y = kernel.dispatch @k grid #pumice.sizes<1, 1, 1>
      (%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14)
      : (tensor<2xf32>, tensor<2xf32>, tensor<2xbf16>, tensor<4xf16>, tensor<1xf16>,
         tensor<2xi8>, tensor<3xi1>, tensor<1500000xf16>, tensor<0x3xf32>, tensor<f32>,
         tensor<2xi16>, tensor<2xi16>, tensor<3xi1>, tensor<9xi1>, tensor<100001xi32>)
      -> tensor<f32>
  return
}
