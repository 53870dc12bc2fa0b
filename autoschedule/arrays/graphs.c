// Holds back a call's launches, and makes them as one CUDA graph, which costs the host and the GPU
// less. Halide's host code still runs at every call, so the graph is only ever updated to match it.
// call.c includes this, and the linker sends the pipeline's launches to __wrap_halide_cuda_run.

#define FEWEST_LAUNCHES 4
#define MOST_LAUNCHES 20000
// Intermediates are not freed until the launch. With more than this, the kernels are long anyway.
#define MOST_HELD_BYTES (32 << 20)
#define MOST_ARGUMENTS 1024  // A kernel takes 4 KB of them.

// The first fields are those of CUDA_KERNEL_NODE_PARAMS.
struct launch {
    void *function;
    unsigned shape[7];  // These are the blocks, the threads and the shared bytes.
    void **pointers, **extra;
    size_t first, count;  // These place its arguments among the words.
};

struct words {
    uint64_t *at;
    size_t count, room;
};

struct launches {
    struct launch *at;
    size_t count, room;
    struct words words;
};

static struct {
    int (*launch)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                  void *stream, void **pointers, void **extra);
    int (*is_capturing)(void *stream, int *status);
    int (*create)(void **graph, unsigned flags);
    int (*add)(void **node, void *graph, void **after, size_t count, const struct launch *);
    int (*instantiate)(void **ready, void *graph, unsigned long long flags);
    int (*update)(void *ready, void *node, const struct launch *);
    int (*start)(void *ready, void *stream);
    int (*destroy_ready)(void *ready);
    int (*destroy)(void *graph);
} graphs;

// One call at a time holds its launches back, and has the lock meanwhile. Others launch at once.
static pthread_mutex_t holding_lock = PTHREAD_MUTEX_INITIALIZER;
static struct launches held, built;  // The graph has the latter.
static struct words unfreed;
static size_t held_bytes;
static uint64_t last_kernels;  // This is a hash of the last call's functions.
static void *graph, *ready, **nodes;
static _Thread_local bool is_holding;
static _Thread_local const size_t *argument_sizes;  // This is set only during a launch.

static int release(uint64_t address);

#define HAS_ROOM(list, more) has_room((void **)&(list).at, &(list).room, (list).count + (more), sizeof *(list).at)

static bool has_room(void **items, size_t *room, size_t count, size_t size) {
    void *larger = count > *room ? realloc(*items, 2 * count * size) : NULL;
    if (larger) *items = larger, *room = 2 * count;
    return count <= *room;
}

static const struct launch *with_pointers(struct launch *launch) {
    static void *pointers[MOST_ARGUMENTS + 1];
    for (size_t i = 0; i < launch->count; i++) pointers[i] = &held.words.at[launch->first + i];
    pointers[launch->count] = NULL;
    launch->pointers = pointers;
    return launch;
}

static void drop_graph(void) {
    if (ready) graphs.destroy_ready(ready);
    if (graph) graphs.destroy(graph);
    free(nodes);
    graph = ready = nodes = NULL;
}

static bool build_graph(void) {
    drop_graph();
    bool fails = !(nodes = malloc(held.count * sizeof *nodes)) || graphs.create(&graph, 0);
    for (size_t n = 0; n < held.count && !fails; n++) {
        fails = graphs.add(&nodes[n], graph, n ? &nodes[n - 1] : NULL, n > 0, with_pointers(&held.at[n]));
    }
    return !fails && !graphs.instantiate(&ready, graph, 0);
}

static bool update_graph(void) {
    for (size_t n = 0; n < held.count; n++) {
        struct launch *now = &held.at[n];
        const uint64_t *words = held.words.at + now->first, *before = built.words.at + now->first;
        bool differs = memcmp(now->shape, built.at[n].shape, sizeof now->shape) ||
                       memcmp(words, before, now->count * sizeof *words);
        if (differs && graphs.update(ready, nodes[n], with_pointers(now))) return false;
    }
    return true;
}

// A graph is slow to build, so that waits until two calls in a row have the same kernels.
static bool started_as_graph(void) {
    uint64_t kernels = 0;
    bool matches = ready && built.count == held.count;
    for (size_t n = 0; n < held.count; n++) {
        kernels = 31 * kernels + (uintptr_t)held.at[n].function;
        matches = matches && built.at[n].function == held.at[n].function;
    }
    bool repeats = kernels == last_kernels;
    last_kernels = kernels;
    if (held.count < FEWEST_LAUNCHES || !(matches || repeats)) return false;
    if (!(matches ? update_graph() : build_graph()) || graphs.start(ready, stream)) {
        drop_graph();
        return false;
    }
    struct launches spare_lists = built;
    built = held, held = spare_lists;
    return true;
}

