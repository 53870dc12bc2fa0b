static bool is_datum(const Expr &e) {
    const Call *call = e.as<Call>();
    return call && (call->call_type == Call::Halide || call->call_type == Call::Image);
}

static Expr both(const Expr &a, const Expr &b) { return ir::is_const_one(a) ? b : a && b; }

// Tests that each step stores one point, and that its values are safe to work out at any step.
static bool is_plain(const Stage &stage) {
    for (const char *name : {"scatter_gather", "unsafe_promise_clamped"})
        if (calls(stage.args, name) || calls(stage.values, name)) return false;
    return true;
}

// Tests that all the steps store to one point for each value of the Vars, and read no other of `f`.
static bool is_fold(const Function &f, const Stage &stage) {
    for (const auto &r : stage.rvars)
        if (uses(stage.args, r.var)) return false;
    Exprs roots = stage.values;
    roots.push_back(stage.predicate);
    return !stage.rvars.empty() && !reads(f, stage.args) && !contains(roots, [&](const Expr &e) {
        return read_of(f, e) && !equal(e, read(f, stage.args)[read_of(f, e)->value_index]);
    });
}

static ir::Interval range_of(const Expr &e, const RVars &rvars) {
    ir::Scope<ir::Interval> loops;
    for (const auto &r : rvars) loops.push(r.var, ir::Interval(r.min, r.min + r.extent - 1));
    return ir::bounds_of_expr_in_scope(ir::simplify(ir::common_subexpression_elimination(e)), loops);
}

// Drops each min(), max() and select() in `e` that the RVars' ranges decide.
static Expr decided(const Expr &e, const RVars &rvars) {
    const auto is_sure = [&](const Expr &test) {
        const ir::Interval truth = contains({test}, is_datum) ? ir::Interval() : range_of(test, rvars);
        return truth.has_lower_bound() && ir::can_prove(truth.min);
    };
    const std::function<Expr(const Expr &)> rule = [&](const Expr &node) {
        if (const auto *choice = node.as<ir::Select>()) {
            if (is_sure(choice->condition)) return transform(choice->true_value, rule);
            return is_sure(!choice->condition) ? transform(choice->false_value, rule) : Expr();
        }
        const Op op = node.as<ir::Min>() ? Op::Min : Op::Max;
        Exprs two = operands(op, node);
        if (two.empty() || node.type() != ::Halide::Int(32) || contains(two, is_datum)) return Expr();
        for (Expr &each : two) each = transform(each, rule);
        for (int low : {0, 1})
            if (is_sure(two[low] <= two[1 - low])) return two[op == Op::Min ? low : 1 - low];
        return combine(op, two[0], two[1]);
    };
    return transform(e, rule);
}

// Makes each of the Exprs read copies of its data, which are zero but at the stage's own steps.
static Exprs through_copies(const Function &f, const Stage &stage, Exprs roots) {
    std::map<Expr, Expr, ir::IRGraphDeepCompare> copied;
    for (Expr &root : roots)
        root = transform(root, [&](const Expr &e) {
            if (!is_datum(e) || read_of(f, e)) return Expr();
            if (copied.count(e)) return copied[e];
            Names args = pure_vars(f, stage);
            Stage fill{vars(args), {e}, stage.rvars, stage.predicate};
            for (size_t n = 0; n < stage.rvars.size(); n++) {
                args.insert(args.begin() + n, fresh("step", args));
                fill.args.insert(fill.args.begin() + n, var(stage.rvars[n].var));
            }
            const Function copy = define(f, "term", args, {ir::make_zero(e.type())});
            add_update(copy, fill);
            return copied[e] = read(copy, fill.args)[0];
        });
    return roots;
}
