// RUN: rm -rf %t && mkdir %t && cd %t && echo old > out

// RUN: not pumice-compile %s 2>&1 | FileCheck %s --check-prefix=OUTPUT
// OUTPUT: error: name the output file with -o

// RUN: not pumice-compile absent.mlir -o out 2>&1 | FileCheck %s --check-prefix=INPUT
// INPUT: error: cannot read absent.mlir: No such file or directory

// RUN: not pumice-compile %s --precision f8 -o out 2>&1 | FileCheck %s --check-prefix=PRECISION
// PRECISION: error: --precision: expected f32, f16 or bf16; found 'f8'

// RUN: not pumice-compile %s --target auto -o out 2>&1 | FileCheck %s --check-prefix=TARGET
// TARGET: error: target 'auto': expected a JSON file {{.*}} or one of desktop,

// RUN: not pumice-compile %s --stop-after parse -o out 2>&1 | FileCheck %s --check-prefix=STAGE
// STAGE: error: --stop-after: expected one of simplify, {{.*}}plan; found 'parse'

// RUN: not pumice-compile %s --start-from plan --stop-after simplify -o out 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ORDER
// ORDER: error: --stop-after simplify comes before --start-from plan

// RUN: not pumice-compile %s --start-from tile --candidates 1 -o out 2>&1 \
// RUN:   | FileCheck %s --check-prefix=CANDIDATES
// CANDIDATES: error: --candidates comes before --start-from tile

// RUN: not pumice-compile %s --start-from plan --dump-ir out/ir -o out 2>&1 \
// RUN:   | FileCheck %s --check-prefix=DUMP
// DUMP: error: cannot create out/ir/desktop-matrix32: Not a directory

// RUN: not pumice-compile %s --start-from plan -o absent/out 2>&1 | FileCheck %s --check-prefix=FOLDER
// FOLDER: error: {{.*}}absent/out{{.*}}No such file or directory

// RUN: not pumice-compile %s --start-from plan -o /dev/full 2>&1 | FileCheck %s --check-prefix=FULL
// FULL: error: {{.*}}No space left on device

// None of them touched the old output, or left anything beside it.
// RUN: grep old out && ls -A | count 1

func.func @main() {
  return
}