static void start_holding(void) {
    int status = 0;
    bool may_capture = (uintptr_t)stream > 1;  // The legacy stream cannot.
    if (!graphs.instantiate || (may_capture && (graphs.is_capturing(stream, &status) || status))) return;
    if (!(is_holding = !pthread_mutex_trylock(&holding_lock))) return;
    held.count = held.words.count = unfreed.count = held_bytes = 0;
}

// Makes the launches, and returns the driver's status. `is_whole` says that the call has no more.
static int stop_holding(bool is_whole) {
    if (!is_holding) return 0;
    is_holding = false;
    void *own = context;
    int status = held.count ? driver.push(own) : 0;
    bool is_pushed = held.count && !status;
    bool is_done = is_whole && is_pushed && started_as_graph();
    for (size_t n = 0; !is_done && n < held.count && !status; n++) {
        const struct launch *each = with_pointers(&held.at[n]);
        const unsigned *s = each->shape;
        status = graphs.launch(each->function, s[0], s[1], s[2], s[3], s[4], s[5], s[6], stream,
                               each->pointers, NULL);
    }
    if (is_pushed) driver.pop(&own);
    for (size_t n = 0; n < unfreed.count; n++) release(unfreed.at[n]);
    pthread_mutex_unlock(&holding_lock);
    return status;
}

static int before_allocating(size_t bytes) {
    return is_holding && (held_bytes += bytes) > MOST_HELD_BYTES ? stop_holding(false) : 0;
}

// Another thread could take the memory, and queue work on it before the kernels that are held.
static int free_after_launching(uint64_t address) {
    if (is_holding && HAS_ROOM(unfreed, 1)) return unfreed.at[unfreed.count++] = address, 0;
    int status = stop_holding(false), other = release(address);
    return status ? status : other;
}

static int hold(void *function, unsigned x, unsigned y, unsigned z, unsigned i, unsigned j, unsigned k,
                unsigned shared, void *its_stream, void **pointers, void **extra) {
    size_t count = 0;
    while (is_holding && argument_sizes[count]) count++;
    if (is_holding && held.count < MOST_LAUNCHES && count <= MOST_ARGUMENTS && HAS_ROOM(held, 1) &&
        HAS_ROOM(held.words, count)) {
        held.at[held.count++] = (struct launch){function, {x, y, z, i, j, k, shared}, NULL, NULL, held.words.count, count};
        for (size_t n = 0; n < count; n++) {
            uint64_t *word = &held.words.at[held.words.count++];
            *word = 0, memcpy(word, pointers[n], argument_sizes[n]);
        }
        return 0;
    }
    int status = stop_holding(false);
    return status ? status : graphs.launch(function, x, y, z, i, j, k, shared, its_stream, pointers, extra);
}

#define RUN(name) \
    int name(void *user, void *state, const char *entry, int x, int y, int z, int i, int j, int k, \
             int shared, size_t sizes[], void *arguments[], int8_t is_buffer[])
RUN(__real_halide_cuda_run);

RUN(__wrap_halide_cuda_run) {
    argument_sizes = sizes;
    int status = __real_halide_cuda_run(user, state, entry, x, y, z, i, j, k, shared, sizes, arguments, is_buffer);
    argument_sizes = NULL;
    return status;
}

// Drivers before CUDA 11.4 lack the last of these, and get no graphs.
static void find_graph_functions(void) {
    graphs.launch = halide_get_symbol("cuLaunchKernel");
    graphs.is_capturing = halide_get_symbol("cuStreamIsCapturing");
    graphs.create = halide_get_symbol("cuGraphCreate");
    graphs.add = halide_get_symbol("cuGraphAddKernelNode");
    graphs.update = halide_get_symbol("cuGraphExecKernelNodeSetParams");
    graphs.start = halide_get_symbol("cuGraphLaunch");
    graphs.destroy_ready = halide_get_symbol("cuGraphExecDestroy");
    graphs.destroy = halide_get_symbol("cuGraphDestroy");
    graphs.instantiate = halide_get_symbol("cuGraphInstantiateWithFlags");
}
