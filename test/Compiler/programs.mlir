// RUN: rm -rf %t && mkdir %t
// DEFINE: %{compile} = pumice-compile %s --start-from plan

// RUN: %{compile} -o %t/default && %inspect %t/default | grep ^program | FileCheck %s
// CHECK:      program desktop-matrix32
// CHECK-NEXT: program desktop-matrix64
// CHECK-NEXT: program desktop-matrix64-repeated
// CHECK-NEXT: program desktop-matrix16
// CHECK-NEXT: program desktop-matrix8
// CHECK-NEXT: program desktop-subgroups
// CHECK-NEXT: program desktop-subgroups64
// CHECK-NEXT: program desktop-subgroups8
// CHECK-NEXT: program portable

// Nothing in a module depends on where or when it was compiled.
// RUN: cd %t && pumice-compile - --start-from plan -o again < %s && cmp default again

// A repeated target counts once; different targets never share a name.
// RUN: echo '{"name": "lavapipe"}' > %t/mine.json
// RUN: %{compile} --target lavapipe --target %t/mine.json --target lavapipe --no-arena-reuse \
// RUN:   --precision f16 --keep-f32 'head*' -o %t/several
// RUN: %inspect %t/several | grep -E '^(version|program|run)' | FileCheck %s --check-prefix=SEVERAL
// SEVERAL:      flags ['--target=lavapipe', '--target=lavapipe', '--precision=f16', '--keep-f32=head*', '--start-from=plan', '--no-arena-reuse']
// SEVERAL-NEXT: program lavapipe constants
// SEVERAL-NEXT: run arena [528] peak 32
// SEVERAL-NEXT: program lavapipe-2 constants
// SEVERAL-NEXT: run
// SEVERAL-NOT:  program

// Dumps stay in their folder, whatever a target calls itself.
// RUN: echo '{"name": "../up"}' > %t/up.json
// RUN: %{compile} --target portable --target %t/up.json --dump-ir %t/dump --dump-spirv %t/dump -o %t/out
// RUN: find %t/dump -type f | env LC_ALL=C sort | FileCheck %s --check-prefix=DUMP
// DUMP:      dump/___up/0-k.spv
// DUMP-NEXT: dump/___up/{{[0-9]}}-plan.mlir
// DUMP-NEXT: dump/portable/0-k.spv
// DUMP-NEXT: dump/portable/{{[0-9]}}-plan.mlir

// RUN: pumice-compile --version | FileCheck %s --check-prefix=VERSION
// VERSION: pumice-compile {{[0-9]+\.[0-9]+\.[0-9]+$}}

// RUN: pumice-compile --help | FileCheck %s --check-prefix=HELP --implicit-check-not=mlir-
// HELP: simplify
// HELP: --stop-after=<stage>

#one = #pumice.sizes<1, 1, 1>
!t = tensor<4xf32>

spirv.module @k Logical GLSL450 requires #spirv.vce<v1.6, [Shader], []>
    attributes {kernel.launch = #kernel.launch<invocations = 64>} {}

func.func @main(%x: !t) -> !t {
  %0 = kernel.dispatch @k grid #one(%x) : (!t) -> !t
  %1 = kernel.dispatch @k grid #one(%0) : (!t) -> !t
  %2 = kernel.dispatch @k grid #one(%1) : (!t) -> !t
  %3 = kernel.dispatch @k grid #one(%2) : (!t) -> !t
  return %3 : !t
}
