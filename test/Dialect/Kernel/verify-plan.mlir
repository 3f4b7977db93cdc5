// RUN: pumice-opt %s --split-input-file --verify-diagnostics --pumice-verify-plan

func.func @sound() {
  %a = kernel.dispatch @a grid #pumice.sizes<1, 1, 1>() {placement = array<i64: 0, 0>} : () -> tensor<128xf32>
  %empty = kernel.dispatch @empty grid #pumice.sizes<1, 1, 1>() {placement = array<i64: 0, 256>} : () -> tensor<0xf32>
  %b = kernel.dispatch @b grid #pumice.sizes<1, 1, 1>(%a) {barrier, placement = array<i64: 0, 512>} : (tensor<128xf32>) -> tensor<128xf32>
  %c = kernel.dispatch @c grid #pumice.sizes<1, 1, 1>(%a) {placement = array<i64: 1, 0>} : (tensor<128xf32>) -> tensor<128xf32>
  %d = kernel.dispatch @d grid #pumice.sizes<1, 1, 1>(%b, %b) {barrier, placement = array<i64: 0, 0>} : (tensor<128xf32>, tensor<128xf32>) -> tensor<128xf32>
  return
}

// -----

func.func @returned_from_arena() -> (tensor<128xf32>) {
  // expected-error @+1 {{result #0 must be placed at -1, -1 if and only if it is returned}}
  %a = kernel.dispatch @a grid #pumice.sizes<1, 1, 1>() {placement = array<i64: 0, 0>} : () -> tensor<128xf32>
  return %a : tensor<128xf32>
}

// -----

func.func @nowhere() {
  // expected-error @+1 {{result #0 must be placed at -1, -1 if and only if it is returned}}
  %a = kernel.dispatch @a grid #pumice.sizes<1, 1, 1>() {placement = array<i64: -1, -1>} : () -> tensor<128xf32>
  return
}

// -----

func.func @no_such_block() {
  // expected-error @+1 {{result #0 is in block 7; expected 0 to 0}}
  %a = kernel.dispatch @a grid #pumice.sizes<1, 1, 1>() {placement = array<i64: 7, 0>} : () -> tensor<128xf32>
  return
}

// -----

func.func @misaligned() {
  // expected-error @+1 {{result #0 is at offset 16; expected a multiple of 256}}
  %a = kernel.dispatch @a grid #pumice.sizes<1, 1, 1>() {placement = array<i64: 0, 16>} : () -> tensor<128xf32>
  return
}

// -----

func.func @beyond_block() {
  // expected-error @+1 {{result #0 ends at byte 1073742080, beyond the target's max_allocation_bytes of 1073741824}}
  %a = kernel.dispatch @a grid #pumice.sizes<1, 1, 1>() {placement = array<i64: 0, 1073741568>} : () -> tensor<128xf32>
  return
}

// -----

func.func @overwrites_own_input() {
  // expected-note @+1 {{that tensor is written here}}
  %a = kernel.dispatch @a grid #pumice.sizes<1, 1, 1>() {placement = array<i64: 0, 0>} : () -> tensor<128xf32>
  // expected-error @+1 {{result #0 overlaps a live tensor}}
  %b = kernel.dispatch @b grid #pumice.sizes<1, 1, 1>(%a) {barrier, placement = array<i64: 0, 256>} : (tensor<128xf32>) -> tensor<128xf32>
  return
}

// -----

func.func @overwrites_later_input() {
  // expected-note @+1 {{that tensor is written here}}
  %a = kernel.dispatch @a grid #pumice.sizes<1, 1, 1>() {placement = array<i64: 0, 256>} : () -> tensor<128xf32>
  // expected-error @+1 {{result #0 overlaps a live tensor}}
  %b = kernel.dispatch @b grid #pumice.sizes<1, 1, 1>() {barrier, placement = array<i64: 0, 0>} : () -> tensor<128xf32>
  %c = kernel.dispatch @c grid #pumice.sizes<1, 1, 1>(%a) {barrier, placement = array<i64: 1, 0>} : (tensor<128xf32>) -> tensor<128xf32>
  return
}

// -----

