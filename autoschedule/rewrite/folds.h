// Makes a scan of a recurrence that keeps only its last value, as Horner's rule or a saturating sum
// does, and cuts that into runs.
// The job's sizes are those of runs().
static bool folds(const Job &job) {
    const Function &f = job.funcs[0];
    const Stage stage = stage_of(f, job.stage);
    const Exprs start = stage_of(f, 0).values;
    if (job.stage != 1 || stage.rvars.size() != 1 || pure_vars(f, stage) != f.args() ||
        reads(f, {stage.predicate}) || calls(start, "undef"))
        return false;
    const ReductionVariable &r = stage.rvars[0];
    Names args = f.args();
    args.insert(args.begin(), fresh("step", args));
    const Function steps = define(f, "steps", args, start);
    const auto at = [&](const Expr &step) {
        Exprs place = vars(args);
        place[0] = step;
        return place;
    };
    Stage scan{at(var(r.var)), {}, stage.rvars};
    const Exprs before = read(steps, at(var(r.var) - 1));
    for (const Expr &value : stage.values)
        scan.values.push_back(transform(value, [&](const Expr &e) {
            return read_of(f, e) ? before[read_of(f, e)->value_index] : Expr();
        }));
    add_update(steps, scan);
    if (!ir::is_const_one(stage.predicate) || !(runs({{steps}, 1, job.sizes}) || clamps({{steps}, 1, job.sizes}))) return false;
    set_start(f, 1, read(steps, at(r.min + max(r.extent, 0) - 1)));
    return true;
}
