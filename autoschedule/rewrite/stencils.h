// Lists the terms of a sum, each with the constant that it is multiplied by.
static void list_terms(const Expr &e, double weight, std::vector<std::pair<double, Expr>> &found) {
    const auto value = [](const Expr &factor) -> std::optional<double> {
        const Expr folded = contains({factor}, is_datum) ? factor : ir::simplify(factor);
        if (const auto whole = ir::as_const_int(folded)) return double(*whole);
        if (const auto whole = ir::as_const_uint(folded)) return double(*whole);
        return ir::as_const_float(folded);
    };
    if (const auto *op = e.as<ir::Add>()) return list_terms(op->a, weight, found), list_terms(op->b, weight, found);
    if (const auto *op = e.as<ir::Sub>()) return list_terms(op->a, weight, found), list_terms(op->b, -weight, found);
    const Exprs two = operands(Op::Mul, e);
    for (size_t n = 0; n < two.size(); n++)
        if (const auto factor = value(two[n]); factor && std::abs(*factor * weight) < 1 << 24) return list_terms(two[1 - n], *factor * weight, found);
    found.emplace_back(weight, e);
}

// Returns the sum as one down the columns of a new Func that sums along the rows, if its weights are
// a product. `across` and `down` are two of the Func's Vars.
static Expr separated(const Function &f, const Expr &sum, const std::string &across, const std::string &down) {
    std::vector<std::pair<double, Expr>> terms;
    list_terms(sum, 1, terms);
    const auto times = [&](const Expr &e, double weight) {
        const Expr size = sum.type().is_float() ? make_const(sum.type(), weight) : make_const(sum.type(), int64_t(weight));
        return weight == 1 ? e : e * size;
    };
    const auto plus = [](const Expr &a, const Expr &b) { return a.defined() ? a + b : b; };
    std::map<int, std::map<int, double>> weights;
    Expr tap, rest;
    for (const auto &[weight, term] : terms) {
        std::optional<int64_t> right, below;
        contains({term}, [&](const Expr &e) {
            for (const Expr &index : is_datum(e) ? e.as<Call>()->args : Exprs()) {
                if (uses({index}, across)) right = ir::as_const_int(ir::simplify(index - var(across)));
                if (uses({index}, down)) below = ir::as_const_int(ir::simplify(index - var(down)));
            }
            return is_datum(e);
        });
        const Values back{{across, var(across) - int(right.value_or(0))}, {down, var(down) - int(below.value_or(0))}};
        const Expr centred = transform(with(back, term), [](const Expr &e) {
            return e.type() == ::Halide::Int(32) && !contains({e}, is_datum) ? ir::simplify(e) : Expr();
        });
        if (right && below && !tap.defined()) tap = centred;
        if (right && below && equal(tap, centred)) weights[int(*below)][int(*right)] += weight;
        else rest = plus(rest, times(term, weight));
    }
    if (weights.size() < 3) return Expr();
    std::map<int, double> row = weights.begin()->second;
    double unit = row.begin()->second;
    for (const auto &each : row)
        for (double other = each.second; !sum.type().is_float() && other;) unit = std::exchange(other, std::fmod(unit, other));
    if (row.size() < 3 || !row.begin()->second) return Expr();
    for (auto &each : row) each.second /= std::abs(unit);
    for (const auto &[below, line] : weights) {
        const double scale = line.begin()->second / row.begin()->second, slack = sum.type().is_float() ? 4e-7 : 0;
        const auto is_off = [&](const auto &each) {
            return !row.count(each.first) || std::abs(scale * row[each.first] - each.second) > slack * std::abs(each.second);
        };
        if (line.size() != row.size() || std::any_of(line.begin(), line.end(), is_off)) return Expr();
    }
    Expr along, whole;
    for (const auto &[right, weight] : row) along = plus(along, times(with({{across, var(across) + right}}, tap), weight));
    const Expr rows = read(define(f, "rows", f.args(), {along}), vars(f.args()))[0];
    for (const auto &[below, line] : weights)
        whole = plus(whole, times(with({{down, var(down) + below}}, rows), line.begin()->second / row.begin()->second));
    return plus(rest, whole);
}

// Sums along the rows just once, in a stencil that is written out tap by tap. The job's sizes number
// the dimensions of its rows and its columns, and say whether floats must be exact.
static bool stencils(const Job &job) {
    const Function &f = job.funcs[0];
    if (std::max(job.sizes.at(0), job.sizes.at(1)) >= f.dimensions()) return false;
    Stage stage = stage_of(f, 0);
    bool is_changed = false;
    for (Expr &value : stage.values)
        value = transform(value, [&](const Expr &e) {
            if (is_datum(e)) return e;  // An index must not change.
            const bool is_sum = (e.as<ir::Add>() || e.as<ir::Sub>()) && (!e.type().is_float() || (e.type().bits() >= 32 && !job.sizes.at(2)));
            const Expr made = is_sum ? separated(f, e, f.args()[job.sizes[0]], f.args()[job.sizes[1]]) : Expr();
            return is_changed |= made.defined(), made;
        });
    if (is_changed) set_stage(f, 0, stage);
    return is_changed;
}
