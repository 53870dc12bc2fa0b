// Takes apart a scatter that carries other values along with its least or greatest key, as a depth
// buffer does. One scatter finds the keys, others find the steps that brought them, and a gather
// does the rest. The job's one size says whether floats are strict.
static bool depths(const Job &job) {
    const Function &f = job.funcs[0];
    const Stage stage = stage_of(f, job.stage);
    const auto elements = elements_of(f, stage, job.sizes.at(0));
    const auto limits = limits_of(f, stage);
    if (elements.size() < 2 || limits.empty() || calls(stage.args, "scatter_gather") ||
        calls(stage.values, "unsafe_promise_clamped"))
        return false;
    const int key = elements[0].key;
    for (const Element &each : elements)
        if (key < 0 || each.key != key) return false;
    const Rule &rule = elements[key].rule;
    const Type type = elements[key].term.type();
    if (rule.nan || type.is_bool() || (type.is_float() && job.sizes.at(0))) return false;

    // Two kernels could round a key differently, and the second would then not find it again.
    const Expr depth = as_func(f, stage, "depth", {elements[key].term})[0];
    if (type.is_float()) Func(Function(depth.as<Call>()->func)).compute_root();
    const Op op = rule.larger ? Op::Max : Op::Min;
    const Function best = define(f, "best", f.args(), {identity(op, type)});
    Stage pass = stage;
    if (!ir::is_const_one(elements[key].gate))
        pass.predicate = ir::is_const_one(pass.predicate) ? elements[key].gate : pass.predicate && elements[key].gate;
    pass.values = {combine(op, Call::make(best, stage.args), depth)};
    add_update(best, pass);
    const Expr is_best = depth == Call::make(best, stage.args);
    pass.predicate = ir::is_const_one(pass.predicate) ? is_best : pass.predicate && is_best;

    Values winner;
    Stage last{vars(f.args()), read(f, vars(f.args()))};
    Expr takes = find_winners(f, pass, limits, !rule.on_tie, winner);
    takes = takes && rule.takes(last.values[key], with(winner, depth));
    for (size_t i = 0; i < elements.size(); i++)
        last.values[i] = select(takes, with(winner, int(i) == key ? depth : elements[i].term), last.values[i]);
    finish(job, last);
    return true;
}
