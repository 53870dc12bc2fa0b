// Lists the factors of a product, among them the inverse of a float that it divides by.
static void list_factors(const Expr &e, Exprs &found) {
    const auto *negated = e.as<ir::Sub>();
    const auto *quotient = e.type().is_float() ? e.as<ir::Div>() : nullptr;
    Exprs two = operands(Op::Mul, e);
    if (negated && ir::is_const_zero(negated->a)) two = {negated->b, cast(e.type(), -1)};
    if (quotient && !ir::is_const_one(quotient->a)) two = {quotient->a, 1 / quotient->b};
    if (two.empty()) found.push_back(e);
    for (const Expr &each : two) list_factors(each, found);
}

// Finds an index, such as `y + r.y`, that is all that `term` knows of the Var and the RVar. If there
// is one, it returns that, and the Var then stands for it in `term`.
static Expr merge_loops(Expr &term, const std::string &name, const std::string &rvar, const Names &others) {
    const auto is_index = [&](const Expr &e) {
        for (const std::string &other : others)
            if (other != name && other != rvar && uses({e}, other)) return false;
        return e.type() == ::Halide::Int(32) && uses({e}, name) && uses({e}, rvar) && !contains({e}, is_datum);
    };
    Exprs indices;
    contains({term}, [&](const Expr &e) {
        if (is_index(e)) indices.push_back(e);
        return false;
    });
    const std::string merged = ir::unique_name('v');
    for (auto index = indices.rbegin(); index != indices.rend(); ++index) {
        const Expr made = transform(term, [&](const Expr &e) {
            const Expr gap = is_index(e) ? ir::simplify(e - *index) : Expr();
            return gap.defined() && ir::is_const(gap) ? var(merged) + gap : Expr();
        });
        if (uses({made}, name) || uses({made}, rvar)) continue;
        term = with({{merged, var(name)}}, made);
        return *index;
    }
    return Expr();
}

// Reduces over the `inner` RVars in a Func of its own, if many points then share each result.
static bool factor_out(const Function &f, Stage &stage, Op op, Expr &term, const RVars &inner) {
    Names loops = pure_vars(f, stage);
    const size_t pure = loops.size();
    RVars outer;
    const auto varies = [&](const Expr &e) {
        return std::any_of(inner.begin(), inner.end(), [&](const auto &r) { return uses({e}, r.var); });
    };
    for (const auto &r : stage.rvars) {
        loops.push_back(r.var);
        if (!varies(var(r.var))) outer.push_back(r);
    }
    Exprs parts;
    // A sum of 16-bit floats could overflow before it was scaled.
    if (op == Op::Add && !(term.type().is_float() && term.type().bits() < 32)) list_factors(term, parts);
    else parts = {term};
    Expr varying, fixed;
    for (const Expr &part : parts) {
        Expr &into = varies(part) ? varying : fixed;
        into = into.defined() ? into * part : part;
    }
    if (!varying.defined()) return false;
    Names args, taken = f.args();
    Exprs at;
    Values renamed;
    for (size_t n = 0; n < pure; n++) {
        Expr index;
        for (const auto &r : outer) index = index.defined() ? index : merge_loops(varying, loops[n], r.var, loops);
        if (!uses({varying}, loops[n])) continue;
        args.push_back(loops[n]);
        at.push_back(index.defined() ? index : var(loops[n]));
    }
    for (const auto &r : outer) {
        if (!uses({varying}, r.var)) continue;
        args.push_back(taken.emplace_back(fresh("step", taken)));
        at.push_back(var(r.var));
        renamed[r.var] = var(args.back());
    }
    if (args.size() == pure + outer.size()) return false;
    const Function shared = define(f, "shared", args, {identity(op, term.type())});
    add_update(shared, {vars(args), {combine(op, read(shared, vars(args))[0], with(renamed, varying))}, inner});
    term = fixed.defined() ? read(shared, at)[0] * fixed : read(shared, at)[0];
    stage.rvars = outer;
    return true;
}

// Does just once the part of a reduction that many points would repeat: the whole of one that
// ignores a Var, or the rows of a window. The job's first size says whether floats are strict. The
// others number the RVars to try in turn, and with none they are all tried together.
static bool factors(const Job &job) {
    const Function &f = job.funcs[0];
    Stage stage = stage_of(f, job.stage);
    const auto elements = elements_of(f, stage, job.sizes.at(0));
    if (elements.size() != 1 || elements[0].op == Op::None || !is_fold(f, stage) || !is_plain(stage) ||
        !ir::is_const_one(stage.predicate))
        return false;
    const RVars every = stage.rvars;
    const Op op = elements[0].op;
    Expr term = elements[0].term;
    if (job.sizes.size() == 1) factor_out(f, stage, op, term, every);
    for (size_t n = 1; n < job.sizes.size(); n++)
        if (size_t(job.sizes[n]) < every.size()) factor_out(f, stage, op, term, {every[job.sizes[n]]});
    if (stage.rvars.size() == every.size()) return false;
    stage.values = {combine(op, read(f, stage.args)[0], term)};
    if (stage.rvars.empty()) finish(job, stage);
    else set_stage(f, job.stage, stage);
    return true;
}
