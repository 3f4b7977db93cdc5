// A kernel's key is a hash, so the files take it from the compiler.
// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: pumice-compile %s --target portable --candidates 1 -o candidates.json
// DEFINE: %{write} = %python %S/Inputs/write_tuning.py candidates.json tuning.json
// DEFINE: %{apply} = pumice-opt %s --pumice-set-target=target=portable --pumice-fuse \
// DEFINE:   --pumice-apply-tuning=file=tuning.json 2>&1

// RUN: %{write} portable '#pumice.map<invocations = 7, vector = 2>'
// RUN: %{apply} | FileCheck %s --implicit-check-not=warning

// Another target's file changes nothing; for portable, silently.
// RUN: %{write} lavapipe '#pumice.map<invocations = 7, vector = 2>'
// RUN: %{apply} | FileCheck %s --check-prefix=OTHER --implicit-check-not=warning \
// RUN:   --implicit-check-not='invocations = 7'
// OTHER: func @tuned
// RUN: pumice-compile %s --target nvidia-h100 --tuning tuning.json --stop-after schedule 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ELSEWHERE
// ELSEWHERE: warning: the tuning file tuning.json is for the target lavapipe, not nvidia-h100

// RUN: echo '{"version": 1, "target": "portable", "kernels": {}}' > tuning.json
// RUN: %{apply} | FileCheck %s --check-prefix=NONE
// NONE: warning: the tuning file tuning.json has none of this model's kernels

// RUN: %{write} portable '42 : i32'
// RUN: not %{apply} | FileCheck %s --check-prefix=INVALID
// RUN: %{write} portable '#pumice.map<invocations = 7'
// RUN: not %{apply} | FileCheck %s --check-prefix=INVALID
// INVALID: error: cannot use the tuning file tuning.json: kernel {{[0-9a-f]+}} has no valid schedule

// A tuned schedule is checked like any other.
// RUN: %{write} portable '#pumice.map<invocations = 4096, vector = 2>'
// RUN: not %{apply} --pumice-choose-schedules | FileCheck %s --check-prefix=ILLEGAL
// ILLEGAL: error: cannot apply #pumice.map<invocations = 4096, vector = 2> on the target portable

// RUN: echo '{"version": 2}' > tuning.json
// RUN: not %{apply} | FileCheck %s --check-prefix=VERSION
// VERSION: error: cannot use the tuning file tuning.json: expected version 1, the newest that this release reads

// RUN: echo '{"version": 1, "target": "portable", "kernels": {"k": {}}}' > tuning.json
// RUN: not %{apply} | FileCheck %s --check-prefix=FIELD
// FIELD: error: cannot use the tuning file tuning.json: missing value at the file.kernels.k.schedule

// RUN: echo '{"version": 1,' > tuning.json
// RUN: not %{apply} | FileCheck %s --check-prefix=SYNTAX
// SYNTAX: error: cannot use the tuning file tuning.json: {{.*}}Expected object key

// RUN: %python -c "print('[' * 100)" > tuning.json
// RUN: not %{apply} | FileCheck %s --check-prefix=DEEP
// DEEP: error: cannot use the tuning file tuning.json: it is nested more than {{[0-9]+}} deep

// RUN: rm tuning.json
// RUN: not %{apply} | FileCheck %s --check-prefix=ABSENT
// ABSENT: error: cannot use the tuning file tuning.json: No such file or directory

!t = tensor<64xf32>

// CHECK-LABEL: func @tuned
// CHECK: pumice.kernel schedule #pumice.map<invocations = 7, vector = 2>
func.func @tuned(%x: !t) -> !t {
  %0 = math.exp %x : !t
  return %0 : !t
}

// CHECK-LABEL: func @equal
// CHECK: pumice.kernel schedule #pumice.map<invocations = 7, vector = 2>
func.func @equal(%x: !t) -> !t {
  %0 = math.exp %x : !t loc("another name")
  return %0 : !t
}

// CHECK-LABEL: func @given
// CHECK: pumice.kernel schedule #pumice.map<invocations = 9, vector = 1>
func.func @given(%x: !t) -> !t {
  %0 = math.exp %x {pumice.schedule = #pumice.map<invocations = 9, vector = 1>} : !t
  return %0 : !t
}

// CHECK-LABEL: func @another_shape
// CHECK: pumice.kernel
// CHECK-NOT: schedule
func.func @another_shape(%x: tensor<32xf32>) -> tensor<32xf32> {
  %0 = math.exp %x : tensor<32xf32>
  return %0 : tensor<32xf32>
}
