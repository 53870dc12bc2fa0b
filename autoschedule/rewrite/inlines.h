// Writes the definitions of the job's other Funcs into an update of its first, so that a selection
// is seen to compare the very key that it takes.
static bool inlines(const Job &job) {
    const Function &f = job.funcs[0];
    const std::vector<Function> opened(job.funcs.begin() + 1, job.funcs.end());
    for (const Function &each : opened)
        if (each.has_update_definition() || calls(stage_of(each, 0).values, "undef")) return false;
    const std::function<Expr(const Expr &)> rule = [&](const Expr &e) {
        for (const Function &each : opened) {
            const Call *call = read_of(each, e);
            if (!call) continue;
            Values at;
            for (size_t d = 0; d < call->args.size(); d++) at[each.args()[d]] = call->args[d];
            return transform(with(at, stage_of(each, 0).values[call->value_index]), rule);
        }
        return Expr();
    };
    Stage stage = stage_of(f, job.stage);
    for (Expr &value : stage.values) value = transform(value, rule);
    set_stage(f, job.stage, stage);
    return true;
}
