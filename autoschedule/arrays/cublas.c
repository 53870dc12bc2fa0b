// Implements the extern stage that rewrite/cublas.h makes of a product. call.c includes this file,
// and the build defines CUBLAS as the bytes of workspace to give the library.

#include <limits.h>

// These are the values in cublas_api.h and library_types.h.
enum { CUBLAS_OP_N = 0, CUBLAS_OP_T = 1, CUBLAS_COMPUTE_32F = 68, CUBLAS_GEMM_DEFAULT = -1 };
enum { CUDA_R_32F = 0, CUDA_R_16F = 2, CUDA_R_16BF = 14 };

// An operand's layout has four bits for each dimension, which name one of the result's or this one.
enum { SUMMED = 15, MOST_DIMENSIONS = 7 };

// cublas.py fills one of these for each GPU, and every pipeline on that GPU shares it.
struct cublas {
    void *handle;
    pthread_mutex_t *lock;  // The handle holds one stream and one workspace at a time.
    int (*set_stream)(void *handle, void *stream);
    int (*set_workspace)(void *handle, uint64_t address, size_t bytes);
    int (*gemm)(void *handle, int transa, int transb, int m, int n, int k, const void *alpha,
                uint64_t a, int a_type, int lda, uint64_t b, int b_type, int ldb, const void *beta,
                uint64_t c, int c_type, int ldc, int compute_type, int algorithm);
    int (*gemm_batched)(void *handle, int transa, int transb, int m, int n, int k, const void *alpha,
                        uint64_t a, int a_type, int lda, long long stride_a, uint64_t b, int b_type,
                        int ldb, long long stride_b, const void *beta, uint64_t c, int c_type,
                        int ldc, long long stride_c, int count, int compute_type, int algorithm);
    const char *(*status_name)(int status);
    int (*clear)(uint64_t address, size_t pitch, unsigned char byte, size_t width, size_t height,
                 void *stream);
    int (*is_capturing)(void *stream, int *status);
};

static const struct cublas *cublas;

void autoschedule_use_cublas(const struct cublas *found) {
    if (cublas) return;
    // This fills the pool's `driver`, which Halide's runtime may have had no cause to do.
    halide_cuda_get_symbol(NULL, "cuMemAlloc_v2");
    cublas = found;
}

enum { A, B, C };

// A walk along one axis moves each of the three buffers by so many elements a step.
struct walk {
    int64_t extent, strides[3];
};

struct product {
    const halide_buffer_t *buffers[3];
    uint64_t origins[3];
    bool is_transposed[2];
    struct walk rows, columns, steps, batches[MOST_DIMENSIONS];
    int batch_count;
};

static int axis_of(int layout, int d) {
    return layout >> 4 * d & 15;
}

static int bytes_in(const halide_buffer_t *buffer) {
    return buffer->type.bits / 8;
}

static int type_of(const halide_buffer_t *buffer) {
    if (buffer->type.code == halide_type_bfloat) return CUDA_R_16BF;
    return buffer->type.bits == 16 ? CUDA_R_16F : CUDA_R_32F;
}

// Halide passes one buffer for both operands if they are the same, and then the regions are joined.
static void ask(halide_buffer_t *operand, int layout, const halide_buffer_t *result,
                halide_dimension_t steps, bool joins) {
    // No kernel can fill an empty Func. An input comes with its memory, and may be left unread.
    if (steps.extent < 1) steps.extent = !operand->host && !operand->device;
    for (int d = 0; d < operand->dimensions; d++) {
        int axis = axis_of(layout, d);
        halide_dimension_t wanted = axis == SUMMED ? steps : result->dim[axis], *dim = &operand->dim[d];
        int low = wanted.min, end = wanted.min + wanted.extent;
        if (joins && dim->min < low) low = dim->min;
        if (joins && dim->min + dim->extent > end) end = dim->min + dim->extent;
        dim->min = low, dim->extent = end - low;
    }
}

