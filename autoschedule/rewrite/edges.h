// Gives the first steps of a scan, or the first rows and columns of a table, updates of their own.
// The other steps then need not clamp where they read it. The job's sizes number the RVars that walk.
static bool edges(const Job &job) {
    Function f = job.funcs[0];
    const Stage stage = stage_of(f, job.stage);
    if (!is_plain(stage) || uses_undef(f, job.stage) || reads(f, {stage.predicate})) return false;
    for (int count = 0; count <= 4; count++) {
        std::vector<Stage> parts = {stage};
        for (auto n = job.sizes.rbegin(); n != job.sizes.rend() && count; ++n) {
            if (size_t(*n) >= stage.rvars.size()) return false;
            const ReductionVariable &r = stage.rvars[*n];
            parts.push_back(parts.back());
            parts.end()[-2].rvars[*n].extent = ir::simplify(min(r.extent, count));
            parts.back().rvars[*n] = {r.var, ir::simplify(r.min + count), ir::simplify(r.extent - count)};
        }
        Stage rest = parts.back();
        for (Expr &value : rest.values) value = decided(value, rest.rvars);
        parts.back() = rest;
        rest.predicate = ir::const_true();
        Walk walk;
        if (!find_walk(f, job.stage, rest, walk)) continue;
        // Steps may then come in any order that keeps each behind those at or before it on every axis.
        const auto looks_ahead = [&](const Expr &e) {
            for (size_t n = 0; read_of(f, e) && n < stage.rvars.size(); n++) {
                const ir::Interval offsets = range_of(walk.offset(read_of(f, e), n), stage.rvars);
                if (!offsets.has_upper_bound() || !ir::can_prove(offsets.max <= 0)) return true;
            }
            return false;
        };
        if (count && stage.rvars.size() > 1 && contains(stage.values, looks_ahead)) return false;
        auto &updates = const_cast<std::vector<ir::Definition> &>(f.updates());
        updates.insert(updates.begin() + job.stage, parts.size() - 1, ir::Definition());
        for (size_t n = 0; n < parts.size(); n++) set_stage(f, job.stage + int(n), parts[n]);
        return true;
    }
    return false;
}
