// RUN: rm -rf %t && mkdir %t && cd %t
// DEFINE: %{choose} = pumice-compile %s --stop-after schedule --target

// A target's rates change the choice.
// RUN: echo '{"name": "gpu"}' > usual.json
// RUN: %{choose} usual.json | FileCheck %s --check-prefix=USUAL
// USUAL-NOT: rates =
// USUAL: func @large
// USUAL: schedule #pumice.register_tile
// RUN: echo '{"name": "gpu", "rates": {"scalar_flops": 4.5, "scalar_launch": 9000}}' > other.json
// RUN: %{choose} other.json | FileCheck %s --check-prefix=OTHER
// OTHER: rates = {scalar_flops = 4.500000e+00 : f64, scalar_launch = 9000 : i64}
// OTHER: func @large
// OTHER: schedule #pumice.small_batch

// From that device's timings alone, the fitter finds rates that choose as well.
// RUN: pumice-compile %s --target other.json --candidates 400 -o candidates.json
// RUN: %python %S/Inputs/time_by_rates.py candidates.json > tuning.json
// RUN: pumice-compile %s --target usual.json --fit-rates tuning.json -o fitted.json 2>&1 \
// RUN:   | FileCheck %s --check-prefix=FIT
// FIT: remark: fitted to {{[0-9]+}} timings: {{.*}} take 1.0{{[0-4][0-9]}} times as long as the fastest, and took {{[2-9]|[1-9][0-9]}}.{{[0-9]+}} times before
// RUN: %{choose} fitted.json | FileCheck %s --check-prefix=FITTED
// FITTED: func @large
// FITTED: schedule #pumice.small_batch

// RUN: not pumice-compile %s --target portable --fit-rates tuning.json -o x.json 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ELSEWHERE
// ELSEWHERE: error: cannot use the tuning file tuning.json: it is for the target gpu, not portable
// RUN: echo '{"version": 1, "target": "gpu", "kernels": {}}' > tuning.json
// RUN: not pumice-compile %s --target usual.json --fit-rates tuning.json -o x.json 2>&1 \
// RUN:   | FileCheck %s --check-prefix=EMPTY
// EMPTY: error: cannot use the tuning file tuning.json: it has no product or attention of this model

// RUN: echo '{"rates": {"flops": 1}}' > bad.json
// RUN: not %{choose} bad.json 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: error: target 'bad.json': rates: flops: unknown key
// RUN: echo '{"rates": {"scalar_flops": 0}}' > bad.json
// RUN: not %{choose} bad.json 2>&1 | FileCheck %s --check-prefix=ZERO
// ZERO: rates: scalar_flops: expected a number from 0.25 to 262144, found 0
// RUN: echo '{"rates": {"scalar_flops": "fast"}}' > bad.json
// RUN: not %{choose} bad.json 2>&1 | FileCheck %s --check-prefix=TEXT
// TEXT: rates: scalar_flops: expected a number, found "fast"

func.func @large(%a: tensor<512x512xf32>, %b: tensor<512x512xf32>) -> tensor<512x512xf32> {
  %0 = pumice.matmul %a, %b : (tensor<512x512xf32>, tensor<512x512xf32>) -> tensor<512x512xf32>
  return %0 : tensor<512x512xf32>
}

func.func @flat(%a: tensor<2048x64xf32>, %b: tensor<64x256xf32>) -> tensor<2048x256xf32> {
  %0 = pumice.matmul %a, %b : (tensor<2048x64xf32>, tensor<64x256xf32>) -> tensor<2048x256xf32>
  return %0 : tensor<2048x256xf32>
}
