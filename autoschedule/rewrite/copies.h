// Gives each stretch of a scatter of sums its own copy of the table. Unlike rfactor(), it leaves
// each index a plain load, so that the adds are true atomics whatever the signs of the terms.
// The job's sizes are the RVar that is cut, and the number of copies.
static bool copies(const Job &job) {
    const Function &f = job.funcs[0];
    Stage stage = stage_of(f, job.stage);
    const auto elements = elements_of(f, stage, false);
    const auto limits = limits_of(f, stage);
    const size_t cut = job.sizes.at(0);
    if (elements.size() != 1 || elements[0].op != Op::Add || limits.empty() || cut >= stage.rvars.size())
        return false;
    const int count = job.sizes.at(1);
    const ReductionVariable whole = stage.rvars[cut];
    const Expr length = ir::simplify((whole.extent + (count - 1)) / count);
    const Expr zero = identity(Op::Add, f.output_types()[0]);
    Names args = f.args();
    args.push_back(fresh("copy", args));
    const Function table = define(f, "copies", args, {zero});

    const Expr step = var(args.back()) * length + var(whole.var);
    stage.values = {elements[0].term};
    stage = mapped(stage, [&](const Expr &e) {
        return with({{whole.var, whole.min + confined(step, whole.extent)}}, e);
    });
    stage.rvars[cut] = {whole.var, 0, length};
    stage.args.push_back(var(args.back()));
    const Expr term = as_func(table, stage, "term", {select(step < whole.extent, stage.values[0], zero)})[0];
    store_indices(table, stage, limits);
    stage.values = {Call::make(table, stage.args) + term};
    add_update(table, stage);

    const Function total = define(f, "total", f.args(), {zero});
    Stage sum{vars(f.args()), {}, {{ir::unique_name('r'), 0, count}}};
    Exprs part = sum.args;
    part.push_back(var(sum.rvars[0].var));
    sum.values = {Call::make(total, sum.args) + Call::make(table, part)};
    add_update(total, sum);
    join_table(job, elements, limits, [&](const Exprs &at) { return read(total, at); });
    return true;
}
