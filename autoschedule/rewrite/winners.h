// Finds the last step that reaches each point, or the first, by scatters of maxima, one RVar at a
// time from the outermost. `winner` gets its RVars, and the result says whether there is one.
static Expr find_winners(const Function &f, Stage pass, const std::map<size_t, ir::Interval> &limits,
                         bool firsts, Values &winner) {
    Exprs at = vars(f.args());
    Expr reached = in_range(limits, at);
    for (auto r = pass.rvars.rbegin(); r != pass.rvars.rend(); ++r) {
        const auto ranked = [&](const Expr &step) { return firsts ? r->extent - 1 - step : step; };
        const Function latest = define(f, "latest", f.args(), {-1});
        const Expr step = ranked(var(r->var) - r->min), own = Call::make(latest, pass.args);
        pass.values = {max(own, step)};
        add_update(latest, pass);
        pass.predicate = ir::is_const_one(pass.predicate) ? step == own : pass.predicate && step == own;
        if (winner.empty()) reached = reached && Call::make(latest, at) >= 0;
        winner[r->var] = r->min + ranked(clamp(Call::make(latest, at), 0, r->extent - 1));
    }
    return reached;
}

// Makes a gather of a scatter that overwrites.
static bool winners(const Job &job) {
    const Function &f = job.funcs[0];
    const Stage stage = stage_of(f, job.stage);
    const auto limits = limits_of(f, stage);
    if (limits.empty() || reads(f, stage.args) || reads(f, stage.values) || reads(f, {stage.predicate}) ||
        calls(stage.values, "undef") || calls(stage.values, "scatter_gather") ||
        calls(stage.args, "scatter_gather") || calls(stage.values, "unsafe_promise_clamped"))
        return false;
    Stage last{vars(f.args()), read(f, vars(f.args()))};
    Values winner;
    const Expr reached = find_winners(f, stage, limits, false, winner);
    for (size_t i = 0; i < last.values.size(); i++)
        last.values[i] = select(reached, with(winner, stage.values[i]), last.values[i]);
    finish(job, last);
    return true;
}
