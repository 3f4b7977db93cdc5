/* Runs model.pumice twice on three rows, then prints its state. It is built with
 * the header beside it, as an application that was never rebuilt would be. */

#include <pumice/pumice.h>

#include <stdio.h>
#include <stdlib.h>

static void check(PumiceStatus status) {
  if (status != PUMICE_OK) {
    fprintf(stderr, "%s\n", pumice_last_error());
    exit(1);
  }
}

int main(void) {
  PumiceDeviceOptions choice = {.size = sizeof choice, .never_spin = 1};
  PumiceBounds bounds = {"rows", 1, 4};
  PumiceModuleOptions options = {
      .size = sizeof options, .bounds = &bounds, .bound_count = 1};
  PumiceFile *file;
  PumiceDevice *device;
  PumiceModule *module;
  PumiceSession *session;
  check(pumice_file_open("model.pumice", &file));
  check(pumice_device_open(&choice, &device));
  check(pumice_module_load(device, file, &options, &module));
  check(pumice_session_create(module, &session));

  float x[3 * 32], y[3 * 8], total[8];
  for (int i = 0; i < 3 * 32; ++i)
    x[i] = (float)(i % 7 - 3);
  int64_t shape[] = {3, 32};
  PumiceInput input = {{PUMICE_F32, 2, shape}, x, sizeof x, NULL};
  PumiceOutput outputs[] = {{y, sizeof y, NULL}, {NULL, 0, NULL}};
  PumiceRun run = {sizeof run, 0, &input, 1, outputs, 2, NULL, NULL};
  check(pumice_session_run(session, &run));
  check(pumice_session_start(session, &run));
  check(pumice_session_wait(session));

  PumiceType tail;
  PumiceTensorInfo info = {.size = sizeof info};
  check(pumice_session_output_type(session, &run, 1, &tail));
  check(pumice_module_describe_output(module, 0, 0, &info));
  printf("%s %d %d\n", info.name, (int)info.largest.shape[0],
         (int)tail.shape[0]);

  PumiceOutput state = {total, sizeof total, NULL};
  PumiceRun read = {.size = sizeof read, .outputs = &state, .output_count = 1};
  check(pumice_module_find_entry(module, "total", &read.entry));
  check(pumice_session_run(session, &read));
  for (int i = 0; i < 8; ++i)
    printf("%g\n", total[i]);

  pumice_session_release(session);
  pumice_module_release(module);
  pumice_device_release(device);
  pumice_file_release(file);
  return 0;
}
