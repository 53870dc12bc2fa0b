// A Rule says when a selection, such as an argmax, takes a new key in place of the running one.
struct Rule {
    bool larger = false, on_tie = false, nan = false, nan_on_nan = false;

    Expr takes(const Expr &old, const Expr &key) const {
        const Expr low = larger ? old : key, high = larger ? key : old;
        const Expr better = on_tie ? low <= high : low < high;
        if (!nan) return better;
        const auto is_nan = [](const Expr &e) {
            const std::string name = "is_nan_f" + std::to_string(e.type().bits());
            return Call::make(::Halide::Bool(), name, {e}, Call::PureExtern);
        };
        return select(is_nan(old), is_nan(key) && Expr(nan_on_nan) != 0, is_nan(key) || better);
    }
};

// An Element is one value of a reduction. Either `op` combines it with its term, or the element
// numbered `key` selects it.
struct Element {
    Op op = Op::None;
    Expr term;
    int key = -1;
    Rule rule;
    Expr gate;
};

// Respells `root` so that the order of operands and the way that a constant is written do not show.
// Nor does the strictness that is_nan() gives to the arithmetic in its operand.
static Expr plain(const Expr &root) {
    std::map<Expr, Expr, ::Halide::ExprCompare> known;
    std::function<Expr(const Expr &)> rule;
    const auto of = [&](const Expr &e) { return known.count(e) ? known[e] : known[e] = transform(e, rule); };
    rule = [&](const Expr &e) {
        if (const Call *call = e.as<Call>(); call && call->is_strict_float_intrinsic())
            return of(ir::unstrictify_float(call));
        if (const auto *sub = e.as<ir::Sub>()) {
            const Expr a = of(sub->a), b = of(sub->b);
            if (ir::is_const(a) && ir::is_const(b)) return ir::simplify(a - b);
            return negative_of(b).defined() && !e.type().is_float() ? of(a + negative_of(b)) : a - b;
        }
        if (const Exprs two = compared(e); !two.empty())
            return e.as<ir::LT>() || e.as<ir::GT>() ? of(two[0]) < of(two[1]) : of(two[0]) <= of(two[1]);
        if (const auto *same = e.as<ir::EQ>()) {
            const Expr a = of(same->a), b = of(same->b);
            return ir::graph_less_than(b, a) ? b == a : a == b;
        }
        for (Op op : {Op::Add, Op::Mul, Op::Min, Op::Max, Op::And, Op::Or, Op::Xor})
            if (const Exprs two = operands(op, e); !two.empty() && two[0].type() == e.type()) {
                const Expr a = of(two[0]), b = of(two[1]);
                const Expr made = ir::graph_less_than(b, a) ? combine(op, b, a) : combine(op, a, b);
                return ir::is_const(a) && ir::is_const(b) ? ir::simplify(made) : made;
            }
        return Expr();
    };
    return of(root);
}

static bool alike(const Expr &a, const Expr &b) { return ir::graph_equal(plain(a), plain(b)); }

// Evaluates a condition in one of six situations, numbered from 0: old < key, old == key,
// old > key, key is NaN, old is NaN, and both are NaN.
static std::optional<bool> holds(const Expr &e, const Expr &old, const Expr &key, int situation) {
    // A float that is negated twice compares as it did, though a zero may lose its sign.
    const auto bare = [](const Expr &side) {
        const Expr whole = plain(side), inner = negative_of(whole);
        return inner.defined() && negative_of(inner).defined() ? negative_of(inner) : whole;
    };
    const auto value = [&](const Expr &side) -> std::optional<double> {
        const double nan = std::numeric_limits<double>::quiet_NaN();
        if (equal(side, old)) return situation >= 4 ? nan : situation;
        if (equal(side, key) || ir::graph_equal(bare(side), bare(key))) return situation == 3 || situation == 5 ? nan : 1;
        return {};
    };
    const auto truth = [&](const Expr &part) { return holds(part, old, key, situation); };
    const auto apply = [](const auto *node, const auto &of, auto op) -> std::optional<bool> {
        const auto a = of(node->a), b = of(node->b);
        return a && b ? std::optional<bool>(op(*a, *b)) : std::nullopt;
    };
    if (const auto *n = e.as<ir::LT>()) return apply(n, value, std::less<>());
    if (const auto *n = e.as<ir::LE>()) return apply(n, value, std::less_equal<>());
    if (const auto *n = e.as<ir::GT>()) return apply(n, value, std::greater<>());
    if (const auto *n = e.as<ir::GE>()) return apply(n, value, std::greater_equal<>());
    if (const auto *n = e.as<ir::EQ>()) return apply(n, value, std::equal_to<>());
    if (const auto *n = e.as<ir::NE>()) return apply(n, value, std::not_equal_to<>());
    if (const auto *n = e.as<ir::Not>(); n && truth(n->a)) return !*truth(n->a);
    for (Op op : {Op::And, Op::Or})
        if (const Exprs two = operands(op, e); !two.empty() && e.type().is_bool()) {
            const auto a = truth(two[0]), b = truth(two[1]);
            if (a && b) return op == Op::And ? *a && *b : *a || *b;
        }
    const Call *call = e.as<Call>();
    if (call && ir::starts_with(call->name, "is_nan_f") && value(call->args[0]))
        return std::isnan(*value(call->args[0]));
    return {};
}

