// Gives a Func to each largest part of a step that needs no earlier step. If the steps must keep
// their order, other threads can then work those parts out beforehand.
static bool parts_apart(const Job &job, Stage stage) {
    const Function &f = job.funcs[0];
    if (calls(stage.values, "undef") || calls(stage.values, "scatter_gather") ||
        calls(stage.values, "unsafe_promise_clamped") || calls(stage.args, "unsafe_promise_clamped") ||
        calls(stage.args, "scatter_gather"))
        return false;
    // A branch round each step would keep its loads from starting together with the others.
    const bool is_guarded = !ir::is_const_one(stage.predicate);
    const Expr wanted = std::exchange(stage.predicate, ir::const_true());
    for (int i = 0; i < f.outputs() && is_guarded; i++)
        stage.values[i] = step_if(wanted, stage.values[i], read(f, stage.args)[i]);
    const auto is_read = [](const Expr &e) { return e.as<Call>() && e.as<Call>()->call_type == Call::Halide; };
    std::map<Expr, Expr, ir::IRGraphDeepCompare> named;
    for (Expr &value : stage.values)
        value = transform(value, [&](const Expr &e) {
            if (read_of(f, e)) return e;
            if (reads(f, {e})) return Expr();
            const bool is_quick_cast = e.as<ir::Cast>() && e.type() != ::Halide::Float(64);
            const Expr bare = is_quick_cast ? e.as<ir::Cast>()->value : e;
            if (is_read(bare) || !contains({e}, is_read)) return e;
            if (!named.count(e)) named[e] = as_func(f, stage, "term", {e})[0];
            return named[e];
        });
    if (named.empty() && !is_guarded) return false;
    set_stage(f, job.stage, stage);
    return true;
}

// Spells a reduction as `f = f op term`, the one form that rfactor() and atomic() are sure to know.
// The job's first size says whether floats are strict. With a second, the steps keep their order.
static bool terms(const Job &job) {
    const Function &f = job.funcs[0];
    Stage stage = stage_of(f, job.stage);
    if (job.sizes.size() > 1) return parts_apart(job, stage);
    const auto elements = elements_of(f, stage, job.sizes.at(0));
    for (const Element &each : elements) {
        const bool is_bool = each.term.type().is_bool();
        const bool is_logic = each.op == Op::And || each.op == Op::Or;
        if (each.op == Op::None || each.op == Op::Xor || is_bool != is_logic) return false;
    }
    if (elements.empty()) return false;
    const Exprs running = read(f, stage.args);
    for (size_t i = 0; i < elements.size(); i++) {
        // Halide would simplify `f + -term` back to a subtraction, were the term not a Func.
        const Expr term = as_func(f, stage, "term", {elements[i].term})[0];
        stage.values[i] = combine(elements[i].op, running[i], term);
    }
    set_stage(f, job.stage, stage);
    return true;
}
