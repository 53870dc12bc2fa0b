// Gives an update an outermost RVar of one step, which Halide can prove to be parallel.
static bool units(const Job &job) {
    const Function &f = job.funcs[0];
    Stage stage = stage_of(f, job.stage);
    if (stage.rvars.empty()) return false;
    stage.rvars.push_back({ir::unique_name('r'), 0, 1});
    set_stage(f, job.stage, stage);
    return true;
}
