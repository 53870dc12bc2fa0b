// Respells `root` in the plainest way that has the same value. With `strict`, floats stay as they are.
static Expr respelled(const Expr &root, bool strict) {
    struct Mutator : ir::IRMutator {
        bool strict;
        std::map<Expr, Expr, ::Halide::ExprCompare> known;
        using ir::IRMutator::mutate;

        Expr plainer(const Expr &e) {
            if (const auto *op = e.as<ir::Select>(); op && op->condition.as<ir::Not>())
                return ir::Select::make(op->condition.as<ir::Not>()->a, op->false_value, op->true_value);
            if (e.type().is_bool() || (strict && e.type().is_float())) return e;
            const auto *sub = e.as<ir::Sub>();
            const Op op = e.as<ir::Mul>() ? Op::Mul : Op::Add;
            Exprs two = sub ? Exprs{sub->a, sub->b} : operands(op, e);
            if (two.empty()) return e;
            if (ir::is_const(two[0]) && ir::is_const(two[1])) return ir::simplify(e);
            if (!sub && (ir::is_const(two[0]) || negative_of(two[0]).defined())) std::swap(two[0], two[1]);
            if (equal(two[1], identity(op, e.type()))) return two[0];
            if (sub && ir::is_const(two[1])) return two[0] + ir::simplify(-two[1]);
            if (const Expr other = negative_of(two[1]); other.defined() && op == Op::Add)
                return plainer(sub ? ir::Add::make(two[0], other) : ir::Sub::make(two[0], other));
            // Negation reverses the order of no other type.
            if (negative_of(e).defined() && (e.type().is_float() || e.type() == ::Halide::Int(32)))
                for (Op inner : {Op::Min, Op::Max}) {
                    Exprs sides = operands(inner, two[1]);
                    for (Expr &side : sides) side = ir::is_const(side) ? ir::simplify(-side) : negative_of(side);
                    if (!sides.empty() && sides[0].defined() && sides[1].defined())
                        return combine(inner == Op::Min ? Op::Max : Op::Min, sides[0], sides[1]);
                }
            return sub ? e : combine(op, two[0], two[1]);
        }

        Expr mutate(const Expr &e) override {
            if (!known.count(e)) known.emplace(e, plainer(ir::IRMutator::mutate(e)));
            return known[e];
        }
    } mutator;
    mutator.strict = strict;
    return mutator.mutate(root);
}

// Turns `f = -min(-f, x)` into `f = max(f, -x)`, and likewise for a maximum. That is exact even for
// strict floats unless f starts as a negative zero, since `0 - x` is never one.
static void undo_strict_negation(const Function &f, Stage &stage, int element) {
    const auto varies = [](const Expr &e) { return e.as<Variable>() || e.as<Call>(); };
    Stage start = stage_of(f, 0);
    Expr &first = start.values[element];
    const Expr folded = contains({first}, varies) ? first : ir::simplify(first);
    const bool is_safe = folded.as<ir::FloatImm>() && (!ir::is_const_zero(folded) || !std::signbit(folded.as<ir::FloatImm>()->value));
    const bool takes_every_point = ir::is_const_one(stage.predicate) && pure_vars(f, stage).size() == stage.args.size();
    const Expr extreme = negative_of(stage.values[element]), running = read(f, stage.args)[element];
    if (!first.type().is_float() || !extreme.defined() || !(is_safe || (takes_every_point && !calls({first}, "undef")))) return;
    for (Op op : {Op::Min, Op::Max}) {
        const Exprs sides = operands(op, extreme);
        for (size_t n = 0; n < sides.size(); n++) {
            if (!negative_of(sides[n]).defined() || !equal(negative_of(sides[n]), running)) continue;
            stage.values[element] = combine(op == Op::Min ? Op::Max : Op::Min, running, -sides[1 - n]);
            if (is_safe) return;
            // Any step would have made a negative zero positive.
            Expr is_cleared = first == 0;
            for (const auto &r : stage.rvars) is_cleared = is_cleared && r.extent > 0;
            first = select(is_cleared, make_const(first.type(), 0), first);
            return set_stage(f, 0, start);
        }
    }
}

// Folds constants and undoes negations in an update, so that other rewrites can see its form. The
// job's one size says whether floats are strict.
static bool spellings(const Job &job) {
    const auto change = [&](const Expr &e) { return respelled(e, job.sizes.at(0)); };
    Stage stage = mapped(stage_of(job.funcs[0], job.stage), change);
    for (auto &r : stage.rvars) r = {r.var, change(r.min), change(r.extent)};
    for (int i = 0; i < job.funcs[0].outputs() && job.sizes.at(0) && job.stage == 1; i++)
        undo_strict_negation(job.funcs[0], stage, i);
    set_stage(job.funcs[0], job.stage, stage);
    return true;
}
