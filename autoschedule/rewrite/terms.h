// Spells a reduction as `f = f op term`, the one form that rfactor() and atomic() are sure to know.
// The job's one size says whether floats are strict.
static bool terms(const Job &job) {
    const Function &f = job.funcs[0];
    Stage stage = stage_of(f, job.stage);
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
