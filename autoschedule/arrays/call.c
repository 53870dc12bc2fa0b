// This is linked into each compiled pipeline, so that a call leaves Python only once.
// The build defines INPUTS, SCALARS, OUTPUTS, HOST_STAGES, EMBEDDED, CUDA and CUBLAS, and DOWNLOADS
// as a string with a 0 or a 1 for each input.

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "HalideRuntime.h"

#if CUDA
#define halide_cuda_get_symbol pool_get_symbol
#define halide_cuda_get_stream pool_get_stream
#include "../runtime/build/pool.c"
#undef halide_cuda_get_symbol
#undef halide_cuda_get_stream
#endif

#define BUFFERS (INPUTS + OUTPUTS)

// lending.py offers an array library's allocator in this form.
struct lender {
    uint64_t (*allocate)(size_t bytes, void *stream);
    void (*free)(uint64_t address);
};

// binding.py packs a call's arguments in this layout.
struct frame {
    const halide_buffer_t *forms;  // These describe the inputs and outputs, with no memory.
    void *stream;
    const struct lender *lender;
    uint64_t addresses[BUFFERS];
    uint64_t scalars[];
};

int pipeline_argv(void **arguments);

static _Thread_local char message[1024];

// Keeps only the first error, since later ones are its consequences.
static void keep_error(void *user_context, const char *text) {
    if (!message[0]) snprintf(message, sizeof message, "%s", text);
}

const char *autoschedule_error(void) {
    return message;
}

static int run(const struct frame *frame, halide_buffer_t *buffers) {
    void *arguments[BUFFERS + SCALARS];
    for (int i = 0; i < BUFFERS; i++) arguments[i < INPUTS ? i : i + SCALARS] = &buffers[i];
    for (int i = 0; i < SCALARS; i++) arguments[INPUTS + i] = (void *)&frame->scalars[i];
    message[0] = 0;
    return pipeline_argv(arguments);
}

static atomic_bool is_warm;

int autoschedule_is_warm(void) {
    return is_warm;
}

// Halide uploads an embedded Buffer on first use, unlocked and on that call's stream. So no other
// call starts until one has finished on the device.
static int run_safely(const struct frame *frame, halide_buffer_t *buffers) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (is_warm) return run(frame, buffers);
    pthread_mutex_lock(&lock);
    int status = run(frame, buffers);
    if (!status && buffers[INPUTS].device) status = halide_device_sync(NULL, &buffers[INPUTS]);
    if (!status) is_warm = true;
    pthread_mutex_unlock(&lock);
    return status;
}

#if CUDA

const struct halide_device_interface_t *halide_cuda_device_interface(void);

static void *context;
static _Thread_local void *stream;

#include "graphs.c"

// These two replace the runtime's weak ones. The runtime asks without `create` only to clean up at
// exit, and the context is not its own to clean.
int halide_cuda_acquire_context(void *user_context, void **found, bool create) {
    *found = create ? context : NULL;
    return 0;
}

// A copy or a wait asks for the stream too, and must come after the launches that are held.
int halide_cuda_get_stream(void *user_context, void *its_context, void **found) {
    *found = stream;
    return !argument_sizes && stop_holding(false) ? halide_error_code_gpu_device_error : 0;
}

int pool_get_stream(void *user_context, void *its_context, void **found) {
    *found = stream;
    return 0;
}

static _Thread_local const struct lender *lender;

static int borrow(uint64_t *address, size_t bytes) {
    int status = before_allocating(bytes);
    if (status) return status;
    if (!lender) return allocate(address, bytes);
    *address = lender->allocate(bytes, stream);
    return *address ? 0 : CUDA_ERROR_OUT_OF_MEMORY;
}

static int release(uint64_t address) {
    if (!lender) return keep(address);
    lender->free(address);
    return 0;
}

void *halide_cuda_get_symbol(void *user_context, const char *name) {
    if (!strcmp(name, "cuLaunchKernel")) return hold;
    void *found = pool_get_symbol(user_context, name);
    if (found == (void *)allocate) return borrow;
    return found == (void *)keep ? (void *)free_after_launching : found;
}

