// RUN: rm -rf %t && mkdir %t && %python %S/Inputs/write_weights.py %t
// DEFINE: %{refuse} = not pumice-compile --start-from plan -o %t/out 2>&1

// RUN: %{refuse} %s --weights %t/absent | FileCheck %s --check-prefix=ABSENT
// ABSENT: error: node 'fc': cannot read weight 'w' from {{.*}}absent: No such file or directory

// RUN: %{refuse} %s --weights %t/short | FileCheck %s --check-prefix=SHORT
// SHORT: error: node 'fc': cannot read weight 'w' from {{.*}}short: it is too short for a safetensors file

// RUN: %{refuse} %s --weights %t/text | FileCheck %s --check-prefix=TEXT
// TEXT: error: node 'fc': cannot read weight 'w' from {{.*}}text: it is truncated or not a safetensors file: its header claims {{[0-9]+}} bytes, where at most 14 fit

// RUN: %{refuse} %s --weights %t/syntax | FileCheck %s --check-prefix=SYNTAX
// SYNTAX: error: node 'fc': cannot read weight 'w' from {{.*}}syntax: its header is not JSON

// RUN: %{refuse} %s --weights %t/list | FileCheck %s --check-prefix=LIST
// LIST: error: node 'fc': cannot read weight 'w' from {{.*}}list: its header is not a JSON object

// RUN: %{refuse} %s --weights %t/deep | FileCheck %s --check-prefix=DEEP
// DEEP: error: node 'fc': cannot read weight 'w' from {{.*}}deep: its header is nested more than 16 deep

// RUN: %{refuse} %s --weights %t/truncated | FileCheck %s --check-prefix=TRUNCATED
// TRUNCATED: error: node 'fc': cannot read weight 'w' from {{.*}}truncated: the file is truncated: the tensor ends at byte 8 of 7

// RUN: %{refuse} %s --weights %t/incomplete | FileCheck %s --check-prefix=INCOMPLETE
// INCOMPLETE: error: node 'fc': cannot read weight 'w' from {{.*}}incomplete: missing value at entry.shape

// RUN: %{refuse} %s --weights %t/dtype | FileCheck %s --check-prefix=DTYPE
// DTYPE: error: node 'fc': cannot read weight 'w' from {{.*}}dtype: the dtype C64 is not supported

// RUN: %{refuse} %s --weights %t/backwards | FileCheck %s --check-prefix=BACKWARDS
// BACKWARDS: error: node 'fc': cannot read weight 'w' from {{.*}}backwards: its data_offsets are not a beginning and an end

// RUN: %{refuse} %s --weights %t/negative | FileCheck %s --check-prefix=NEGATIVE
// NEGATIVE: error: node 'fc': cannot read weight 'w' from {{.*}}negative: its shape has the negative size -2

// RUN: %{refuse} %s --weights %t/span | FileCheck %s --check-prefix=SPAN
// SPAN: error: node 'fc': cannot read weight 'w' from {{.*}}span: its shape and dtype take {{[0-9]+}} bytes, but its data_offsets span 8

// RUN: sed 's/"w"/"v"/' %s | %{refuse} - --weights %t/sound.safetensors \
// RUN:   | FileCheck %s --check-prefix=MISSING
// MISSING: error: node 'fc': cannot read weight 'v' from {{.*}}: the file has no such tensor

// RUN: sed 's/2xf32/1x2xf32/' %s | %{refuse} - --weights %t/sound.safetensors \
// RUN:   | FileCheck %s --check-prefix=SHAPE
// SHAPE: error: node 'fc': cannot read weight 'w' from {{.*}}: expected the shape [1, 2], found [2]

// RUN: sed 's/2xf32/2xi32/' %s | %{refuse} - --weights %t/sound.safetensors \
// RUN:   | FileCheck %s --check-prefix=INTEGER
// INTEGER: error: node 'fc': cannot read weight 'w' from {{.*}}: expected elements of i32, found f32

// RUN: sed 's/"w"/"half"/' %s | %{refuse} - --weights %t/sound.safetensors \
// RUN:   | FileCheck %s --check-prefix=WIDER
// WIDER: error: node 'fc': cannot read weight 'half' from {{.*}}: expected elements of f32, found f16

// RUN: sed 's/"w"/"huge"/; s/2xf32/2xf16/' %s | %{refuse} - --weights %t/sound.safetensors \
// RUN:   | FileCheck %s --check-prefix=OVERFLOW
// OVERFLOW: error: node 'fc': weight 'huge': the value 70000 overflows f16; exempt the nodes that use it with --keep-f32

// RUN: sed 's/pumice.weight "w"/arith.constant sparse<[[0]], [1.0]>/' %s | %{refuse} - \
// RUN:   | FileCheck %s --check-prefix=SPARSE
// SPARSE: error: node 'fc': 'arith.constant' op must hold `dense` elements

// RUN: ls %t | not grep out

spirv.module @k Logical GLSL450 requires #spirv.vce<v1.6, [Shader], []>
    attributes {kernel.launch = #kernel.launch<invocations = 64>} {}

func.func @main() {
  %w = pumice.weight "w" : tensor<2xf32> loc("fc")
  %y = kernel.dispatch @k grid #pumice.sizes<1, 1, 1>(%w) : (tensor<2xf32>) -> tensor<f32>
  return
}
