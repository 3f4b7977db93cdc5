// RUN: pumice-opt %s --pumice-set-target=target=lavapipe | FileCheck %s
// CHECK: pumice.target = {
// CHECK-SAME: matrices = [{accumulator = "f16", k = 8 : i64, m = 8 : i64, n = 8 : i64, operand = "f16"}
// CHECK-SAME: name = "lavapipe"
// CHECK-SAME: subgroup_size = 8

// The bundled `portable` is the description with every default.
// RUN: rm -rf %t && mkdir %t && echo '{"version": 2}' > %t/empty.json
// RUN: pumice-opt %s --pumice-set-target=target=%t/empty.json -o %t/empty.mlir
// RUN: pumice-opt %s --pumice-set-target | diff - %t/empty.mlir

// RUN: echo '{"compute_units": 7}' > %t/mine.json
// RUN: pumice-opt %s --pumice-set-target=target=%t/mine.json | FileCheck %s --check-prefix=FILE
// FILE: compute_units = 7 {{.*}} name = "mine"

// RUN: echo '{"max_invocations": 3}' > %t/bad.json
// RUN: not pumice-opt %s --pumice-set-target=target=%t/bad.json 2>&1 | FileCheck %s --check-prefix=BAD
// BAD: error: target '{{.*}}bad.json': max_invocations: expected an integer from 128

// RUN: not pumice-opt %s --pumice-set-target=target=h100 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: error: target 'h100': expected a JSON file (No such file or directory) or one of desktop, {{.*}}nvidia-h100

// RUN: not pumice-opt %s --pumice-set-target=target=desktop 2>&1 | FileCheck %s --check-prefix=SEVERAL
// SEVERAL: error: 'desktop' is several targets; choose from desktop-matrix32, {{.*}}, portable

module {}
