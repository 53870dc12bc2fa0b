// A Step is op(fresh, left + gain), or that negated, where `left` is the value before it in its row.
struct Step {
    Expr gain, fresh;  // There is no Step without a gain, and no op without a fresh value.
    Op op = Op::None;
    bool is_negated = false;
};

// Takes `e` apart as a Step in the `wide` type, so that no new sum can overflow.
static Step step_of(const Expr &e, const Expr &left, const Type &wide) {
    const auto depends = [&](const Expr &part) {
        return contains({part}, [&](const Expr &node) { return equal(node, left); });
    };
    if (equal(e, left)) return {ir::make_zero(wide), Expr()};
    const auto *sub = e.as<ir::Sub>();
    const Op op = e.as<ir::Min>() ? Op::Min : e.as<ir::Max>() ? Op::Max : Op::Add;
    const Exprs two = sub ? Exprs{sub->a, sub->b} : operands(op, e);
    if (two.empty() || depends(two[0]) == depends(two[1])) return {};
    const int own = depends(two[1]);
    Step step = step_of(two[own], left, wide);
    if (!step.gain.defined()) return {};
    step.is_negated ^= sub && own;
    Expr other = cast(wide, two[1 - own]);
    if (step.is_negated != (sub && !own)) other = -other;
    if (op == Op::Add) {
        step.gain += other;
        if (step.fresh.defined()) step.fresh += other;
        return step;
    }
    const Op inner = step.is_negated == (op == Op::Min) ? Op::Max : Op::Min;
    if (step.op != Op::None && step.op != inner) return {};
    step.fresh = step.fresh.defined() ? combine(inner, step.fresh, other) : other;
    step.op = inner;
    return step;
}

// Scans each row of a table of least or greatest costs in parallel, as Kogge and Stone do. Steps
// compose into a Step, so each round joins a point with some earlier ones, which by then stand for
// whole stretches of the row.
// The job's sizes say whether `f` may be written over its input, and how many bits of the row's
// length a round covers.
static bool prefixes(const Job &job) {
    const Function &f = job.funcs[0];
    const Stage stage = stage_of(f, job.stage);
    const Type type = f.output_types()[0], wide = type.is_float() ? type : ::Halide::Int(64);
    Walk walk;
    if (f.outputs() > 1 || type.is_uint() || type.bits() < 32 || (!type.is_float() && type.bits() > 32) ||
        !find_walk(f, job.stage, stage, walk))
        return false;

    // The RVars from `outer` on stay in order, since their steps read those before.
    const size_t rank = stage.rvars.size();
    const Expr left = Variable::make(type, "left.state");
    size_t outer = rank;
    Expr neighbour;
    bool is_regular = true;
    const Function before = copy_before(f, job.stage, "before");
    const auto old = [&](const Call *call) { return Call::make(before, call->args, 0); };
    const Expr value = transform(stage.values[0], [&](const Expr &e) {
        const Call *call = read_of(f, e);
        if (!call) return Expr();
        const std::vector<int> offsets = walk.offsets(call);
        size_t last = rank - 1;
        while (last && !offsets[last]) last--;
        if (offsets[last] >= 0) return old(call);
        if (last) outer = std::min(outer, last);
        else neighbour = old(call), is_regular = is_regular && offsets[0] == -1;
        return last ? e : left;
    });
    const Step step = step_of(value, left, wide);
    if (!is_regular || !step.fresh.defined() || step.is_negated) return false;

    // Rounds store to the two halves of a new dimension in turn.
    const int bits = job.sizes.at(1);
    const ReductionVariable &across = stage.rvars[0];
    Expr rounds = 0;
    for (int covered = 0; covered < 31; covered += bits) rounds += clamp(across.extent, 1 << covered, (1 << covered) + 1) - (1 << covered);
    rounds = ir::simplify(rounds);
    Names args = f.args();
    args.push_back(fresh("half", args));
    // Where every step of a row gains alike, a stretch's gain follows from its length.
    const bool is_even = !uses({step.gain}, across.var);
    const Function table = define(f, "prefixes", args, Exprs(is_even ? 1 : 2, ::Halide::undef(wide)));
    const auto at = [&](const Exprs &steps, const Expr &pass) {
        Exprs found = vars(args);
        for (size_t n = 0; n < rank; n++) found[walk.dims[n]] = steps[n];
        found.back() = pass % 2;
        return found;
    };
    Exprs here;
    for (const ReductionVariable &r : stage.rvars) here.push_back(var(r.var));
    const auto resolved = [&](const Expr &root) {
        return transform(root, [&](const Expr &e) {
            const Call *call = read_of(f, e);
            if (!call) return Expr();
            Exprs there = here;
            Expr is_stored = ir::const_true();
            const std::vector<int> offsets = walk.offsets(call);
            size_t last = rank - 1;
            while (!offsets[last]) last--;
            for (size_t n = 0; n < rank; n++) {
                const ReductionVariable &r = stage.rvars[n];
                if (!offsets[n]) continue;
                there[n] += offsets[n];
                is_stored = is_stored && (offsets[n] < 0 ? there[n] >= r.min : there[n] < r.min + r.extent);
                // Clamping the index of an earlier row would hide that it is another than this one.
                if (n != last) there[n] = offsets[n] < 0 ? max(there[n], r.min) : min(there[n], r.min + r.extent - 1);
            }
            return select(is_stored, cast(type, read(table, at(there, rounds))[0]), old(call));
        });
    };
    Stage walked{{}, {}, stage.rvars};
    walked.rvars.insert(walked.rvars.begin() + outer, {ir::unique_name('r'), 0, rounds + 1});
    const Expr pass = var(walked.rvars[outer].var), place = here[0] - across.min;
    const Expr shift = cast(::Halide::UInt(32), max(pass - 1, 0) * bits), stretches = place >> shift;
    const Expr gain = resolved(step.gain), own = resolved(step.fresh);
    const auto stretch = [&](const Exprs &end) {
        Exprs found = read(table, at(end, pass + 1));
        if (is_even) found.push_back(gain * cast(wide, Expr(1) << shift));
        return found;
    };
    Exprs joined = stretch(here);
    for (int back = 1; back < 1 << bits; back++) {
        Exprs there = here;
        there[0] = clamp(here[0] - (min(stretches, back) << shift), across.min, here[0]);
        const Exprs earlier = stretch(there);
        joined[0] = select(stretches < back, joined[0], combine(step.op, joined[0], earlier[0] + joined[1]));
        joined[1] += earlier[1];
    }
    const Expr entered = combine(step.op, own, cast(wide, with({{across.var, across.min}}, neighbour)) + gain);
    walked.args = at(here, pass);
    walked.values = {select(pass > 0, joined[0], place > 0, own, entered), select(pass > 0, joined[1], gain)};
    walked.values.resize(table.outputs());
    add_update(table, walked);
    if (job.sizes.at(0)) Func(table).compute_root();

    Expr is_inside = ir::const_true();
    for (size_t n = 0; n < rank; n++) {
        const ReductionVariable &r = stage.rvars[n];
        const Expr origin = ir::simplify(with({{r.var, 0}}, stage.args[walk.dims[n]]));
        const Expr own_step = (var(f.args()[walk.dims[n]]) - origin) * walk.signs[n];
        is_inside = is_inside && own_step >= r.min && own_step < r.min + r.extent;
        here[n] = clamp(own_step, r.min, r.min + r.extent - 1);
    }
    const Expr found = cast(type, read(table, at(here, rounds))[0]);
    set_start(f, job.stage, {select(is_inside, found, read(before, vars(f.args()))[0])});
    return true;
}
