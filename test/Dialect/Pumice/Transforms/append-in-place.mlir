// RUN: pumice-opt %s --pumice-append-in-place --pumice-verify-model | FileCheck %s

!cache = tensor<64x8xf32>
!new = tensor<?x8xf32, #pumice.sizes<s0>>
!past = tensor<?x8xf32, #pumice.sizes<s1 - s0>>
!present = tensor<?x8xf32, #pumice.sizes<s1>>
!positions = tensor<?x1xi32, #pumice.sizes<s1>>

module attributes {pumice.dims = [#pumice.dim<"new", 1, 4>, #pumice.dim<"total", 1, 64>]} {
  // CHECK-LABEL: @append
  // CHECK-NOT:     pumice.concat
  // CHECK:         %[[AT:.*]] = arith.addi
  // CHECK:         %[[NEXT:.*]] = pumice.scatter %arg2, %[[AT]], %arg0
  // CHECK:         %[[PRESENT:.*]] = pumice.slice %[[NEXT]]
  // CHECK:         pumice.reduce sum %[[PRESENT]]
  func.func @append(%new: !new, %mask: tensor<?xi1, #pumice.sizes<s1>>,
                    %cache: !cache {pumice.state = "cache"})
      -> (tensor<8xf32>, !cache {pumice.state = "cache"}) {
    %past = pumice.slice %cache starts [0, 0] steps [1, 1] : (!cache) -> !past
    %present = pumice.concat %past, %new {axis = 0} : (!past, !new) -> !present
    %sum = pumice.reduce sum %present [0] : (!present) -> tensor<8xf32>
    %at = pumice.iota {axis = 0} : () -> !positions
    %next = pumice.scatter %cache, %at, %present {axis = 0} : (!cache, !positions, !present) -> !cache
    return %sum, %next : tensor<8xf32>, !cache
  }

  // A window that slides moves every element.
  // CHECK-LABEL: @slide
  // CHECK:         %[[PRESENT:.*]] = pumice.concat
  // CHECK:         pumice.scatter %{{.*}}, %{{.*}}, %[[PRESENT]]
  func.func @slide(%new: tensor<1x8xf32>, %cache: !cache {pumice.state = "cache"})
      -> (!cache {pumice.state = "cache"}) {
    %past = pumice.slice %cache starts [1, 0] steps [1, 1] : (!cache) -> tensor<63x8xf32>
    %present = pumice.concat %past, %new {axis = 0} : (tensor<63x8xf32>, tensor<1x8xf32>) -> !cache
    %at = pumice.iota {axis = 0} : () -> tensor<64x1xi32>
    %next = pumice.scatter %cache, %at, %present {axis = 0} : (!cache, tensor<64x1xi32>, !cache) -> !cache
    return %next : !cache
  }
}
