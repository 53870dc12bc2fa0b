// These guess at a run's integers from the pipeline's estimates. A wrong guess costs only speed,
// since whatever is assumed from it is tested when the kernel runs.
struct Guesser : ::Halide::Internal::IRMutator {
    using IRMutator::visit;
    std::map<std::string, Expr> lets, known;  // These are the host's variables, and their guesses.
    std::map<std::string, std::string> sizes;  // A Param has its value, and a buffer its mins and extents.

    Expr expected(const std::string &name, int place, const Expr &estimate, int usual) {
        std::istringstream listed(sizes[name.substr(0, name.find_first_of("$."))]);
        int value = 0;
        for (int n = 0; n <= place; n++) listed >> value;
        return listed ? value : estimate.defined() ? guess(estimate) : usual;
    }

    Expr guess(const Expr &e) { return simplify(mutate(e)); }

    Expr visit(const Variable *op) override {
        if (op->type.is_handle() || op->image.defined()) return op;
        if (known.count(op->name)) return known[op->name];
        if (lets.count(op->name)) return known[op->name] = guess(lets[op->name]);
        if (!op->param.defined() || op->param.is_buffer()) return op;
        return guess(cast(op->type, expected(op->name, 0, op->param.estimate(), 4)));
    }

    // A buffer with no estimates is taken to be large and dense, and to start at zero.
    Expr visit(const Call *op) override {
        const bool is_min = op->name == Call::buffer_get_min, is_extent = op->name == Call::buffer_get_extent;
        if (!is_min && !is_extent && op->name != Call::buffer_get_stride) return IRMutator::visit(op);
        const Variable *buffer = op->args[0].as<Variable>();
        if (!buffer || !is_const(op->args[1])) return op;
        const auto &param = buffer->param;
        const auto extent = [&](int d) { return expected(buffer->name, 2 * d + 1, param.defined() ? param.extent_constraint_estimate(d) : Expr(), 4096); };
        const int dim = int(*as_const_int(op->args[1]));
        if (is_min) return expected(buffer->name, 2 * dim, param.defined() ? param.min_constraint_estimate(dim) : Expr(), 0);
        if (is_extent) return extent(dim);
        ::Halide::Expr stride = 1;
        for (int d = 0; d < dim; d++) stride = simplify(stride * extent(d) % (1 << 16));
        return stride;
    }
} guesser;

// Each sample is one block of the grid, and gives its index along each axis.
std::vector<std::map<std::string, Expr>> samples = std::vector<std::map<std::string, Expr>>(32);

// The samples are spread evenly along each axis, in an order that differs between the axes.
void sample_blocks(const For *loop) {
    const auto extent = as_const_int(guesser.guess(loop->extent));
    const double step = std::sqrt(2.0 + samples[0].size() * samples[0].size());
    for (size_t n = 0; n < samples.size(); n++)
        samples[n][loop->name] = int(std::fmod((n + 0.5) * step, 1) * extent.value_or(1));
}

// Returns a bit for each sample at which the condition holds.
uint32_t holding(const Expr &condition) {
    const Expr guessed = guesser.guess(condition);
    uint32_t bits = 0;
    for (size_t n = 0; n < samples.size(); n++) bits |= uint32_t(is_const_one(simplify(substitute(samples[n], guessed)))) << n;
    return bits;
}
