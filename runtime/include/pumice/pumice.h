/* Pumice's stable C API. docs/c-api.md is its manual.
 *
 * A structure that starts with `size` may grow: zero it, and set `size` to its
 * sizeof. Zero is every field's default. Strings and paths are UTF-8. Handles
 * may be released in any order, and releasing NULL does nothing. */

#ifndef PUMICE_PUMICE_H
#define PUMICE_PUMICE_H

#include <stddef.h>
#include <stdint.h>

#if !defined(_WIN32)
#define PUMICE_API __attribute__((visibility("default")))
#elif defined(PUMICE_BUILDING)
#define PUMICE_API __declspec(dllexport)
#else
#define PUMICE_API __declspec(dllimport)
#endif

#ifdef __cplusplus
extern "C" {
#endif
/* NOLINTBEGIN(readability-identifier-naming, modernize-use-using) */

typedef int32_t PumiceStatus;
enum {
  PUMICE_OK = 0,
  PUMICE_INVALID_ARGUMENT = 1,
  PUMICE_FILE_ERROR = 2,
  PUMICE_INVALID_MODULE = 3, /* Truncated, corrupt or too new. */
  PUMICE_NO_DEVICE = 4,
  PUMICE_UNSUPPORTED = 5,
  PUMICE_OUT_OF_MEMORY = 6,
  PUMICE_DEVICE_LOST = 7,
  PUMICE_VULKAN_ERROR = 8,
  PUMICE_EXECUTION_ERROR = 9, /* An index, or a size, from the data was bad. */
  PUMICE_VALIDATION_ERROR = 10,
  PUMICE_CANCELLED = 11,
  PUMICE_INTERNAL_ERROR = -1
};

/* The message of this thread's latest failure, valid until its next one. */
PUMICE_API const char *pumice_last_error(void);
/* The library's, such as "0.1.0". */
PUMICE_API const char *pumice_version(void);

typedef struct PumiceDevice PumiceDevice;
typedef struct PumiceFile PumiceFile;
typedef struct PumiceModule PumiceModule;
typedef struct PumiceSession PumiceSession;
typedef struct PumiceTensor PumiceTensor;

/* ---- Devices ---- */

typedef int32_t PumiceLogLevel;
enum { PUMICE_LOG_INFO = 0, PUMICE_LOG_WARNING = 1 };

typedef struct PumiceDeviceOptions {
  size_t size;
  /* An index in the list of devices, or part of a name; by default the best. */
  const char *selector;
  /* Treated as missing, such as "cooperative_matrix,float16". */
  const char *disabled_features;
  /* Keeps built pipelines between processes; by default nothing is written. */
  const char *cache_folder;
  /* Called on the thread of the Pumice call that has something to say. */
  void (*log)(void *user, PumiceLogLevel level, const char *message);
  void *user;
  /* Runs the Khronos validation layer, and makes any message an error. */
  int32_t validate;
  /* Waits sleep at once, instead of polling for the first 10 ms. */
  int32_t never_spin;
} PumiceDeviceOptions;

typedef struct PumiceDeviceInfo {
  size_t size;
  const char *name, *driver;
  /* What Pumice needs and the device lacks; empty if it is usable. */
  const char *lacks;
  uint32_t vendor;
  int32_t is_software;
} PumiceDeviceInfo;

/* Calls `visit` for each device in turn. `info` lasts only for that call. */
PUMICE_API PumiceStatus pumice_list_devices(
    void (*visit)(void *user, const PumiceDeviceInfo *info), void *user);
/* Here and below, `options` may be NULL. */
PUMICE_API PumiceStatus pumice_device_open(const PumiceDeviceOptions *options,
                                           PumiceDevice **device);
/* Here and below, what `info` points to lasts as long as the handle. */
PUMICE_API PumiceStatus pumice_device_describe(const PumiceDevice *device,
                                               PumiceDeviceInfo *info);
/* Gives the driver back the memory that released tensors left for reuse. */
PUMICE_API PumiceStatus pumice_device_trim(PumiceDevice *device);
PUMICE_API void pumice_device_release(PumiceDevice *device);

/* ---- Tensors, which are dense and row-major ---- */

typedef int32_t PumiceElement;
enum {
  PUMICE_F32 = 0,
  PUMICE_F16 = 1,
  PUMICE_BF16 = 2,
  PUMICE_F64 = 3,
  PUMICE_BOOL = 4, /* One byte. */
  PUMICE_I8 = 5,
  PUMICE_I16 = 6,
  PUMICE_I32 = 7,
  PUMICE_I64 = 8,
  PUMICE_U8 = 9,
  PUMICE_U16 = 10,
  PUMICE_U32 = 11,
  PUMICE_U64 = 12
};

typedef struct PumiceType {
  PumiceElement element;
  uint32_t rank;
  const int64_t *shape;
} PumiceType;

/* 0 if the type is empty or invalid. */
PUMICE_API uint64_t pumice_type_bytes(PumiceType type);

/* Device memory for any session of that device. Its elements are undefined. */
PUMICE_API PumiceStatus pumice_tensor_create(PumiceDevice *device,
                                             PumiceType type,
                                             PumiceTensor **tensor);
PUMICE_API PumiceStatus pumice_tensor_type(const PumiceTensor *tensor,
                                           PumiceType *type);
/* Both copy the whole tensor, after the runs started so far, and wait. */
PUMICE_API PumiceStatus pumice_tensor_upload(PumiceTensor *tensor,
                                             const void *data, size_t bytes);
PUMICE_API PumiceStatus pumice_tensor_download(const PumiceTensor *tensor,
                                               void *data, size_t bytes);
PUMICE_API void pumice_tensor_release(PumiceTensor *tensor);

/* ---- Modules ---- */

PUMICE_API PumiceStatus pumice_file_open(const char *path, PumiceFile **file);
/* The bytes must last until the file is released. Unless they are aligned to 8,
 * they are copied. */
PUMICE_API PumiceStatus pumice_file_from_memory(const void *data, size_t bytes,
                                                PumiceFile **file);
PUMICE_API void pumice_file_release(PumiceFile *file);

/* Narrower bounds for a dynamic dimension. Both ends are included. */
typedef struct PumiceBounds {
  const char *dimension;
  int64_t min, max;
} PumiceBounds;

typedef struct PumiceModuleOptions {
  size_t size;
  const PumiceBounds *bounds;
  size_t bound_count;
  /* The index of the only program to try. */
  const size_t *program;
  /* Estimated work in one submission; by default 0.1. */
  double submission_seconds;
} PumiceModuleOptions;

/* Bytes of device memory. Inputs and outputs take as much host memory too. */
typedef struct PumiceMemoryCost {
  size_t size;
  /* For the module, and besides that while it loads. */
  uint64_t weights, loading;
  /* For each session. */
  uint64_t arena, state, inputs_and_outputs;
} PumiceMemoryCost;

typedef struct PumiceModuleInfo {
  size_t size;
  size_t entry_count;
  /* The program that was chosen. */
  size_t program;
  const char *program_name;
} PumiceModuleInfo;

typedef struct PumiceEntryInfo {
  size_t size;
  const char *name;
  size_t input_count, output_count;
} PumiceEntryInfo;

typedef struct PumiceTensorInfo {
  size_t size;
  const char *name;
  /* With -1 for each size that is dynamic, and with upper bounds for those. */
  PumiceType type, largest;
} PumiceTensorInfo;

PUMICE_API PumiceStatus pumice_module_estimate(
    const PumiceDevice *device, const PumiceFile *file,
    const PumiceModuleOptions *options, PumiceMemoryCost *cost);
/* The file is not needed afterwards. */
PUMICE_API PumiceStatus pumice_module_load(PumiceDevice *device,
                                           const PumiceFile *file,
                                           const PumiceModuleOptions *options,
                                           PumiceModule **module);
PUMICE_API PumiceStatus pumice_module_describe(const PumiceModule *module,
                                               PumiceModuleInfo *info);
PUMICE_API PumiceStatus pumice_module_find_entry(const PumiceModule *module,
                                                 const char *name,
                                                 size_t *entry);
PUMICE_API PumiceStatus pumice_module_describe_entry(const PumiceModule *module,
                                                     size_t entry,
                                                     PumiceEntryInfo *info);
PUMICE_API PumiceStatus pumice_module_describe_input(const PumiceModule *module,
                                                     size_t entry, size_t index,
                                                     PumiceTensorInfo *info);
PUMICE_API PumiceStatus
pumice_module_describe_output(const PumiceModule *module, size_t entry,
                              size_t index, PumiceTensorInfo *info);
PUMICE_API void pumice_module_release(PumiceModule *module);

/* ---- Sessions, each for one thread at a time ---- */

/* Host memory of exactly this type, or else a device tensor. */
typedef struct PumiceInput {
  PumiceType type;
  const void *data;
  size_t bytes;
  const PumiceTensor *tensor;
} PumiceInput;

/* Host memory that is large enough, or else a device tensor of exactly the
 * output's type. With neither, the output is dropped. */
typedef struct PumiceOutput {
  void *data;
  size_t capacity;
  PumiceTensor *tensor;
} PumiceOutput;

typedef struct PumiceRun {
  size_t size;
  size_t entry;
  const PumiceInput *inputs;
  size_t input_count;
  const PumiceOutput *outputs;
  size_t output_count;
  /* Asked before each submission; anything but 0 gives up the run. */
  int32_t (*cancelled)(void *user);
  void *user;
} PumiceRun;

PUMICE_API PumiceStatus pumice_session_create(const PumiceModule *module,
                                              PumiceSession **session);
/* The type that a run with these inputs would give one output. Its shape lasts
 * until the session is called with other inputs. A size that depends on the
 * data is at its upper bound here, which is the room that the output needs. */
PUMICE_API PumiceStatus pumice_session_output_type(PumiceSession *session,
                                                   const PumiceRun *run,
                                                   size_t index,
                                                   PumiceType *type);
PUMICE_API PumiceStatus pumice_session_run(PumiceSession *session,
                                           const PumiceRun *run);
/* The type that one output had in the entry point's latest run, whose elements
 * lie densely at the start of its room. Ask before any other call on it. */
PUMICE_API PumiceStatus pumice_session_result_type(PumiceSession *session,
                                                   size_t entry, size_t index,
                                                   PumiceType *type);
/* Submits the whole run, so it cannot be cancelled, and returns. Host inputs
 * have been copied by then. Host outputs are written by the wait. */
PUMICE_API PumiceStatus pumice_session_start(PumiceSession *session,
                                             const PumiceRun *run);
/* Whether a wait would return at once. */
PUMICE_API int32_t pumice_session_is_done(const PumiceSession *session);
PUMICE_API PumiceStatus pumice_session_wait(PumiceSession *session);
/* After a run has finished: a warning that names the first node where a finite
 * value was too large for f16, or NULL. Valid until the session's next call. */
PUMICE_API const char *pumice_session_overflow(PumiceSession *session);
/* Zeroes the state. */
PUMICE_API PumiceStatus pumice_session_reset(PumiceSession *session);
/* Waits for a run that was started, and writes none of its host outputs. */
PUMICE_API void pumice_session_release(PumiceSession *session);

/* NOLINTEND(readability-identifier-naming, modernize-use-using) */
#ifdef __cplusplus
}
#endif

#endif /* PUMICE_PUMICE_H */