#if CUBLAS
#include "cublas.c"
#endif

static size_t bytes_of(const halide_buffer_t *buffer) {
    size_t last = 0;
    for (int d = 0; d < buffer->dimensions; d++) {
        last += (size_t)(buffer->dim[d].extent - 1) * buffer->dim[d].stride;
    }
    return (last + 1) * ((buffer->type.bits + 7) / 8);
}

// A stage on the CPU needs a host side to copy to. Pages that nothing touches cost nothing.
static int run_with_host_sides(const struct frame *frame, halide_buffer_t *buffers) {
    int status = 0;
    message[0] = 0;
    for (int i = 0; i < BUFFERS && !status; i++) {
        if (posix_memalign((void **)&buffers[i].host, 4096, bytes_of(&buffers[i]))) {
            status = halide_error_out_of_memory(NULL);
        }
    }
    // Halide reads these inputs on the CPU for bounds inference, and does not fetch them first.
    for (int i = 0; i < INPUTS && !status; i++) {
        if (DOWNLOADS[i] == '1') status = halide_copy_to_host(NULL, &buffers[i]);
    }
    if (!status) status = run_safely(frame, buffers);
    for (int i = 0; i < BUFFERS && !status; i++) {
        if (buffers[i].flags & halide_buffer_flag_device_dirty) continue;
        status = halide_copy_to_device(NULL, &buffers[i], NULL);
        if (!status) status = halide_device_sync(NULL, &buffers[i]);
    }
    for (int i = 0; i < BUFFERS; i++) free(buffers[i].host);
    return status;
}

int autoschedule_call_on_device(const struct frame *frame) {
    halide_buffer_t buffers[BUFFERS];
    for (int i = 0; i < BUFFERS; i++) {
        buffers[i] = frame->forms[i];
        buffers[i].device = frame->addresses[i];
        buffers[i].device_interface = halide_cuda_device_interface();
        buffers[i].flags = halide_buffer_flag_device_dirty;
    }
    autoschedule_begin_call();
    // Memory is reused on the same stream, but handle 2 is another stream on each thread.
    // The legacy stream, 1, is ordered with all of them.
    stream = frame->stream == (void *)2 ? (void *)1 : frame->stream;
    // Only memory that this call frees may be borrowed. An embedded Buffer outlives the first call,
    // and a stage on the CPU may allocate or keep memory of its own.
    bool uploads = EMBEDDED && !is_warm;
    lender = HOST_STAGES || uploads ? NULL : frame->lender;
    if (!HOST_STAGES && !CUBLAS) start_holding();
    int status = HOST_STAGES ? run_with_host_sides(frame, buffers) : run_safely(frame, buffers);
    int launched = stop_holding(!status);
    if (launched && !status) {
        snprintf(message, sizeof message, "CUDA error %d at a kernel's launch", launched);
        status = halide_error_code_gpu_device_error;
    }
    if (uploads && frame->lender) halide_cuda_release_unused_device_allocations(NULL);
    lender = NULL;
    stream = NULL;
    return status;
}

#endif

int autoschedule_call_on_host(const struct frame *frame) {
    halide_buffer_t buffers[BUFFERS];
    for (int i = 0; i < BUFFERS; i++) {
        buffers[i] = frame->forms[i];
        buffers[i].host = (uint8_t *)(uintptr_t)frame->addresses[i];
    }
#if CUDA
    autoschedule_begin_call();
#endif
    int status = run_safely(frame, buffers);
    for (int i = INPUTS; i < BUFFERS && !status; i++) {
        status = halide_copy_to_host(NULL, &buffers[i]);
    }
    for (int i = 0; i < BUFFERS; i++) halide_device_free(NULL, &buffers[i]);
    return status;
}

void autoschedule_start(void *cuda_context) {
    halide_set_error_handler(keep_error);
#if CUDA
    context = cuda_context;
    find_graph_functions();
#endif
}
