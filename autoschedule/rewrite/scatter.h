// Returns the interval that Halide infers for each index of an update that is not a pure Var, or
// an empty map if one of them is unbounded.
static std::map<size_t, ir::Interval> limits_of(const Function &f, const Stage &stage) {
    const auto producers = ir::build_environment({f});
    const auto order = ir::topological_order({f}, producers);
    const auto values = ir::compute_function_value_bounds(order, producers);
    ir::Scope<ir::Interval> loops;
    for (const auto &r : stage.rvars) loops.push(r.var, ir::Interval(r.min, r.min + r.extent - 1));
    std::map<size_t, ir::Interval> limits;
    for (size_t d = 0; d < stage.args.size(); d++) {
        if (is_var(stage.args[d], f.args()[d])) continue;
        const Expr index = ir::common_subexpression_elimination(stage.args[d]);
        const ir::Interval found = ir::bounds_of_expr_in_scope(index, loops, values);
        if (!found.is_bounded()) return {};
        limits[d] = ir::Interval(ir::simplify(found.min), ir::simplify(found.max));
    }
    const bool is_guarded = !ir::is_const_one(stage.predicate);
    if (is_guarded && calls(stage.args, "unsafe_promise_clamped")) return {};
    return limits;
}

// Tests that each step of a scatter reads only the point that it stores, and only for its value.
static bool stays_in_its_cell(const Function &f, const Stage &stage) {
    const auto is_elsewhere = [&](const Expr &e) {
        const Call *call = read_of(f, e);
        for (size_t d = 0; call && d < stage.args.size(); d++)
            if (!equal(call->args[d], stage.args[d])) return true;
        return false;
    };
    return !stage.rvars.empty() && !reads(f, stage.args) && !reads(f, {stage.predicate}) &&
           !contains(stage.values, is_elsewhere) && !calls(stage.values, "undef") &&
           !calls(stage.values, "scatter_gather") && !calls(stage.args, "scatter_gather");
}

// Stores 32-bit integers in a Func of their own, and returns loads of them. They are stored as
// floats, since Halide clamps an integer of known range in a load's address, but not in a store's.
static Exprs stored(const Function &f, const Stage &stage, const Exprs &words) {
    Exprs loads;
    for (const Expr &word : words) loads.push_back(reinterpret(::Halide::Float(32), word));
    loads = as_func(f, stage, "key", loads);
    // Halide never inlines a Func that has an update, so even in a thread's array these stay loads.
    Function key(loads[0].as<Call>()->func);
    key.define_update(vars(key.args()), read(key, vars(key.args())));
    for (size_t i = 0; i < words.size(); i++) loads[i] = reinterpret(words[i].type(), loads[i]);
    return loads;
}

// Halide gives a true atomic add only if it sees that the load and the store have one address,
// which it is sure to when each index is a plain load.
static void store_indices(const Function &f, Stage &stage,
                          const std::map<size_t, ir::Interval> &limits) {
    std::vector<size_t> dims;
    Exprs indices;
    for (const auto &[d, limit] : limits) {
        if (stage.args[d].as<Variable>() || ir::is_const(stage.args[d])) continue;
        dims.push_back(d);
        indices.push_back(stage.args[d]);
    }
    // Indices that follow different RVars, as the taps of a warp do, take less room apart.
    bool are_apart = false;
    for (const auto &r : stage.rvars)
        for (const Expr &index : indices) are_apart |= uses({index}, r.var) != uses(indices, r.var);
    if (are_apart) {
        for (Expr &index : indices) index = stored(f, stage, {index})[0];
    } else if (!dims.empty()) {
        indices = stored(f, stage, indices);
    }
    for (size_t n = 0; n < dims.size(); n++) {
        const ir::Interval &limit = limits.at(dims[n]);
        stage.args[dims[n]] = unsafe_promise_clamped(indices[n], limit.min, limit.max);
    }
}

// Returns whether the point `at` is within the limits, and then clamps it to them.
static Expr in_range(const std::map<size_t, ir::Interval> &limits, Exprs &at) {
    Expr inside = ir::const_true();
    for (const auto &[d, limit] : limits) {
        inside = inside && at[d] >= limit.min && at[d] <= limit.max;
        at[d] = clamp(at[d], limit.min, limit.max);
    }
    return inside;
}

// Replaces a scatter by a pure update that joins in what `table` gives for each point in range.
static void join_table(const Job &job, const std::vector<Element> &elements,
                       const std::map<size_t, ir::Interval> &limits,
                       const std::function<Exprs(const Exprs &)> &table) {
    const Function &f = job.funcs[0];
    Stage stage{vars(f.args()), read(f, vars(f.args()))};
    Exprs at = stage.args;
    const Expr inside = in_range(limits, at);
    const Exprs found = table(at);
    for (size_t i = 0; i < found.size(); i++) {
        const Expr joined = combine(elements[i].op, stage.values[i], found[i]);
        stage.values[i] = select(inside, joined, stage.values[i]);
    }
    finish(job, stage);
}
