// A libcuda whose memory is the host's. It records launches, and runs none.
// It has two large GPUs and a small one, of which CUDA_VISIBLE_DEVICES may pick some by number.

#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// For the tests to read.
_Atomic int64_t launches, allocations, live_allocations, live_bytes, waits, unsafe_frees;
int64_t last_context, last_stream, last_waited_stream, launches_at_last_wait, last_capability;
int64_t last_arguments[2];
// For the tests to set.
int64_t memory_bytes = 1 << 30, gpu_of_pointers, is_capturing;

static const struct {
    const char *name;
    int multiprocessors, major, minor;
} gpus[] = {{"Large", 132, 9, 0}, {"Large", 132, 9, 0}, {"Small", 30, 7, 5}};
static int visible[3], count = -1;

static _Thread_local int64_t contexts[16];
static _Thread_local int depth;
static _Thread_local int64_t launches_at_last_full_wait;

// For the tests to read what other processes did.
static void note(const char *event, int gpu) {
    FILE *log = getenv("MOCK_LOG") ? fopen(getenv("MOCK_LOG"), "a") : NULL;
    if (log) fprintf(log, "%s %d\n", event, gpu), fclose(log);
}

int cuInit(int flags) {
    if (count >= 0) return 0;
    const char *listed = getenv("CUDA_VISIBLE_DEVICES");
    count = 0;
    for (const char *each = listed ? listed : "0,1,2"; *each; each++) {
        if (*each != ',') visible[count++] = *each - '0';
    }
    return 0;
}

int cuDeviceGetCount(int *found) { *found = count; return 0; }
int cuDeviceGetName(char *name, int size, int gpu) { strcpy(name, gpus[gpu].name); return 0; }
int cuDeviceGetPCIBusId(char *id, int size, int gpu) { return !sprintf(id, "0000:0%d:00.0", gpu); }
int cuDeviceTotalMem_v2(size_t *bytes, int gpu) { *bytes = memory_bytes; return 0; }

int cuDeviceGet(int *gpu, int ordinal) {
    if (ordinal < 0 || ordinal >= count) return 101;
    *gpu = visible[ordinal];
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int gpu) {
    int values[128] = {[1] = 1024, [8] = 49152, [12] = 65536, [16] = gpus[gpu].multiprocessors,
                       [39] = 2048, [75] = gpus[gpu].major, [76] = gpus[gpu].minor,
                       [81] = 65536, [82] = 65536};
    *value = values[attribute];
    return 0;
}

int cuDevicePrimaryCtxRetain(int64_t *context, int gpu) { *context = 100 + gpu; return 0; }
int cuCtxPushCurrent_v2(int64_t context) { contexts[++depth] = context; return 0; }
int cuCtxPopCurrent_v2(int64_t *context) { *context = contexts[depth--]; return 0; }
int cuCtxGetApiVersion(int64_t context, int *version) { return 0; }
int cuCtxSynchronize(void) { launches_at_last_full_wait = launches; return 0; }
int cuModuleGetFunction(int64_t *function, int64_t module) { *function = module; return 0; }
int cuPointerGetAttribute(int *gpu, int attribute) { *gpu = gpu_of_pointers; return attribute != 9; }

int cuCtxCreate_v2(int64_t *context, int flags, int gpu) {
    return cuCtxPushCurrent_v2(*context = 200 + gpu);
}

int cuModuleLoadDataEx(int64_t *module, const char *ptx) {
    int gpu = (*module = contexts[depth]) % 100;
    last_capability = atoi(strstr(ptx, ".target sm_") + strlen(".target sm_"));
    return last_capability <= 10 * gpus[gpu].major + gpus[gpu].minor ? 0 : 218;
}

int cuStreamSynchronize(int64_t stream) {
    waits++, last_waited_stream = stream, launches_at_last_wait = launches;
    return depth ? 0 : 201;
}

int cuMemGetInfo_v2(size_t *free_bytes, size_t *bytes) {
    *free_bytes = memory_bytes - live_bytes, *bytes = memory_bytes;
    return 0;
}

// A block's size is kept in front of it.
int cuMemAlloc_v2(char **memory, size_t bytes) {
    if (live_bytes + bytes > memory_bytes) return 2;
    allocations++, live_allocations++, live_bytes += bytes;
    note("allocate", contexts[depth] % 100);
    *memory = (char *)aligned_alloc(256, (bytes + 511) / 256 * 256) + 256;
    ((size_t *)*memory)[-1] = bytes;
    return 0;
}