// Halide pads a result whose readers round their loops up, and asks no more of the operands for it.
static halide_dimension_t covered(halide_dimension_t dim, int axis, const halide_buffer_t *operand,
                                  int layout) {
    for (int d = 0; d < operand->dimensions; d++) {
        if (axis_of(layout, d) != axis) continue;
        int end = dim.min + dim.extent, its_end = operand->dim[d].min + operand->dim[d].extent;
        if (dim.min < operand->dim[d].min) dim.min = operand->dim[d].min;
        dim.extent = (end < its_end ? end : its_end) - dim.min;
    }
    return dim;
}

static bool continues(const struct walk *inner, const struct walk *outer) {
    for (int i = A; i <= C; i++) {
        if (outer->strides[i] != inner->extent * inner->strides[i]) return false;
    }
    return inner->extent * outer->extent <= INT_MAX;
}

// Joins what axes it can, since one call takes only one batch.
static void add_batch(struct product *p, const struct walk *walk) {
    struct walk *last = p->batch_count ? &p->batches[p->batch_count - 1] : NULL;
    if (!p->is_transposed[B] && continues(&p->columns, walk)) {
        p->columns.extent *= walk->extent;
    } else if (last && continues(last, walk)) {
        last->extent *= walk->extent;
    } else {
        p->batches[p->batch_count++] = *walk;
    }
}

static struct product describe(const halide_buffer_t *a, const halide_buffer_t *b,
                               const halide_buffer_t *c, const int layouts[2], int columns,
                               halide_dimension_t steps) {
    struct product p = {.buffers = {a, b, c}, .origins = {a->device, b->device, c->device}};
    struct walk walks[SUMMED + 1] = {[SUMMED] = {.extent = steps.extent}};
    int64_t firsts[SUMMED + 1] = {[SUMMED] = steps.min};
    for (int d = 0; d < c->dimensions; d++) {
        halide_dimension_t dim = covered(covered(c->dim[d], d, a, layouts[A]), d, b, layouts[B]);
        walks[d] = (struct walk){dim.extent, {[C] = dim.stride}};
        firsts[d] = dim.min;
        p.origins[C] += (firsts[d] - c->dim[d].min) * dim.stride * bytes_in(c);
    }
    for (int i = A; i <= B; i++) {
        const halide_buffer_t *operand = p.buffers[i];
        for (int d = 0; d < operand->dimensions; d++) {
            int axis = axis_of(layouts[i], d);
            int64_t stride = walks[axis].strides[i] = operand->dim[d].stride;
            p.origins[i] += (firsts[axis] - operand->dim[d].min) * stride * bytes_in(operand);
        }
    }
    // cuBLAS's matrices are in column order, so each one's rows lie along its first dimension.
    p.is_transposed[A] = axis_of(layouts[A], 0) == SUMMED;
    p.is_transposed[B] = axis_of(layouts[B], 0) != SUMMED;
    p.rows = walks[0], p.columns = walks[columns], p.steps = walks[SUMMED];
    for (int d = 1; d < c->dimensions; d++) {
        if (d != columns && walks[d].extent > 1) add_batch(&p, &walks[d]);
    }
    // cuBLAS takes the longest batch, and the host walks any others.
    if (!p.batch_count) p.batches[p.batch_count++].extent = 1;
    for (int n = 1; n < p.batch_count; n++) {
        struct walk walk = p.batches[n];
        if (walk.extent > p.batches[0].extent) p.batches[n] = p.batches[0], p.batches[0] = walk;
    }
    return p;
}