// Matches `select(gate && condition, term, running)`, or the same with its branches exchanged.
static bool as_selection(const Function &f, const Expr &value, const Expr &running, Element &found,
                         Expr &condition) {
    const auto *choice = value.as<ir::Select>();
    const bool keeps = choice && equal(choice->true_value, running);
    if (!keeps && !(choice && equal(choice->false_value, running))) return false;
    found.term = keeps ? choice->false_value : choice->true_value;
    found.gate = ir::const_true();
    condition = keeps ? !choice->condition : choice->condition;
    for (Exprs two; !(two = operands(Op::And, condition)).empty();) {
        if (reads(f, {two[0]})) std::swap(two[0], two[1]);
        // A test of the term for NaN belongs to the rule, but as a gate it means the same.
        if (reads(f, {two[0]})) break;
        found.gate = ir::is_const_one(found.gate) ? two[0] : found.gate && two[0];
        condition = two[1];
    }
    return true;
}

static bool find_rule(const Expr &condition, const Expr &old, const Expr &key, bool strict,
                      Rule &rule) {
    bool takes[6];
    for (int situation = 0; situation < 6; situation++) {
        const auto truth = holds(condition, old, key, situation);
        if (!truth) return false;
        takes[situation] = *truth;
    }
    // If a later number replaces a NaN, the order of steps matters, but only under strict_float.
    const bool is_float = key.type().is_float(), forgets = is_float && takes[4];
    const bool nan = is_float && takes[3] && !forgets;
    rule = {takes[0], takes[1], nan, nan && takes[5]};
    return takes[0] != takes[2] && !(strict && is_float && (forgets || (takes[5] && !nan)));
}

// Returns the stage's elements, or none if its terms cannot be reassociated.
static std::vector<Element> elements_of(const Function &f, const Stage &stage, bool strict) {
    const Exprs running = read(f, stage.args);
    const int count = int(running.size());
    std::vector<Element> found(count);
    Exprs conditions(count);
    for (int i = 0; i < count; i++) {
        std::tie(found[i].op, found[i].term) = split(stage.values[i], running[i], strict);
        const bool is_known = found[i].op != Op::None ||
                              as_selection(f, stage.values[i], running[i], found[i], conditions[i]);
        if (!is_known || reads(f, {found[i].term})) return {};
    }
    for (int i = 0; i < count; i++)
        for (int k = 0; k < count && conditions[i].defined() && found[i].key < 0; k++)
            if (find_rule(conditions[i], running[k], found[k].term, strict, found[i].rule))
                found[i].key = k;
    for (int i = 0; i < count; i++) {
        const Element &own = found[i];
        if (own.op != Op::None) continue;
        if (own.key < 0) return {};
        Element &key = found[own.key];
        // At a NaN or a tie, min() and max() may give either operand, and so the one that is selected.
        if (key.op == (own.rule.larger ? Op::Max : Op::Min) && !own.rule.nan && ir::is_const_one(own.gate))
            key = {Op::None, key.term, own.key, own.rule, own.gate};
        const auto tied = [](const Rule &r) { return std::tie(r.larger, r.on_tie, r.nan, r.nan_on_nan); };
        if (key.key != own.key || tied(key.rule) != tied(own.rule) || !alike(key.gate, own.gate))
            return {};
    }
    for (int i = 0; i < count; i++) {
        Element &own = found[i];
        const auto follows = [&](const Element &other) { return other.key == i; };
        const bool is_alone = own.key == i && std::count_if(found.begin(), found.end(), follows) == 1;
        if (is_alone && !own.rule.nan && !(strict && own.term.type().is_float())) {
            own.op = own.rule.larger ? Op::Max : Op::Min;
            own.key = -1;
            if (!ir::is_const_one(own.gate))
                own.term = select(own.gate, own.term, identity(own.op, own.term.type()));
        }
    }
    const bool is_guarded = !ir::is_const_one(stage.predicate);
    if (stage.rvars.empty() || reads(f, stage.args) || reads(f, {stage.predicate}) ||
        calls(stage.values, "undef") || calls(stage.values, "scatter_gather") ||
        (is_guarded && calls(stage.values, "unsafe_promise_clamped")))
        return {};
    return found;
}

// Moves the values into a new Func of the loops that they depend on, and returns the calls to it.
static Exprs as_func(const Function &f, const Stage &stage, const char *suffix, Exprs values) {
    Names args;
    Exprs at;
    Values renamed;
    const auto add = [&](const std::string &loop, const std::string &name) {
        if (!uses(values, loop)) return;
        args.push_back(name);
        at.push_back(var(loop));
        renamed[loop] = var(name);
    };
    Names taken = f.args();
    for (const auto &r : stage.rvars) add(r.var, taken.emplace_back(fresh("step", taken)));
    for (const std::string &name : pure_vars(f, stage)) add(name, name);
    for (Expr &value : values) value = with(renamed, value);
    return read(define(f, suffix, args, values), at);
}

// Replaces an update by one with no RVars. In an output, the new update is merged into the pure
// definition to save a launch. Other Funcs keep it, or they could be inlined into an index, whose
// bounds Halide might then lose.
static void finish(const Job &job, Stage stage) {
    const Function &f = job.funcs[0];
    const Exprs start = stage_of(f, 0).values;
    if (!job.is_output || job.stage > 1 || pure_vars(f, stage) != f.args() || calls(start, "undef"))
        return set_stage(f, job.stage, stage);
    set_start(f, 1, mapped(stage, [&](const Expr &value) {
        return transform(value, [&](const Expr &e) {
            return read_of(f, e) ? start[read_of(f, e)->value_index] : Expr();
        });
    }).values);
}
