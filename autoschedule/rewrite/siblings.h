// Makes Funcs that walk one domain the elements of one Tuple, so that they share a pass.
// The job's sizes give, for each Func, the dimension that matches each of the first Func's.
static bool siblings(const Job &job) {
    const Function &first = job.funcs[0];
    const size_t rank = first.args().size(), last = first.updates().size();
    if (last > 1 || job.sizes.size() != rank * job.funcs.size()) return false;
    Stage joint = stage_of(first, int(last));
    Exprs start;
    std::vector<Stage> updates;
    std::vector<Exprs> places;
    for (const Function &f : job.funcs) {
        if (f.args().size() != rank || f.updates().size() != last) return false;
        const auto producers = ir::build_environment({f});
        for (const Function &other : job.funcs)
            if (!other.same_as(f) && producers.count(other.name())) return false;
        const Stage own = stage_of(f, int(last));
        if (pure_vars(f, own) != f.args() || own.rvars.size() != joint.rvars.size()) return false;
        Values renamed;
        places.emplace_back();
        for (size_t d = 0; d < rank; d++) {
            const std::string &name = f.args().at(job.sizes[(places.size() - 1) * rank + d]);
            renamed[name] = var(first.args()[d]);
            places.back().push_back(var(name));
        }
        for (size_t n = 0; n < own.rvars.size(); n++) {
            const ReductionVariable &a = own.rvars[n], &b = joint.rvars[n];
            if (!ir::can_prove(a.min == b.min && a.extent == b.extent)) return false;
            renamed[a.var] = var(b.var);
        }
        const auto rename = [&](const Expr &e) { return with(renamed, e); };
        const Exprs values = mapped(stage_of(f, 0), rename).values;
        start.insert(start.end(), values.begin(), values.end());
        updates.push_back(mapped(own, rename));
        if (!equal(updates.back().predicate, joint.predicate) || reads(f, {own.predicate}) ||
            calls(values, "undef") || calls(own.values, "undef"))
            return false;
    }
    const Function tuple = define(first, "and_siblings", first.args(), start);
    joint.values.clear();
    for (size_t n = 0; n < job.funcs.size(); n++) {
        const Function &f = job.funcs[n];
        const int offset = int(joint.values.size());
        for (const Expr &value : updates[n].values)
            joint.values.push_back(transform(value, [&](const Expr &e) {
                const Call *call = read_of(f, e);
                return call ? Call::make(tuple, joint.args, offset + call->value_index) : Expr();
            }));
    }
    if (last) add_update(tuple, joint);
    for (size_t n = 0, offset = 0; n < job.funcs.size(); offset += job.funcs[n++].outputs()) {
        const Exprs all = read(tuple, places[n]);
        const auto own = all.begin() + offset;
        set_start(job.funcs[n], int(last), Exprs(own, own + job.funcs[n].outputs()));
    }
    return true;
}
