// Keeps the score of the best step so far beside it, where a selection works that out anew at each
// step, as in `select(abs(v) > abs(best), v, best)`. It is then an argmax.
static bool scores(const Job &job) {
    const Function &f = job.funcs[0];
    const Stage stage = stage_of(f, job.stage);
    const auto *first = stage.values[0].as<ir::Select>();
    if (!first || !is_fold(f, stage) || !is_plain(stage) || uses_undef(f, job.stage)) return false;
    const Exprs running = read(f, stage.args);
    const bool keeps = equal(first->true_value, running[0]);
    Exprs terms;
    for (size_t i = 0; i < running.size(); i++) {
        const auto *choice = stage.values[i].as<ir::Select>();
        if (!choice || !alike(choice->condition, first->condition) ||
            !equal(keeps ? choice->true_value : choice->false_value, running[i]))
            return false;
        terms.push_back(keeps ? choice->false_value : choice->true_value);
    }
    const auto given = [&](const Expr &root, const Exprs &state) {
        return transform(root, [&](const Expr &e) { return read_of(f, e) ? state[read_of(f, e)->value_index] : Expr(); });
    };
    Expr score, fresh_score;
    contains({first->condition}, [&](const Expr &e) {
        const Exprs two = compared(e);
        for (size_t n = 0; n < two.size(); n++)
            if (reads(f, {two[n]}) && !read_of(f, two[n]) &&
                alike(decided(given(two[n], terms), stage.rvars), decided(two[1 - n], stage.rvars)))
                score = two[n], fresh_score = two[1 - n];
        return score.defined();
    });
    if (!score.defined() || reads(f, terms) || reads(f, {stage.predicate})) return false;
    for (const auto &r : stage.rvars)
        if (uses({score}, r.var)) return false;

    Exprs start = read(copy_before(f, job.stage, "before"), stage.args);
    start.push_back(given(score, start));
    terms.push_back(fresh_score);
    const Function best = define(f, "scored", pure_vars(f, stage), start);
    Stage search{vars(best.args()), {}, stage.rvars, stage.predicate};
    Exprs found = read(best, search.args);
    const Expr test = given(transform(first->condition, [&](const Expr &e) { return alike(e, score) ? found.back() : Expr(); }), found);
    for (size_t i = 0; i < terms.size(); i++)
        search.values.push_back(keeps ? select(test, found[i], terms[i]) : select(test, terms[i], found[i]));
    add_update(best, search);
    found.pop_back();
    finish(job, {stage.args, found});
    return true;
}