int cuMemFree_v2(char *memory) {
    unsafe_frees += !depth || launches_at_last_full_wait != launches;
    live_allocations--, live_bytes -= ((size_t *)memory)[-1];
    note("free", contexts[depth] % 100);
    free(memory - 256);
    return 0;
}

int cuLaunchKernel(int64_t function, int gx, int gy, int gz, int bx, int by, int bz, int shared,
                   int64_t stream, void **arguments) {
    launches++, last_context = contexts[depth], last_stream = stream;
    for (int i = 0; i < 2 && arguments[i]; i++) memcpy(&last_arguments[i], arguments[i], 8);
    note("launch", contexts[depth] % 100);
    return function == contexts[depth] ? 0 : 400;
}

// A graph is a chain of launches, each with a copy of its first two arguments.
_Atomic int64_t graphs_built, graphs_launched, nodes_updated;

struct node {
    int64_t function, arguments[2];
    struct node *next;
};

struct kernel {
    int64_t function;
    unsigned shape[7];
    void **arguments;
};

static void fill(struct node *node, const struct kernel *kernel) {
    node->function = kernel->function;
    for (int i = 0; i < 2 && kernel->arguments[i]; i++) memcpy(&node->arguments[i], kernel->arguments[i], 8);
}

int cuGraphCreate(struct node **graph) { return !(*graph = calloc(1, sizeof **graph)); }
int cuGraphInstantiateWithFlags(void **ready, void *graph) { graphs_built++, *ready = graph; return 0; }
int cuGraphExecDestroy(void *ready) { return 0; }
int cuGraphDestroy(void *graph) { return 0; }

int cuGraphAddKernelNode(struct node **node, struct node *graph, struct node **after, size_t count,
                         const struct kernel *kernel) {
    struct node *last = count ? *after : graph;
    if (last->next || !depth) return 1;
    fill(*node = last->next = calloc(1, sizeof **node), kernel);
    return 0;
}

int cuGraphExecKernelNodeSetParams(void *ready, struct node *node, const struct kernel *kernel) {
    nodes_updated++, fill(node, kernel);
    return 0;
}

int cuGraphLaunch(struct node *ready, int64_t stream) {
    int status = is_capturing;
    for (struct node *node = ready->next; node && !status; node = node->next) {
        void *arguments[] = {&node->arguments[0], &node->arguments[1]};
        status = cuLaunchKernel(node->function, 1, 1, 1, 1, 1, 1, 0, stream, arguments);
    }
    graphs_launched++;
    return status;
}

#define COPY(name) int name(void *to, void *from, size_t bytes) { return !memcpy(to, from, bytes); }
COPY(cuMemcpyHtoD_v2) COPY(cuMemcpyDtoH_v2) COPY(cuMemcpyDtoD_v2)
COPY(cuMemcpyHtoDAsync_v2) COPY(cuMemcpyDtoHAsync_v2) COPY(cuMemcpyDtoDAsync_v2)

int cuMemsetD2D8Async(char *to, size_t pitch, unsigned char byte, size_t width, size_t height,
                      int64_t stream) {
    if (!depth || pitch < width) return 1;
    for (size_t row = 0; row < height; row++) memset(to + row * pitch, byte, width);
    last_stream = stream;
    return 0;
}

int cuStreamIsCapturing(int64_t stream, int *status) { *status = is_capturing; return 0; }
int cuCtxGetCurrent(int64_t *context) { *context = depth ? contexts[depth] : 0; return 0; }

// These must be there, but no test has a use for them.
#define REFUSE(name) int name(void) { return 801; }
REFUSE(cuCtxDestroy_v2) REFUSE(cuProfilerStop) REFUSE(cuCtxGetDevice) REFUSE(cuModuleLoadData)
REFUSE(cuModuleUnload) REFUSE(cuMemcpy3D_v2)

// The same library serves as NVML, whose handles are in the reverse of CUDA's order.
int nvmlInit_v2(void) { return 0; }

int nvmlDeviceGetHandleByPciBusId_v2(const char *id, int64_t *handle) {
    int gpu;
    if (sscanf(id, "0000:%x:00.0", &gpu) != 1) return 6;
    *handle = 10 - gpu;
    return 0;
}

int nvmlDeviceGetTotalEnergyConsumption(int64_t handle, uint64_t *millijoules) {
    note("meter", 10 - handle);
    return 0;
}
