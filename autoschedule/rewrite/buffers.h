// Makes an update's values read copies of their data, which later rewrites may read at any step
// without asking more of an input.
static bool buffers(const Job &job) {
    const Function &f = job.funcs[0];
    Stage stage = stage_of(f, job.stage);
    const auto nests = [&](const Expr &e) { return is_datum(e) && reads(f, e.as<Call>()->args); };
    if (!is_plain(stage) || reads(f, {stage.predicate}) || contains(stage.values, nests) || reads(f, stage.args)) return false;
    // An update that reads the point that it stores must go on spelling that alike in both places.
    Exprs roots = stage.values;
    if (reads(f, roots)) roots.insert(roots.end(), stage.args.begin(), stage.args.end());
    roots = through_copies(f, stage, roots);
    std::copy(roots.begin() + stage.values.size(), roots.end(), stage.args.begin());
    std::copy_n(roots.begin(), stage.values.size(), stage.values.begin());
    set_stage(f, job.stage, stage);
    return true;
}
