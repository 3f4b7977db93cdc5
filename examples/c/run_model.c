/* Runs a module whose inputs and outputs are f32 on inputs of 0, 1, 2, ...,
 * and prints the start of each output. */

#include <pumice/pumice.h>

#include <stdio.h>
#include <stdlib.h>

static void stop(const char *message) {
  fprintf(stderr, "error: %s\n", message);
  exit(1);
}

static void check(PumiceStatus status) {
  if (status != PUMICE_OK)
    stop(pumice_last_error());
}

static void *allocate(size_t bytes) {
  void *memory = calloc(1, bytes + 1);
  if (!memory)
    stop("out of memory");
  return memory;
}

static size_t count_floats(PumiceType type) {
  if (type.element != PUMICE_F32)
    stop("this example handles only f32");
  return pumice_type_bytes(type) / sizeof(float);
}

static void run_once(const PumiceModule *module, PumiceSession *session) {
  PumiceEntryInfo entry = {.size = sizeof entry};
  PumiceTensorInfo tensor = {.size = sizeof tensor};
  check(pumice_module_describe_entry(module, 0, &entry));
  PumiceInput *inputs = allocate(entry.input_count * sizeof *inputs);
  PumiceOutput *outputs = allocate(entry.output_count * sizeof *outputs);
  PumiceRun run = {.size = sizeof run,
                   .inputs = inputs,
                   .input_count = entry.input_count,
                   .outputs = outputs,
                   .output_count = entry.output_count};

  for (size_t i = 0; i < entry.input_count; ++i) {
    check(pumice_module_describe_input(module, 0, i, &tensor));
    size_t count = count_floats(tensor.largest);
    float *values = allocate(count * sizeof *values);
    for (size_t j = 0; j < count; ++j)
      values[j] = (float)j;
    inputs[i] = (PumiceInput){.type = tensor.largest,
                              .data = values,
                              .bytes = count * sizeof *values};
  }
  for (size_t i = 0; i < entry.output_count; ++i) {
    PumiceType type;
    check(pumice_session_output_type(session, &run, i, &type));
    outputs[i].capacity = count_floats(type) * sizeof(float);
    outputs[i].data = allocate(outputs[i].capacity);
  }

  check(pumice_session_run(session, &run));
  const char *overflow = pumice_session_overflow(session);
  if (overflow)
    fprintf(stderr, "warning: %s\n", overflow);

  for (size_t i = 0; i < entry.output_count; ++i) {
    const float *values = outputs[i].data;
    check(pumice_module_describe_output(module, 0, i, &tensor));
    printf("%s:", tensor.name);
    for (size_t j = 0; j < 8 && j < outputs[i].capacity / sizeof *values; ++j)
      printf(" %g", values[j]);
    printf("\n");
    free(outputs[i].data);
  }
  for (size_t i = 0; i < entry.input_count; ++i)
    free((void *)inputs[i].data);
  free(inputs);
  free(outputs);
}

int main(int argc, char **argv) {
  if (argc != 2)
    stop("usage: run_model MODEL.pumice");
  PumiceFile *file;
  PumiceDevice *device;
  PumiceModule *module;
  PumiceSession *session;
  check(pumice_file_open(argv[1], &file));
  check(pumice_device_open(NULL, &device));
  check(pumice_module_load(device, file, NULL, &module));
  pumice_file_release(file);
  check(pumice_session_create(module, &session));

  run_once(module, session);

  pumice_session_release(session);
  pumice_module_release(module);
  pumice_device_release(device);
  return 0;
}
