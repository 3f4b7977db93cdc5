// RUN: pumice-opt %s --split-input-file --verify-diagnostics --pumice-verify-model | pumice-opt --split-input-file | FileCheck %s

!x = tensor<?x?xf32, #pumice.sizes<s0, s1>>
!rest = tensor<?x?xf32, #pumice.sizes<s0 - s0 floordiv 4 * 4, s1>>
!first = tensor<?x?xf32, #pumice.sizes<min(s0, 10), s1 - max(s1 - 3, 0)>>
!flat = tensor<?xf32, #pumice.sizes<min(3, s1) * min(10, s0)>>

// CHECK-LABEL: @accepted
// CHECK: pumice.slice {{.*}} #pumice.sizes<s0 mod 4, s1>
// CHECK: pumice.slice {{.*}} #pumice.sizes<min(s0, 10), -max(s1 - 3, 0) + s1>
module attributes {pumice.dims = [#pumice.dim<"a", 0, 4096>, #pumice.dim<"s", 0, 512>]} {
  func.func @accepted(%x: !x, %relative: tensor<?xf32, #pumice.sizes<2 * s1 * s1 - s1>>) {
    %rest = pumice.slice %x starts [0, 0] steps [1, 1] : (!x) -> !rest
    %first = pumice.slice %x starts [0, 0] steps [1, 1] : (!x) -> !first
    %flat = pumice.reshape %first : (!first) -> !flat
    return
  }
}

// -----

module attributes {pumice.dims = [#pumice.dim<"a", 0, 4096>]} {
  // expected-error @+1 {{size [min(s0, 10) - 1] ranges from -1 to 9}}
  func.func @negative(%x: tensor<?xf32, #pumice.sizes<min(s0, 10) - 1>>) { return }
}

// -----

// expected-error @+1 {{expected one of the dimensions s0 to s63}}
!unknown = tensor<?xf32, #pumice.sizes<s64>>

// -----

// expected-error @+1 {{expected ','}}
!lonely = tensor<?xf32, #pumice.sizes<min(s0)>>
