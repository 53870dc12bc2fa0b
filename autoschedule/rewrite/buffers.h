// Makes an update's values read copies of their data, which later rewrites may read at any step
// without asking more of an input.
static bool buffers(const Job &job) {
    const Function &f = job.funcs[0];
    Stage stage = stage_of(f, job.stage);
    const auto nests = [&](const Expr &e) { return is_datum(e) && reads(f, e.as<Call>()->args); };
    if (!is_plain(stage) || reads(f, {stage.predicate}) || contains(stage.values, nests)) return false;
    stage.values = through_copies(f, stage, stage.values);
    set_stage(f, job.stage, stage);
    return true;
}
