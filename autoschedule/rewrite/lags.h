// Takes apart a recurrence that reaches back by one distance, which may be a Param, into that many
// interleaved lines. Each reaches back by one step, and keeps the order of its steps.
// The job's one size says whether `f` may be written over its input.
static bool lags(const Job &job) {
    const Function &f = job.funcs[0];
    const Stage stage = stage_of(f, job.stage);
    const Names others = pure_vars(f, stage);
    if (stage.rvars.size() != 1 || others.size() + 1 != stage.args.size() ||
        !ir::is_const_one(stage.predicate) || calls(stage.values, "scatter_gather") ||
        calls(stage.values, "unsafe_promise_clamped") || uses_undef(f, job.stage))
        return false;
    const ReductionVariable &walk = stage.rvars[0];
    size_t dim = 0;
    while (is_var(stage.args[dim], f.args()[dim])) dim++;
    const auto varies = [](const Expr &e) {
        const Variable *v = e.as<Variable>();
        return (v && !v->param.defined()) || (e.as<Call>() && !e.as<Call>()->is_intrinsic());
    };
    const auto origin = [&](const Expr &index) { return with({{walk.var, 0}}, index); };
    const auto slope = [&](const Expr &index) {
        const Expr change = ir::simplify(with({{walk.var, var(walk.var) + 1}}, index) - index);
        return contains({origin(index)}, varies) ? 0 : ir::as_const_int(change).value_or(0);
    };
    const int64_t sign = slope(stage.args[dim]);
    if (std::abs(sign) != 1) return false;

    const auto lag_of = [&](const Call *call) {
        return ir::simplify(origin(stage.args[dim] - call->args[dim]) * int(sign));
    };
    Expr lag;
    const auto is_irregular = [&](const Expr &e) {
        const Call *call = read_of(f, e);
        for (size_t d = 0; call && d < stage.args.size(); d++)
            if (d == dim ? slope(call->args[d]) != sign : !equal(call->args[d], stage.args[d])) return true;
        if (!call || ir::is_const_zero(lag_of(call))) return false;
        if (!lag.defined()) lag = lag_of(call);
        return !equal(lag, lag_of(call));
    };
    if (contains(stage.values, is_irregular) || !lag.defined()) return false;

    // If the lag is not positive, no step reads an earlier one's result, and each is a line alone.
    const Expr count = ir::simplify(max(max(lag, 1), walk.extent * (1 - clamp(lag, 0, 1))));
    const Function before = copy_before(f, job.stage, "before");
    Names args = f.args();
    args[dim] = fresh("line", f.args());
    args.insert(args.begin() + dim + 1, fresh("lap", f.args()));
    const auto at = [&](const Expr &line, const Expr &lap) {
        Exprs found = vars(args);
        found[dim] = line;
        found[dim + 1] = lap;
        return found;
    };
    const auto values_at = [&](const Expr &step, const Exprs &earlier) {
        Exprs values;
        for (const Expr &value : stage.values) {
            const Expr rewired = transform(value, [&](const Expr &e) {
                const Call *call = read_of(f, e);
                if (!call) return Expr();
                const bool is_earlier = !earlier.empty() && !ir::is_const_zero(lag_of(call));
                return is_earlier ? earlier[call->value_index] : Call::make(before, call->args, call->value_index);
            });
            values.push_back(with({{walk.var, walk.min + confined(step, walk.extent)}}, rewired));
        }
        return values;
    };
    const Expr line = var(args[dim]);
    const Function lines = define(f, "lines", args, values_at(line, {}));
    Stage walked{{}, {}, {{ir::unique_name('r'), 1, ir::simplify(max((walk.extent - 1) / count, 1))}}};
    const Expr lap = var(walked.rvars[0].var);
    walked.args = at(line, lap);
    walked.values = values_at(lap * count + line, read(lines, at(line, lap - 1)));
    add_update(lines, walked);
    if (job.sizes.at(0)) Func(lines).compute_root();

    const Expr step = var(walk.var) - walk.min;
    const Exprs results = read(lines, at(confined(step % count, walk.extent), step / count));
    set_stage(f, job.stage, {stage.args, results, stage.rvars});
    set_start(f, job.stage - 1, read(before, vars(f.args())));
    return true;
}
