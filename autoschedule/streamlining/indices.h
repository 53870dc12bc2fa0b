// These read an integer expression as a polynomial, with what can be assumed taken out of it.

// Returns nothing for what depends on data, unless the expression `is_index`.
std::optional<Form> form_of(const Expr &e, bool is_index = false) {
    namespace ir = ::Halide::Internal;
    if (const auto value = as_const_int(e)) return constant(*value);
    if (const Variable *op = e.as<Variable>()) {
        if (!forms.count(op->name)) {
            const Expr value = guesser.lets.count(op->name) ? guesser.lets[op->name] : Expr();
            const bool is_sum = value.as<ir::Add>() || value.as<ir::Sub>() || value.as<ir::Mul>() || value.as<Variable>();
            ir::ScopedValue<bool> undecided(may_assume, false);
            const auto sum = is_sum ? form_of(value) : std::nullopt;
            forms[op->name] = sum && sum->size() < 24 ? *sum : atom(e, Host);
        }
        const Form &known = forms[op->name];
        return is_index || measure(known).first < Loaded ? std::optional(known) : std::nullopt;
    }
    const auto binary = [&](const auto *op, const auto &join) -> std::optional<Form> {
        const bool is_split = is_index && (e.as<ir::Add>() || e.as<ir::Sub>() || e.as<ir::Mul>());
        const auto a = form_of(op->a, is_split), b = a ? form_of(op->b, is_split) : a;
        if (!b) return {};
        if (const std::optional<Form> joined = join(*a, *b)) return joined;
        const auto [left, right] = std::pair(measure(*a), measure(*b));
        const Pace pace = std::max(left.first, right.first);
        const auto spelled = [&](const Form &form) { return pace == Host ? written_out(form) : written(form); };
        return atom(op->make(spelled(*a), spelled(*b)), pace, pace == Host ? 1 : left.second + right.second);
    };
    const auto lesser = [&](bool wanted) {
        return [&, wanted](const Form &a, const Form &b) -> std::optional<Form> {
            if (measure(plus(a, b, -1)).first == Host && measure(a).first == Host) return {};
            const auto below = is_below(a, b, 0, true);
            return below ? std::optional(*below == wanted ? a : b) : std::nullopt;
        };
    };
    std::optional<Form> found;
    if (const auto *op = e.as<ir::Add>()) found = binary(op, [](const Form &a, const Form &b) { return plus(a, b); });
    if (const auto *op = e.as<ir::Sub>()) found = binary(op, [](const Form &a, const Form &b) { return plus(a, b, -1); });
    if (const auto *op = e.as<ir::Mul>())
        found = binary(op, [&](const Form &a, const Form &b) {
            const bool spreads = std::min(measure(a).first, measure(b).first) == Host && a.size() * b.size() < 200;
            return spreads ? std::optional(product(a, b)) : std::nullopt;
        });
    if (const auto *op = e.as<ir::Div>())
        found = binary(op, [&](const Form &a, const Form &b) { return quotient(a, b); });
    if (const auto *op = e.as<ir::Mod>())
        found = binary(op, [&](const Form &a, const Form &b) { return remainder(a, b); });
    if (const auto *op = e.as<ir::Min>()) found = binary(op, lesser(true));
    if (const auto *op = e.as<ir::Max>()) found = binary(op, lesser(false));
    return found || !is_index ? found : atom(IRMutator::mutate(e), Loaded);
}

// An index that wraps round a periodic domain is in its first or second period in most blocks.
std::optional<Form> remainder(const Form &a, const Form &b) {
    if (!may_assume || measure(b).first != Host || !is_const_one(guesser.guess(written_out(b) >= 64))) return {};
    for (const Form &rest : {a, plus(a, b, -1)})
        if (assume_nonnegative(plus(plus(b, rest, -1), constant(-1))) && assume_nonnegative(rest)) return rest;
    return {};
}

// Takes the multiples of a constant divisor out of the quotient, so that neighbours share the rest.
std::optional<Form> quotient(const Form &a, Form b) {
    const int64_t divisor = take_offset(b);
    if (!b.empty() || divisor < 2) return {};
    Form whole, rest;
    for (const auto &[term, factor] : a) {
        const int64_t left = term.empty() ? (factor % divisor + divisor) % divisor : factor % divisor ? factor : 0;
        whole = plus(whole, {{term, (factor - left) / divisor}});
        rest = plus(rest, {{term, left}});
    }
    const auto [pace, size] = measure(rest);
    if (!size) return whole;
    return plus(whole, atom((pace == Host ? written_out(rest) : written(rest)) / int(divisor), pace, size));
}
