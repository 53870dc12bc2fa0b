// Keeps the device memory that Halide's CUDA runtime frees, for the next allocation of that size
// on that stream. The runtime's own pool keeps about 32 blocks, so a pipeline with more would
// allocate and free on every call. The functions named halide_ replace the runtime's weak ones.

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

void *halide_get_symbol(const char *name);
int halide_cuda_acquire_context(void *user_context, void **found, bool create);
int halide_cuda_get_stream(void *user_context, void *its_context, void **found);

// A call that has to allocate first frees the spare blocks of other calls, if they have gone unused
// for this many allocating calls, or if they exceed this share of the GPU's memory.
#define KEPT_GENERATIONS 32
#define KEPT_SHARE 0.25
#define CUDA_ERROR_OUT_OF_MEMORY 2

struct block {
    uint64_t address;
    size_t bytes;
    void *stream;  // Kernels on this stream may still be using the block.
    uint64_t call, generation;  // These say when the block was last used.
    struct block *next;
};

static struct {
    int (*allocate)(uint64_t *address, size_t bytes);
    int (*free)(uint64_t address);
    int (*measure)(size_t *free_bytes, size_t *all_bytes);
    int (*push)(void *context);
    int (*pop)(void **context);
    int (*wait)(void);
} driver;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct block *live, *spare;  // Each list has its most recent block first.
static uint64_t generation;  // This counts the calls that had to allocate.
static _Thread_local uint64_t this_call, last_call_to_allocate;

// Marks a new call. Without this, all of a thread's work counts as one call, whose blocks stay.
void autoschedule_begin_call(void) {
    static _Atomic uint64_t calls;
    this_call = ++calls;
}

static void *current_context(void) {
    void *context = NULL;
    halide_cuda_acquire_context(NULL, &context, true);
    return context;
}

static void *current_stream(void) {
    void *stream = NULL;
    halide_cuda_get_stream(NULL, current_context(), &stream);
    return stream;
}

// Rounds a size up to its four highest bits, so that nearby sizes share blocks.
static size_t rounded_up(size_t bytes) {
    size_t step = 256;
    while (16 * step < bytes) step *= 2;
    return (bytes + step - 1) / step * step;
}

static struct block *take(struct block **link) {
    struct block *block = *link;
    if (block) *link = block->next;
    return block;
}

static void put(struct block **list, struct block *block) {
    block->next = *list;
    *list = block;
}

static void give_back(struct block *blocks) {
    if (!blocks) return;
    void *context = current_context();
    driver.push(context);
    driver.wait();  // cuMemFree does not promise to wait for the kernels.
    for (struct block *block; (block = take(&blocks)); free(block)) driver.free(block->address);
    driver.pop(&context);
}

static void trim(void) {
    size_t free_bytes = 0, all_bytes = 0, kept_bytes = 0;
    driver.measure(&free_bytes, &all_bytes);
    struct block *stale = NULL;
    pthread_mutex_lock(&lock);
    generation++;
    for (struct block **link = &spare, *block; (block = *link);) {
        bool is_old = generation - block->generation > KEPT_GENERATIONS;
        if (block->call == this_call) {
            block->generation = generation;
        } else if (is_old || (kept_bytes += block->bytes) > KEPT_SHARE * all_bytes) {
            put(&stale, take(link));
            continue;
        }
        link = &block->next;
    }
    pthread_mutex_unlock(&lock);
    give_back(stale);
}

static int allocate(uint64_t *address, size_t asked) {
    size_t bytes = rounded_up(asked);
    void *stream = current_stream();
    pthread_mutex_lock(&lock);
    struct block **link = &spare;
    while (*link && ((*link)->bytes != bytes || (*link)->stream != stream)) link = &(*link)->next;
    struct block *block = take(link);
    pthread_mutex_unlock(&lock);
    if (!block) {
        if (last_call_to_allocate != this_call) trim();
        last_call_to_allocate = this_call;
        if (!(block = calloc(1, sizeof *block))) return CUDA_ERROR_OUT_OF_MEMORY;
        block->bytes = bytes;
        // If the GPU is full, the runtime releases what is spare and asks again.
        int status = driver.allocate(&block->address, bytes);
        if (status) {
            free(block);
            return status;
        }
    }
    *address = block->address;
    pthread_mutex_lock(&lock);
    put(&live, block);
    pthread_mutex_unlock(&lock);
    return 0;
}

static int keep(uint64_t address) {
    void *stream = current_stream();
    pthread_mutex_lock(&lock);
    struct block **link = &live;
    while (*link && (*link)->address != address) link = &(*link)->next;
    struct block *block = take(link);
    if (block) {
        block->stream = stream;
        block->call = this_call;
        block->generation = generation;
        put(&spare, block);
    }
    pthread_mutex_unlock(&lock);
    return block ? 0 : driver.free(address);  // An extern stage may have allocated it.
}

bool halide_can_reuse_device_allocations(void *user_context) {
    return false;
}

int halide_cuda_release_unused_device_allocations(void *user_context) {
    pthread_mutex_lock(&lock);
    struct block *blocks = spare;
    spare = NULL;
    pthread_mutex_unlock(&lock);
    give_back(blocks);
    return 0;
}

// The runtime asks once for each function of the driver, which drivers.py has loaded globally.
void *halide_cuda_get_symbol(void *user_context, const char *name) {
    if (!strcmp(name, "cuMemFree_v2")) return keep;
    if (strcmp(name, "cuMemAlloc_v2")) return halide_get_symbol(name);
    driver.allocate = halide_get_symbol("cuMemAlloc_v2");
    driver.free = halide_get_symbol("cuMemFree_v2");
    driver.measure = halide_get_symbol("cuMemGetInfo_v2");
    driver.push = halide_get_symbol("cuCtxPushCurrent_v2");
    driver.pop = halide_get_symbol("cuCtxPopCurrent_v2");
    driver.wait = halide_get_symbol("cuCtxSynchronize");
    return allocate;
}
