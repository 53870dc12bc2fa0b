// Moves what a predicate asks of data into a select() round each value. An update that takes a step
// only where it is an improvement is then seen to be a selection, as an argmax is.
static bool guards(const Job &job) {
    const Function &f = job.funcs[0];
    Stage stage = stage_of(f, job.stage);
    if (!is_plain(stage)) return false;
    Exprs parts;
    ir::split_into_ands(std::exchange(stage.predicate, ir::const_true()), parts);
    Expr moved = ir::const_true();
    for (const Expr &part : parts) {
        Expr &into = contains({part}, is_datum) ? moved : stage.predicate;
        into = both(into, part);
    }
    if (ir::is_const_one(moved) || uses_undef(f, job.stage)) return false;
    // Halide has simplified the predicate, but not the values and indices that it mentions.
    std::map<Expr, Expr, ir::IRGraphDeepCompare> spellings;
    for (const Exprs &each : {stage.values, read(f, stage.args)})
        for (const Expr &e : each)
            spellings[ir::substitute_in_all_lets(ir::simplify(ir::common_subexpression_elimination(e)))] = e;
    moved = transform(moved, [&](const Expr &e) { return spellings.count(e) ? spellings[e] : Expr(); });
    for (int i = 0; i < f.outputs(); i++)
        stage.values[i] = select(moved, stage.values[i], read(f, stage.args)[i]);
    set_stage(f, job.stage, stage);
    return true;
}
