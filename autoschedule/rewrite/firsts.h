// Makes an argmax of a search that keeps its first hit, as `select(found < 0 && hit, r, found)` does.
static bool firsts(const Job &job) {
    const Function &f = job.funcs[0];
    const Stage stage = stage_of(f, job.stage);
    if (!is_fold(f, stage) || !is_plain(stage) || uses_undef(f, job.stage)) return false;
    const Exprs running = read(f, stage.args);
    Exprs terms = stage.values, parts;
    Expr taken;
    for (size_t i = 0; i < terms.size(); i++) {
        Expr own = ir::const_true();
        while (const auto *choice = terms[i].as<ir::Select>()) {
            const bool keeps = equal(choice->true_value, running[i]);
            if (!keeps && !equal(choice->false_value, running[i])) break;
            own = both(own, keeps ? !choice->condition : choice->condition);
            terms[i] = Expr(keeps ? choice->false_value : choice->true_value);
        }
        if (i && !alike(own, taken)) return false;
        taken = own;
    }
    ir::split_into_ands(taken, parts);
    Expr is_open = ir::const_true(), is_hit = is_open;
    for (const Expr &part : parts) {
        Expr &into = reads(f, {part}) ? is_open : is_hit;
        into = both(into, part);
    }
    for (const auto &r : stage.rvars)
        if (uses({is_open}, r.var)) return false;
    if (reads(f, terms) || reads(f, {stage.predicate})) return false;
    const Expr after_a_hit = transform(is_open, [&](const Expr &e) {
        return read_of(f, e) ? terms[read_of(f, e)->value_index] : Expr();
    });
    const ir::Interval stays_open = range_of(after_a_hit, stage.rvars);
    if (!stays_open.has_upper_bound() || !ir::can_prove(!stays_open.max)) return false;

    terms.push_back(cast(::Halide::Int(32), is_hit));
    Exprs nothing;
    for (const Expr &term : terms) nothing.push_back(ir::make_zero(term.type()));
    const Function first = define(f, "first", pure_vars(f, stage), nothing);
    Stage search{vars(first.args()), {}, stage.rvars, stage.predicate};
    const Exprs found = read(first, search.args);
    for (size_t i = 0; i < terms.size(); i++)
        search.values.push_back(select(found.back() < terms.back(), terms[i], found[i]));
    add_update(first, search);
    Stage last{stage.args, running};
    for (size_t i = 0; i < running.size(); i++)
        last.values[i] = select(is_open && found.back() > 0, found[i], running[i]);
    finish(job, last);
    return true;
}
