// Where an update reads a point that only a later step stores, it reads a copy of what came before
// the update. The job's one size says whether `f` may be written over its input.
static bool futures(const Job &job) {
    const Function &f = job.funcs[0];
    Stage stage = stage_of(f, job.stage);
    Walk walk;
    if (!find_walk(f, job.stage, stage, walk)) return false;
    const auto is_ahead = [&](const Expr &e) { return read_of(f, e) && walk.direction(read_of(f, e)) > 0; };
    if (!contains(stage.values, is_ahead)) return false;
    const Function before = copy_before(f, job.stage, "before");
    if (job.sizes.at(0)) Func(before).compute_root();
    for (Expr &value : stage.values)
        value = transform(value, [&](const Expr &e) {
            return is_ahead(e) ? read(before, read_of(f, e)->args)[read_of(f, e)->value_index] : Expr();
        });
    set_stage(f, job.stage, stage);
    set_start(f, job.stage - 1, read(before, vars(f.args())));
    return true;
}
