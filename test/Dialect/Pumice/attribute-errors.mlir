// RUN: pumice-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{to be 1, the newest that this release reads, found 2}}
module attributes {pumice.version = 2} {}

// -----

// expected-error @+1 {{to be an array of at most 64 #pumice.dim}}
module attributes {pumice.dims = [1]} {}

// -----

// expected-error @+1 {{dimension "n" is declared twice}}
module attributes {pumice.dims = [#pumice.dim<"n", 1, 2>, #pumice.dim<"n", 1, 4>]} {}

// -----

// expected-error @+1 {{dimension "n" needs 0 <= min <= max < 2^31 and a positive step}}
module attributes {pumice.dims = [#pumice.dim<"n", 4, 2>]} {}

// -----

// expected-error @+1 {{to be a file name}}
module attributes {pumice.weights = 1} {}

// -----

// expected-error @+1 {{to be a dictionary of strings}}
module attributes {pumice.metadata = {year = 2020}} {}

// -----

// expected-error @+1 {{pumice.target: expected an object}}
module attributes {pumice.target = "lavapipe"} {}

// -----

// expected-error @+1 {{pumice.target: subgroup_size: expected 0 or a power of two, found 3}}
module attributes {pumice.target = {subgroup_size = 3}} {}

// -----

// expected-error @+1 {{pumice.target: compute_units: expected an integer from 1 to 65536, found 1.5}}
module attributes {pumice.target = {compute_units = 1.5}} {}

// -----

// expected-error @+1 {{to be a dictionary}}
module attributes {pumice.check = []} {}

// -----

// expected-error @+1 {{to be a function}}
module attributes {pumice.variant_of = "main"} {}

// -----

// expected-error @+1 {{to be a schedule}}
module attributes {pumice.schedule = "map"} {}

// -----

// expected-error @+1 {{to be f16 or bf16}}
module attributes {pumice.precision = f64} {}

// -----

// expected-error @+1 {{to be without a value}}
module attributes {pumice.keep_f32 = true} {}

// -----

// expected-error @+1 {{unknown attribute "pumice.wieghts"}}
module attributes {pumice.wieghts = "w"} {}

// -----

// expected-error @+1 {{to be a string}}
func.func private @f(tensor<f32> {pumice.name = 1})

// -----

// expected-error @+1 {{to be without a value}}
func.func private @f(tensor<i8> {pumice.unsigned = false})

// -----

// expected-error @+1 {{unknown attribute "pumice.signed"}}
func.func private @f(tensor<i8> {pumice.signed})

// -----

// expected-error @+1 {{expected one size for each of 2 dynamic axes, found 1}}
func.func private @f(tensor<?x?xf32, #pumice.sizes<s0>>)

// -----

// expected-error @+1 {{a constant size belongs in the shape}}
func.func private @f(tensor<?xf32, #pumice.sizes<4>>)

// -----

// expected-error @+1 {{expected a schedule's counts to be from 1 to 4096, found 0}}
module attributes {pumice.schedule = #pumice.map<invocations = 0, vector = 4>} {}

// -----

// expected-error @+1 {{counts to be from 1 to 4096, found 0}}
module attributes {pumice.schedule = #pumice.map<invocations = 64, vector = 4, strip = 0>} {}

// -----

// expected-error @+1 {{expected vector to be a power of two up to 32, found 3}}
module attributes {pumice.schedule = #pumice.small_batch<invocations = 64, vector = 3>} {}

// -----

// expected-error @+1 {{expected row_invocations to be a power of two that divides invocations}}
module attributes {pumice.schedule = #pumice.row_reduce<invocations = 96, row_invocations = 64, vector = 4>} {}

// -----

// expected-error @+1 {{expected columns to be a power of two up to 32, found 64}}
module attributes {pumice.schedule = #pumice.gemv<invocations = 64, k_invocations = 8, rows = 1, columns = 64, vector = 4>} {}

// -----

// expected-error @+1 {{expected invocations to be MxNx1}}
module attributes {pumice.schedule = #pumice.register_tile<tile = 32x32x8, invocations = 8x8x2>} {}

// -----

// expected-error @+1 {{expected tile to be a multiple of four elements for each invocation, 32x32x4}}
module attributes {pumice.schedule = #pumice.register_tile<tile = 16x32x8, invocations = 8x8x1>} {}

// -----

// expected-error @+1 {{expected fragment to be a multiple of 8x8x8}}
module attributes {pumice.schedule = #pumice.matrix<fragment = 4x4x4, tile = 32x32x16, subgroups = 1x1x1>} {}

// -----

// expected-error @+1 {{expected tile to be a multiple of fragment times subgroups, 32x16x16}}
module attributes {pumice.schedule = #pumice.matrix<fragment = 16x16x16, tile = 48x32x16, subgroups = 2x1x1>} {}

// -----

// expected-error @+2 {{expected three sizes, MxNxK}}
// expected-error @+1 {{failed to parse}}
module attributes {pumice.schedule = #pumice.register_tile<tile = 32x32, invocations = 8x8x1>} {}

// -----

// expected-error @+1 {{expected keys to be a multiple of the fragment's N and K}}
#schedule = #pumice.matrix_attention<fragment = 16x16x16, subgroups = 1, keys = 8>

// -----

// expected-error @+1 {{expected subgroups to be a multiple of depth_subgroups}}
#schedule = #pumice.matrix_attention<fragment = 8x8x8, subgroups = 3, keys = 8, depth_subgroups = 2>

// -----

// expected-error @+1 {{expected depth_invocations times key_teams to be a power of two that divides invocations}}
#schedule = #pumice.team_attention<invocations = 32, depth_invocations = 8, key_teams = 8, rows = 1, keys = 1>
