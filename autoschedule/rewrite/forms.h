static bool is_datum(const Expr &e) {
    const Call *call = e.as<Call>();
    return call && (call->call_type == Call::Halide || call->call_type == Call::Image);
}

static Expr both(const Expr &a, const Expr &b) { return ir::is_const_one(a) ? b : a && b; }

// Tests that each step stores one point, and that its values are safe to work out at any step.
static bool is_plain(const Stage &stage) {
    for (const char *name : {"scatter_gather", "unsafe_promise_clamped"})
        if (calls(stage.args, name) || calls(stage.values, name)) return false;
    return true;
}

// Tests that all the steps store to one point for each value of the Vars, and read no other of `f`.
static bool is_fold(const Function &f, const Stage &stage) {
    for (const auto &r : stage.rvars)
        if (uses(stage.args, r.var)) return false;
    Exprs roots = stage.values;
    roots.push_back(stage.predicate);
    return !stage.rvars.empty() && !reads(f, stage.args) && !contains(roots, [&](const Expr &e) {
        return read_of(f, e) && !equal(e, read(f, stage.args)[read_of(f, e)->value_index]);
    });
}

static ir::Interval range_of(const Expr &e, const RVars &rvars) {
    ir::Scope<ir::Interval> loops;
    for (const auto &r : rvars) loops.push(r.var, ir::Interval(r.min, r.min + r.extent - 1));
    return ir::bounds_of_expr_in_scope(ir::simplify(ir::common_subexpression_elimination(e)), loops);
}