static int multiply(const struct product *p, const uint64_t at[3]) {
    const float one = 1, zero = 0;
    const struct walk *batch = p->batches;
    int transa = p->is_transposed[A] ? CUBLAS_OP_T : CUBLAS_OP_N;
    int transb = p->is_transposed[B] ? CUBLAS_OP_T : CUBLAS_OP_N;
    int m = p->rows.extent, n = p->columns.extent, k = p->steps.extent;
    int lda = (p->is_transposed[A] ? p->rows : p->steps).strides[A];
    int ldb = (p->is_transposed[B] ? p->steps : p->columns).strides[B];
    int ldc = p->columns.strides[C], in = type_of(p->buffers[A]), out = type_of(p->buffers[C]);
    if (batch->extent == 1) {
        return cublas->gemm(cublas->handle, transa, transb, m, n, k, &one, at[A], in, lda, at[B], in,
                            ldb, &zero, at[C], out, ldc, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    }
    return cublas->gemm_batched(cublas->handle, transa, transb, m, n, k, &one, at[A], in, lda,
                                batch->strides[A], at[B], in, ldb, batch->strides[B], &zero, at[C],
                                out, ldc, batch->strides[C], batch->extent, CUBLAS_COMPUTE_32F,
                                CUBLAS_GEMM_DEFAULT);
}

static int clear(const struct product *p, const uint64_t at[3]) {
    size_t bytes = bytes_in(p->buffers[C]);
    return cublas->clear(at[C], p->columns.strides[C] * bytes, 0, p->rows.extent * bytes,
                         p->columns.extent, stream);
}

// Acts at each point of the batches from that one on.
static int for_each(const struct product *p, int batch, const uint64_t at[3],
                    int (*act)(const struct product *, const uint64_t *)) {
    if (batch == p->batch_count) return act(p, at);
    int status = 0;
    for (int64_t n = 0; n < p->batches[batch].extent && !status; n++) {
        uint64_t moved[3];
        for (int i = A; i <= C; i++) {
            moved[i] = at[i] + n * p->batches[batch].strides[i] * bytes_in(p->buffers[i]);
        }
        status = for_each(p, batch + 1, moved, act);
    }
    return status;
}

static int fail(const char *what, const char *why, int status) {
    char text[256];
    snprintf(text, sizeof text, "%s: %s %d (cublas=False does without cuBLAS)", what, why, status);
    halide_error(NULL, text);
    return halide_error_code_generic_error;
}

static int multiply_all(const struct product *p) {
    // A lender is slow to ask, but a graph must own its workspace and cannot ask the driver for it.
    int is_captured = 0, status;
    if (lender) cublas->is_capturing(stream, &is_captured);
    uint64_t workspace;
    if ((status = (is_captured ? borrow : allocate)(&workspace, CUBLAS))) {
        return fail("there is no memory for cuBLAS's workspace", "CUDA error", status);
    }
    pthread_mutex_lock(cublas->lock);
    // Setting the stream forgets the workspace, so it comes first.
    status = cublas->set_stream(cublas->handle, stream);
    if (!status) status = cublas->set_workspace(cublas->handle, workspace, CUBLAS);
    if (!status) status = for_each(p, 1, p->origins, multiply);
    pthread_mutex_unlock(cublas->lock);
    (is_captured ? release : keep)(workspace);
    return status ? fail("a product failed", cublas->status_name(status), status) : 0;
}

// `a` moves along the result's first dimension, and `b` along the one that `columns` names.
int autoschedule_product(halide_buffer_t *a, halide_buffer_t *b, int a_layout, int b_layout,
                         int columns, int first_step, int step_count, halide_buffer_t *c) {
    halide_dimension_t steps = {.min = first_step, .extent = step_count};
    if (!c->host && !c->device) {
        // An empty result would have no memory, and so look like this query for bounds.
        for (int d = 0; d < c->dimensions; d++) {
            if (c->dim[d].extent < 1) c->dim[d].extent = 1;
        }
        ask(a, a_layout, c, steps, false);
        ask(b, b_layout, c, steps, a == b);
        return 0;
    }
    // Halide moves neither an extern stage's operands to the device, nor a result that is an output.
    int status = halide_copy_to_device(NULL, a, halide_cuda_device_interface());
    if (!status) status = halide_copy_to_device(NULL, b, halide_cuda_device_interface());
    if (!status) status = halide_copy_to_device(NULL, c, halide_cuda_device_interface());
    if (status) return status;
    c->flags |= halide_buffer_flag_device_dirty;
    struct product p = describe(a, b, c, (int[]){a_layout, b_layout}, columns, steps);
    void *popped;
    if ((status = driver.push(context))) return fail("the GPU is out of reach", "CUDA error", status);
    if (step_count > 0) {
        status = multiply_all(&p);
    } else if ((status = for_each(&p, 0, p.origins, clear))) {
        status = fail("an empty sum cannot be cleared", "CUDA error", status);
    }
    driver.pop(&popped);
    return status;
}
