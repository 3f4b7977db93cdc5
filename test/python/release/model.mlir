module attributes {pumice.version = 1, pumice.weights = "model.safetensors", pumice.dims = [#pumice.dim<"rows", 1, 16, 1>]} {
  func.func @"main"(%arg0: tensor<?x32xf32, #pumice.sizes<s0>> {pumice.name = "x"}, %arg1: tensor<8xf32> {pumice.state = "total"}) -> (tensor<?x8xf32, #pumice.sizes<s0>> {pumice.name = "y"}, tensor<?x8xf32, #pumice.sizes<-((s0) floordiv 2) + s0>> {pumice.name = "tail"}, tensor<8xf32> {pumice.state = "total"}) {
    %0 = pumice.weight "first.codes" : tensor<16x16xi8> loc("first")
    %1 = pumice.weight "first.scales" : tensor<2x16xf16> loc("first")
    %2 = pumice.quantized_linear %arg0, %0, %1 {group_size = 16, bits = 4} : (tensor<?x32xf32, #pumice.sizes<s0>>, tensor<16x16xi8>, tensor<2x16xf16>) -> tensor<?x16xf32, #pumice.sizes<s0>> loc("first")
    %3 = pumice.activation relu %2 : tensor<?x16xf32, #pumice.sizes<s0>> loc("first")
    %4 = arith.truncf %3 : tensor<?x16xf32, #pumice.sizes<s0>> to tensor<?x16xf16, #pumice.sizes<s0>> loc("second")
    %5 = pumice.weight "second" : tensor<8x16xf16> loc("second")
    %6 = pumice.matmul %4, %5 {transpose_rhs} : (tensor<?x16xf16, #pumice.sizes<s0>>, tensor<8x16xf16>) -> tensor<?x8xf16, #pumice.sizes<s0>> loc("second")
    %7 = arith.extf %6 : tensor<?x8xf16, #pumice.sizes<s0>> to tensor<?x8xf32, #pumice.sizes<s0>> loc("second")
    %8 = pumice.iota {axis = 0} : () -> tensor<?x1xi32, #pumice.sizes<-((s0) floordiv 2) + s0>>
    %9 = pumice.size {value = #pumice.sizes<((s0) floordiv 2)>} : () -> tensor<i32>
    %10 = pumice.reshape %9 : (tensor<i32>) -> tensor<1xi32>
    %11 = pumice.reshape %10 : (tensor<1xi32>) -> tensor<i32>
    %12 = pumice.broadcast %11 : (tensor<i32>) -> tensor<?x1xi32, #pumice.sizes<-((s0) floordiv 2) + s0>>
    %13 = arith.addi %8, %12 : tensor<?x1xi32, #pumice.sizes<-((s0) floordiv 2) + s0>>
    %14 = pumice.gather %7, %13 {axis = 0} : (tensor<?x8xf32, #pumice.sizes<s0>>, tensor<?x1xi32, #pumice.sizes<-((s0) floordiv 2) + s0>>) -> tensor<?x8xf32, #pumice.sizes<-((s0) floordiv 2) + s0>>
    %15 = pumice.reduce sum %7 [0] : (tensor<?x8xf32, #pumice.sizes<s0>>) -> tensor<8xf32>
    %16 = arith.addf %arg1, %15 : tensor<8xf32>
    return %7, %14, %16 : tensor<?x8xf32, #pumice.sizes<s0>>, tensor<?x8xf32, #pumice.sizes<-((s0) floordiv 2) + s0>>, tensor<8xf32>
  }
  func.func @"total"(%arg0: tensor<8xf32> {pumice.state = "total"}) -> (tensor<8xf32> {pumice.name = "total"}) {
    %0 = arith.constant dense<0.0> : tensor<f32>
    %1 = pumice.broadcast %0 : (tensor<f32>) -> tensor<8xf32>
    %2 = arith.addf %arg0, %1 : tensor<8xf32>
    return %2 : tensor<8xf32>
  }
}
