// Makes two scans of a summed-area table that is spelled as `term + left + above - corner`. The
// first sums each row, which gives how much each point exceeds the one above it.
// The job's sizes say whether floats are strict, and whether `f` may be written over its input.
static bool areas(const Job &job) {
    const Function &f = job.funcs[0];
    const Stage stage = stage_of(f, job.stage);
    const Type type = f.output_types()[0];
    Walk walk;
    if (f.outputs() != 1 || stage.rvars.size() != 2 || !find_walk(f, job.stage, stage, walk) ||
        type.is_bool() || (type.is_float() && (job.sizes.at(0) || type.bits() < 32)))
        return false;
    const auto is_earlier = [&](const Expr &e) { return read_of(f, e) && walk.direction(read_of(f, e)) < 0; };
    const Expr linear = homogeneous(stage.values[0], is_earlier);
    std::map<std::vector<int>, int> weights = {{{-1, 0}, 1}, {{0, -1}, 1}, {{-1, -1}, -1}};
    const auto is_further = [&](const Expr &e) { return is_earlier(e) && !weights.count(walk.offsets(read_of(f, e))); };
    if (!linear.defined() || contains(stage.values, is_further)) return false;
    for (const auto &each : weights) {
        const Expr alone = transform(linear, [&](const Expr &e) {
            return is_earlier(e) ? make_const(type, walk.offsets(read_of(f, e)) == each.first) : Expr();
        });
        if (!equal(ir::simplify(alone), ir::simplify(cast(type, each.second)))) return false;
    }

    const Function before = copy_before(f, job.stage, "before");
    const auto back = [&](Exprs at, size_t n) {
        at[walk.dims[n]] -= walk.signs[n];
        return at;
    };
    const Exprs here = vars(f.args());
    const Function rows = define(f, "rows", f.args(), {read(before, here)[0] - read(before, back(here, 1))[0]});
    const Expr term = transform(stage.values[0], [&](const Expr &e) {
        return is_earlier(e) ? make_const(type, 0) : read_of(f, e) ? read(before, read_of(f, e)->args)[0] : Expr();
    });
    add_update(rows, {stage.args, {read(rows, back(stage.args, 0))[0] + term}, stage.rvars});
    if (job.sizes.at(1)) Func(rows).compute_root();
    set_stage(f, job.stage, {stage.args, {read(f, back(stage.args, 1))[0] + read(rows, stage.args)[0]}, stage.rvars});
    set_start(f, job.stage - 1, read(before, here));
    return true;
}