func.func @read_after_write() {
  // expected-note @+1 {{that dispatch is here}}
  %a = kernel.dispatch @a grid #pumice.sizes<1, 1, 1>() {placement = array<i64: 0, 0>} : () -> tensor<128xf32>
  // expected-error @+1 {{needs a barrier: it shares written memory with an earlier dispatch}}
  %b = kernel.dispatch @b grid #pumice.sizes<1, 1, 1>(%a) {placement = array<i64: 0, 512>} : (tensor<128xf32>) -> tensor<128xf32>
  return
}

// -----

func.func @write_after_read() {
  %a = kernel.dispatch @a grid #pumice.sizes<1, 1, 1>() {placement = array<i64: 0, 256>} : () -> tensor<128xf32>
  // expected-note @+1 {{that dispatch is here}}
  %b = kernel.dispatch @b grid #pumice.sizes<1, 1, 1>(%a) {barrier, placement = array<i64: 1, 0>} : (tensor<128xf32>) -> tensor<128xf32>
  // expected-error @+1 {{needs a barrier: it shares written memory with an earlier dispatch}}
  %c = kernel.dispatch @c grid #pumice.sizes<1, 1, 1>() {placement = array<i64: 0, 0>} : () -> tensor<128xf32>
  return
}

// -----

func.func @write_after_write() {
  // expected-note @+1 {{that dispatch is here}}
  %a = kernel.dispatch @a grid #pumice.sizes<1, 1, 1>() {placement = array<i64: 0, 0>} : () -> tensor<128xf32>
  // expected-error @+1 {{needs a barrier: it shares written memory with an earlier dispatch}}
  %b = kernel.dispatch @b grid #pumice.sizes<1, 1, 1>() {placement = array<i64: 0, 256>} : () -> tensor<128xf32>
  %c = kernel.dispatch @c grid #pumice.sizes<1, 1, 1>() {barrier, placement = array<i64: 1, 0>} : () -> tensor<128xf32>
  return
}

// -----

func.func @read_of_an_output() -> (tensor<128xf32>) {
  // expected-note @+1 {{that dispatch is here}}
  %a = kernel.dispatch @a grid #pumice.sizes<1, 1, 1>() {placement = array<i64: -1, -1>} : () -> tensor<128xf32>
  // expected-error @+1 {{needs a barrier: it shares written memory with an earlier dispatch}}
  %b = kernel.dispatch @b grid #pumice.sizes<1, 1, 1>(%a) {placement = array<i64: 0, 0>} : (tensor<128xf32>) -> tensor<128xf32>
  return %a : tensor<128xf32>
}

// -----

func.func @overwrites_an_input(%x: tensor<8xf32>) {
  // expected-error @+1 {{result #0 overwrites a weight or an input}}
  %a = kernel.dispatch @a grid #pumice.sizes<1, 1, 1>(%x) {in_place = array<i64: 0>, placement = array<i64: -1, -1>} : (tensor<8xf32>) -> tensor<8xf32>
  return
}

// -----

func.func @in_another_place() {
  %a = kernel.dispatch @a grid #pumice.sizes<1, 1, 1>() {placement = array<i64: 0, 0>} : () -> tensor<8xf32>
  // expected-error @+1 {{result #0 must be placed where the input that it overwrites is}}
  %b = kernel.dispatch @b grid #pumice.sizes<1, 1, 1>(%a) {barrier, in_place = array<i64: 0>, placement = array<i64: 0, 256>} : (tensor<8xf32>) -> tensor<8xf32>
  return
}

// -----

func.func @reads_what_is_gone(%s: tensor<8xf32> {pumice.state = "s"}) {
  // expected-error @+1 {{result #0 overwrites a tensor that is still needed}}
  %a = kernel.dispatch @a grid #pumice.sizes<1, 1, 1>(%s) {in_place = array<i64: 0>, placement = array<i64: -1, -1>} : (tensor<8xf32>) -> tensor<8xf32>
  %b = kernel.dispatch @b grid #pumice.sizes<1, 1, 1>(%s) {barrier, placement = array<i64: 0, 0>} : (tensor<8xf32>) -> tensor<8xf32>
  return
}
