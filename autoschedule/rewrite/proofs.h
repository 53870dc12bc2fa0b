// Marks as independent the RVars that the job's sizes number. The scheduler has proved that from
// the RDom, the predicate and the indices, and a kept schedule checks that those have not changed.
static bool proofs(const Job &job) {
    Function f = job.funcs[0];
    ir::StageSchedule &own = f.update(job.stage - 1).schedule();
    for (size_t n : job.sizes)
        if (n >= own.rvars().size()) return false;
    for (size_t n : job.sizes)
        for (ir::Dim &loop : own.dims())
            if (loop.var == own.rvars()[n].var) loop.dim_type = ir::DimType::PureRVar;
    return true;
}
