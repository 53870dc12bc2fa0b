// Gives each value of a scatter a table of its own, of 32 bits or more, as atomics need.
// The job's one size says whether floats are strict.
static bool tables(const Job &job) {
    const Function &f = job.funcs[0];
    const Stage stage = stage_of(f, job.stage);
    const auto elements = elements_of(f, stage, job.sizes.at(0));
    const auto limits = limits_of(f, stage);
    std::vector<Op> ops;
    for (const Element &each : elements) {
        const bool is_bool = each.term.type().is_bool();
        ops.push_back(is_bool && each.op == Op::Or  ? Op::Max :
                      is_bool && each.op == Op::And ? Op::Min :
                                                      each.op);
        if (ops.back() != Op::Add && ops.back() != Op::Min && ops.back() != Op::Max) return false;
    }
    if (elements.empty() || limits.empty()) return false;
    std::vector<Function> made;
    for (size_t i = 0; i < elements.size(); i++) {
        const Type own = elements[i].term.type(), wide = own.with_bits(std::max(own.bits(), 32));
        made.push_back(define(f, "table", f.args(), {cast(wide, identity(elements[i].op, own))}));
        Expr term = ir::simplify(ir::common_subexpression_elimination(cast(wide, elements[i].term)));
        if (!ir::is_const(term)) term = as_func(f, stage, "term", {cast(wide, elements[i].term)})[0];
        Stage alone = stage;
        alone.values = {combine(ops[i], Call::make(made[i], stage.args), term)};
        add_update(made[i], alone);
    }
    join_table(job, elements, limits, [&](const Exprs &at) {
        Exprs found;
        for (size_t i = 0; i < made.size(); i++)
            found.push_back(cast(f.output_types()[i], Call::make(made[i], at)));
        return found;
    });
    return true;
}
