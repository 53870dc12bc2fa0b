// Marks as independent the RVars that the job's sizes number. The scheduler has proved that from
// the RDom, the predicate and the indices, and a kept schedule checks that those have not changed.
// With no sizes it marks them all, if every step stores the same values.
static bool proofs(const Job &job) {
    Function f = job.funcs[0];
    ir::StageSchedule &own = f.update(job.stage - 1).schedule();
    const Stage stage = stage_of(f, job.stage);
    if (job.sizes.empty()) {
        const auto varies = [&](const auto &r) { return uses(stage.values, r.var); };
        if (std::any_of(stage.rvars.begin(), stage.rvars.end(), varies) || reads(f, stage.args) ||
            reads(f, stage.values) || reads(f, {stage.predicate}) || calls(stage.values, "scatter_gather"))
            return false;
        for (ir::Dim &loop : own.dims())
            if (loop.is_rvar()) loop.dim_type = ir::DimType::PureRVar;
    }
    for (size_t n : job.sizes)
        if (n >= own.rvars().size()) return false;
    for (size_t n : job.sizes)
        for (ir::Dim &loop : own.dims())
            if (loop.var == own.rvars()[n].var) loop.dim_type = ir::DimType::PureRVar;
    return true;
}
