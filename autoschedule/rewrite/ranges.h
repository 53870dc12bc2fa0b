// Drops the RVars that take one step, and the max() that keeps an extent from going below zero.
static bool ranges(const Job &job) {
    const Function &f = job.funcs[0];
    Stage stage = stage_of(f, job.stage);
    Values fixed;
    RVars kept;
    for (ReductionVariable r : stage.rvars) {
        Exprs two = operands(Op::Max, r.extent);
        if (const auto *sub = r.extent.as<ir::Sub>(); sub && ir::is_const_zero(sub->a))
            for (const Expr &negated : operands(Op::Min, sub->b)) two.push_back(ir::simplify(-negated));
        const auto *less = r.extent.as<ir::Sub>();
        if (const Exprs sum = less ? Exprs{less->a, -less->b} : operands(Op::Add, r.extent); two.empty() && !sum.empty())
            for (const Expr &each : operands(Op::Max, sum[0])) two.push_back(ir::simplify(each + sum[1]));
        for (size_t n = 0; n < two.size(); n++)
            if (ir::can_prove(two[n] == 0)) r.extent = two[1 - n];
        if (ir::can_prove(r.extent == 1)) fixed[r.var] = ir::simplify(r.min);
        else kept.push_back(r);
    }
    if (kept.empty()) return false;
    stage = mapped(stage, [&](const Expr &e) { return with(fixed, e); });
    stage.rvars = kept;
    set_stage(f, job.stage, stage);
    return true;
}
