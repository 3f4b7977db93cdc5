// DEFINE: %{compile} = pumice-compile %s --target nvidia-h100 --target portable -o %t.pumice
// RUN: %{compile} 2>&1 | count 0
// RUN: %{compile} --remarks 2>&1 | FileCheck %s --check-prefixes=FUSION,SCHEDULE
// RUN: %{compile} --remarks --schedule register_tile 2>&1 | FileCheck %s --check-prefix=ASKED

// They are MLIR's remarks, so pumice-opt can select and save them.
// RUN: pumice-opt %s --pumice-fuse --pumice-choose-schedules --remarks-filter=fusion \
// RUN:   -o /dev/null 2>&1 | FileCheck %s --check-prefix=OPT --implicit-check-not=chose
// OPT: Category:fusion {{.*}}the kernel ends after pumice.matmul of node 'first'

!m = tensor<256x256xf32>
!h = tensor<1024x1024xf16>

// Work at load time comes first. This is in @bodies.
// FUSION: after math.exp of node 'table', because its result is made once, when the module loads

// FUSION: node 'first': the kernel ends after pumice.matmul of node 'first', because pumice.softmax of node 'rows' needs a kernel of its own
// FUSION: node 'rows': the kernel ends after pumice.softmax of node 'rows', because arith.addf of node 'sum' also needs the result of a later kernel
// FUSION: node 'scale': the kernel ends after math.exp of node 'scale', because a product or a window reads each of its elements many times
// FUSION: nodes 'second', 'sum': the kernel ends after arith.addf of node 'sum', because its result is returned
func.func @anchors(%x: !m, %y: !m) -> !m {
  %0 = pumice.matmul %x, %y : (!m, !m) -> !m loc("first")
  %1 = pumice.softmax %0 {axis = 1} : !m loc("rows")
  %2 = math.exp %x : !m loc("scale")
  %3 = pumice.matmul %2, %y : (!m, !m) -> !m loc("second")
  %4 = arith.addf %1, %3 : !m loc("sum")
  return %4 : !m
}

// FUSION: after pumice.matmul of node 'halves', because arith.addf of node 'mirror' reads other elements than the epilogue has at hand
func.func @mirrored(%x: !h) -> !h {
  %0 = pumice.matmul %x, %x : (!h, !h) -> !h loc("halves")
  %1 = pumice.transpose %0 [1, 0] : (!h) -> !h
  %2 = arith.addf %0, %1 : !h loc("mirror")
  return %2 : !h
}

// FUSION: after math.exp of node 'shared', because its readers would compute it more than once
func.func @shared(%x: !m) -> (!m, !m) {
  %0 = math.exp %x : !m loc("shared")
  %1 = math.sqrt %0 : !m
  %2 = math.log %0 : !m
  return %1, %2 : !m, !m
}

// FUSION: after pumice.matmul of node 'trip', because its result leaves the body of a loop or a branch
func.func @bodies(%x: !m) -> !m {
  %i = pumice.iota {axis = 1} : () -> tensor<256x256xi32>
  %f = arith.sitofp %i : tensor<256x256xi32> to !m
  %table = math.exp %f : !m loc("table")
  %power = pumice.for %x, %table {count = #pumice.sizes<5>} : (!m, !m) -> !m {
  ^bb0(%product: !m, %factor: !m, %trip: tensor<i32>):
    %next = pumice.matmul %product, %factor : (!m, !m) -> !m loc("trip")
    pumice.yield %next : !m
  }
  return %power : !m
}

// SCHEDULE: node 'first': chose #pumice.gemv<{{.*}}>, because it has the least estimate, {{[0-9]+}} cycles; register_tile would take {{[0-9.]+}} times as long
// SCHEDULE-NEXT: node 'first': staged_matrix is not possible, because the target has no such cooperative matrix for the operands' type
// SCHEDULE: node 'rows': chose #pumice.row_reduce<{{.*}}>, because invocations must share rows of 256 elements
// SCHEDULE: node 'scale': chose #pumice.map<{{.*}}>, because no invocation needs the work of another
// SCHEDULE: node 'halves': chose #pumice.matrix<{{.*}}; register_tile would take
// Only the first program's are printed.
// SCHEDULE-NOT: the kernel ends
// ASKED: node 'first': chose #pumice.register_tile<{{.*}}>, because register_tile was asked for; gemv would take 0.
