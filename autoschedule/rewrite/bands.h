// Cuts a scatter's table into bands that fit in shared memory. Each band goes through every step,
// and takes those that fall in it.
// The job's sizes are the dimension that is cut, and a band's extent in it.
static bool bands(const Job &job) {
    const Function &f = job.funcs[0];
    Stage stage = stage_of(f, job.stage);
    const auto elements = elements_of(f, stage, false);
    const auto limits = limits_of(f, stage);
    const int d = job.sizes.at(0), size = job.sizes.at(1);
    if (elements.size() != 1 || elements[0].op == Op::None || !limits.count(d)) return false;
    const Op op = elements[0].op;
    Names args = f.args();
    args.push_back(fresh("band", args));
    const Function table = define(f, "bands", args, {identity(op, f.output_types()[0])});
    const Expr band = as_func(f, stage, "band", {stage.args[d] / size})[0];
    stage.predicate = stage.predicate && band == var(args.back());
    stage.args[d] = stage.args[d] % size;
    stage.args.push_back(var(args.back()));
    stage.values = {combine(op, Call::make(table, stage.args), elements[0].term)};
    add_update(table, stage);
    join_table(job, elements, limits, [&](Exprs at) {
        at.push_back(at[d] / size);
        at[d] = at[d] % size;
        return read(table, at);
    });
    return true;
}
