// Shrinks a reduction's domain to the box that its predicate leaves. Halide then asks as little of
// the inputs without having to solve the predicate, which it cannot once rfactor() has split it.
// If the job has a size, each point has a box of its own, so the domain stays as it is. Unless that
// size says that every read is clamped anyway, the steps get a promise that they are in that box.
static bool domain(const Job &job) {
    const Function &f = job.funcs[0];
    Stage stage = stage_of(f, job.stage);
    if (elements_of(f, stage, false).empty()) return false;
    const bool is_own = !job.sizes.empty();
    if (is_own && job.sizes[0]) {
        stage.predicate = as_func(f, stage, "wanted", {stage.predicate})[0];
        set_stage(f, job.stage, stage);
        return true;
    }
    Exprs steps;
    for (const auto &r : stage.rvars) steps.push_back(var(r.var));
    ir::Stmt nest = ir::Evaluate::make(Call::make(::Halide::Int(32), "box", steps, Call::Halide));
    const ir::Definition &own = f.updates()[job.stage - 1];
    for (const Expr &condition : own.split_predicate()) nest = ir::IfThenElse::make(condition, nest);
    for (const auto &r : stage.rvars)
        nest = ir::For::make(r.var, r.min, r.extent, ir::ForType::Serial, ::Halide::Partition::Auto,
                             ::Halide::DeviceAPI::None, nest);
    const ir::Box box = ir::box_required(nest, "box");
    if (box.size() != steps.size()) return false;
    Values promised;
    for (size_t n = 0; n < steps.size(); n++) {
        if (!box[n].is_bounded()) return false;
        if (is_own) {
            const Expr first = ir::simplify(box[n].min), last = ir::simplify(box[n].max);
            promised[stage.rvars[n].var] = unsafe_promise_clamped(steps[n], first, last);
            continue;
        }
        const Exprs ends = {box[n].min, box[n].max};
        const auto varies = [](const Expr &e) {
            const Variable *v = e.as<Variable>();
            return (v && !v->param.defined()) || (e.as<Call>() && !e.as<Call>()->is_intrinsic());
        };
        if (contains({ir::substitute_in_all_lets(ends[0] + ends[1])}, varies)) return false;
        stage.rvars[n].min = ir::simplify(ends[0]);
        stage.rvars[n].extent = ir::simplify(max(ends[1] - ends[0] + 1, 0));
    }
    for (Expr &value : stage.values) value = with(promised, value);
    stage.predicate = as_func(f, stage, "wanted", {stage.predicate})[0];
    set_stage(f, job.stage, stage);
    return true;
}
