enum class Op { Add, Mul, Min, Max, And, Or, Xor, None };

static Expr identity(Op op, const Type &type) {
    if (op == Op::Min || op == Op::Max) return op == Op::Min ? type.max() : type.min();
    if (op == Op::And && !type.is_float()) return type.is_int() ? make_const(type, -1) : type.max();
    return make_const(type, op == Op::Mul ? 1 : 0);
}

static Expr combine(Op op, const Expr &a, const Expr &b) {
    const bool is_bool = a.type().is_bool();
    switch (op) {
    case Op::Add: return a + b;
    case Op::Mul: return a * b;
    case Op::Min: return min(a, b);
    case Op::Max: return max(a, b);
    case Op::And: return is_bool ? a && b : a & b;
    case Op::Or: return is_bool ? a || b : a | b;
    default: return is_bool ? a != b : a ^ b;
    }
}

static Exprs operands(Op op, const Expr &e) {
    const auto both = [](const auto *node) { return node ? Exprs{node->a, node->b} : Exprs(); };
    const auto bits = [&](Call::IntrinsicOp name, const Exprs &otherwise) {
        const Call *call = Call::as_intrinsic(e, {name});
        return call ? call->args : otherwise;
    };
    switch (op) {
    case Op::Add: return both(e.as<ir::Add>());
    case Op::Mul: return both(e.as<ir::Mul>());
    case Op::Min: return both(e.as<ir::Min>());
    case Op::Max: return both(e.as<ir::Max>());
    case Op::And: return bits(Call::bitwise_and, both(e.as<ir::And>()));
    case Op::Or: return bits(Call::bitwise_or, both(e.as<ir::Or>()));
    default: return bits(Call::bitwise_xor, both(e.as<ir::NE>()));
    }
}

// Gives the `x` of `0 - x`.
static Expr negative_of(const Expr &e) {
    const auto *sub = e.as<ir::Sub>();
    return sub && ir::is_const_zero(sub->a) ? sub->b : Expr();
}

// Gives `value` where `wanted` holds, and otherwise `running`. A sum's test goes into its term, where
// it waits for no earlier step. That is exact, since adding a negative zero changes no float.
static Expr step_if(const Expr &wanted, const Expr &value, const Expr &running) {
    Exprs two = operands(Op::Add, value);
    // A product negates a zero too, which `0 - x` would not.
    if (const auto *less = value.as<ir::Sub>(); less && value.type().is_float()) two = {less->a, less->b * -1};
    if (!two.empty() && equal(two[1], running)) std::swap(two[0], two[1]);
    if (two.empty() || !equal(two[0], running)) return select(wanted, value, running);
    return running + select(wanted, two[1], make_const(running.type(), -0.0));
}

// Gives the operands of `<`, `<=`, `>` or `>=`, with the one that is to be lower first.
static Exprs compared(const Expr &e) {
    if (const auto *n = e.as<ir::LT>()) return {n->a, n->b};
    if (const auto *n = e.as<ir::LE>()) return {n->a, n->b};
    if (const auto *n = e.as<ir::GT>()) return {n->b, n->a};
    if (const auto *n = e.as<ir::GE>()) return {n->b, n->a};
    return {};
}

// Finds the term for which `e` is `running op term`, if any. `e` must depend on `running`.
static Expr term_of(Op op, const Expr &e, const Expr &running) {
    const auto depends = [&](const Expr &part) {
        return contains({part}, [&](const Expr &node) { return equal(node, running); });
    };
    if (equal(e, running)) return identity(op, e.type());
    if (e.type() != running.type()) return Expr();
    if (const auto *choice = e.as<ir::Select>(); choice && !depends(choice->condition)) {
        const Expr a = term_of(op, choice->true_value, running);
        const Expr b = term_of(op, choice->false_value, running);
        return a.defined() && b.defined() ? select(choice->condition, a, b) : Expr();
    }
    if (const auto *sub = e.as<ir::Sub>(); sub && op == Op::Add) {
        const auto *inner = sub->b.as<ir::Sub>();
        if (inner && depends(inner->b)) return term_of(op, inner->b + (sub->a - inner->a), running);
        const Expr a = depends(sub->b) ? Expr() : term_of(op, sub->a, running);
        return a.defined() ? a - sub->b : Expr();
    }
    const bool wraps = !e.type().is_float() && (e.type().is_uint() || e.type().bits() < 32);
    if (negative_of(e).defined() && !wraps && (op == Op::Min || op == Op::Max)) {
        Exprs negated = operands(op == Op::Min ? Op::Max : Op::Min, negative_of(e));
        for (Expr &each : negated) each = negative_of(each).defined() ? negative_of(each) : -each;
        return negated.empty() ? Expr() : term_of(op, combine(op, negated[0], negated[1]), running);
    }
    Exprs two = operands(op, e);
    if (two.empty() || depends(two[0]) == depends(two[1])) return Expr();
    if (depends(two[1])) std::swap(two[0], two[1]);
    if (equal(two[0], running)) return two[1];
    const Expr rest = term_of(op, two[0], running);
    return rest.defined() ? combine(op, rest, two[1]) : Expr();
}

// Splits `e` into an operator and a term. With `strict`, it accepts no operator that rounds.
static std::pair<Op, Expr> split(const Expr &e, const Expr &running, bool strict) {
    for (Op op : {Op::Add, Op::Mul, Op::Min, Op::Max, Op::And, Op::Or, Op::Xor}) {
        const bool is_arithmetic = op == Op::Add || op == Op::Mul;
        if (is_arithmetic && (e.type().is_bool() || (strict && e.type().is_float()))) continue;
        if (const Expr term = term_of(op, e, running); term.defined()) return {op, term};
    }
    return {Op::None, Expr()};
}

// Clamps a step to a domain of `count` steps, so that an empty domain reads nothing of an input.
static Expr confined(const Expr &step, const Expr &count) {
    const Expr clamped = min(step, count - 1);
    return ir::is_const(count) ? clamped : ir::promise_clamped(clamped, 0, count - 1);
}
