// These rewrite the body of a kernel's threads, with its integers as polynomials.
std::set<std::string> loaded, stored, local;  // The kernel loads, stores and allocates these.
std::map<std::string, bool> truths;           // These variables are known to be true or false.
bool is_cuda = false, is_pure_stage = false, joins = false;
int region = 0, regions = 0, names = 0;

Expr mutate(const Expr &e) override {
    const auto form = e.type() == ::Halide::Int(32) ? form_of(e) : std::nullopt;
    return form ? written(*form) : folded(e);
}

// Returns the outcome of a comparison of indices, if it is known or can be assumed.
std::optional<bool> outcome(const Expr &e) {
    namespace ir = ::Halide::Internal;
    const auto compare = [&](const auto *op, int gap, bool is_equality) -> std::optional<bool> {
        const auto a = op->a.type() == ::Halide::Int(32) ? form_of(op->a) : std::nullopt, b = a ? form_of(op->b) : a;
        if (!b) return {};
        const auto below = is_below(*a, *b, gap);
        if (!is_equality) return below;
        return below == true || is_below(*b, *a, gap) == true ? std::optional(bool(e.as<ir::NE>())) : std::nullopt;
    };
    if (const auto *op = e.as<ir::LT>()) return compare(op, 1, false);
    if (const auto *op = e.as<ir::LE>()) return compare(op, 0, false);
    if (const auto *op = e.as<ir::EQ>()) return compare(op, 1, true);
    if (const auto *op = e.as<ir::NE>()) return compare(op, 1, true);
    const Variable *name = e.as<Variable>();
    return name && truths.count(name->name) ? std::optional(truths[name->name]) : std::nullopt;
}

Expr folded(const Expr &e) {
    namespace ir = ::Halide::Internal;
    if (const auto known = e.type() == ::Halide::Bool() ? outcome(e) : std::nullopt) return ir::make_bool(*known);
    if (const Expr other = quicker(e); other.defined()) return other;
    if (const Call *op = Call::as_intrinsic(e, {Call::if_then_else})) {
        std::vector<Expr> args{mutate(op->args[0])};
        if (is_const_one(args[0])) return mutate(op->args[1]);
        for (size_t n = 1; n < op->args.size(); n++) {
            ir::ScopedValue<int> own(region, ++regions);
            args.push_back(mutate(op->args[n]));
        }
        return Call::make(op->type, op->name, args, op->call_type);
    }
    if (const auto *op = e.as<ir::Select>()) {
        const Expr test = mutate(op->condition);
        if (is_const(test) && test.type().is_scalar()) return mutate(is_const_one(test) ? op->true_value : op->false_value);
        const Expr a = mutate(op->true_value);
        return ir::Select::make(test, a, mutate(op->false_value));
    }
    const Expr made = IRMutator::mutate(e);
    if (e.type() != ::Halide::Bool()) return made;
    if (const auto *op = made.as<ir::Not>(); op && is_const(op->a)) return ir::make_bool(is_const_zero(op->a));
    if (const auto *op = made.as<ir::And>(); op && (is_const(op->a) || is_const(op->b)))
        return is_const_one(op->a) || is_const_zero(op->b) ? op->b : op->a;
    if (const auto *op = made.as<ir::Or>(); op && (is_const(op->a) || is_const(op->b)))
        return is_const_zero(op->a) || is_const_one(op->b) ? op->b : op->a;
    return made;
}

// Returns the variables to define round the body. The old name stays, for the atomic updates.
std::vector<std::pair<std::string, Expr>> bind(const std::string &name, const Expr &value) {
    const auto form = value.type() == ::Halide::Int(32) ? form_of(value) : std::nullopt;
    if (form && measure(*form).second < 100) return forms[name] = *form, std::vector{std::pair(name, value)};
    const Expr made = mutate(value);
    if (made.type() == ::Halide::Bool() && is_const(made)) truths[name] = is_const_one(made);
    if (made.type() != ::Halide::Int(32)) return {{name, made}};
    const Expr own = Variable::make(made.type(), "kernel.loaded$" + std::to_string(names++));
    forms[name] = atom(own, Loaded);
    return {{name, own}, {own.as<Variable>()->name, made}};
}

// Hides what is known of a name, for as long as an inner definition of it lasts.
struct Hidden {
    std::map<std::string, Form> &forms;
    std::string name;
    std::map<std::string, Form>::node_type outer;
    ~Hidden() { forms.erase(name), forms.insert(std::move(outer)); }
};

Hidden hide(const std::string &name) {
    auto outer = forms.extract(name);
    if (outer) forms[name] = outer.mapped();
    return {forms, name, std::move(outer)};
}

Expr visit(const Let *op) override {
    const Hidden outer = hide(op->name);
    const auto lets = bind(op->name, op->value);
    Expr body = mutate(op->body);
    for (const auto &[name, value] : lets) body = is_const(body) ? body : Let::make(name, value, body);
    return truths.erase(op->name), body;
}

Stmt visit(const LetStmt *op) override {
    const Hidden outer = hide(op->name);
    const auto lets = bind(op->name, op->value);
    Stmt body = mutate(op->body);
    for (const auto &[name, value] : lets) body = LetStmt::make(name, value, body);
    return truths.erase(op->name), body;
}

Stmt in_own_region(const Stmt &body) {
    ::Halide::Internal::ScopedValue<int> own(region, ++regions);
    return mutate(body);
}

Stmt visit(const IfThenElse *op) override {
    const Expr test = mutate(op->condition);
    if (is_const_one(test)) return mutate(op->then_case);
    if (is_const_zero(test)) return op->else_case.defined() ? mutate(op->else_case) : ::Halide::Internal::Evaluate::make(0);
    const Stmt first = in_own_region(op->then_case);
    return IfThenElse::make(test, first, op->else_case.defined() ? in_own_region(op->else_case) : Stmt());
}

// Returns the row of an access that may join others, and its offset. The first walk only counts them.
std::optional<std::tuple<Row, int64_t, Chunk>> joined(const std::string &name, Form index, ::Halide::Type type, bool is_store) {
    const bool is_free = is_store ? is_pure_stage && !loaded.count(name) && measure(index).first < Loaded : !stored.count(name);
    if (!may_assume || !is_free || local.count(name) || type.is_bool() || type.bits() > 32) return {};
    const int64_t offset = take_offset(index);
    const Row row{region, name, index};
    if (!joins) return rows[row][offset]++, std::nullopt;
    const auto chunk = index.empty() ? std::nullopt : chunk_of(row, offset, type.bytes(), is_store);
    return chunk ? std::optional(std::tuple(row, offset, *chunk)) : std::nullopt;
}

Expr visit(const Load *op) override {
    if (op->index.type() != ::Halide::Int(32) || !is_const_one(op->predicate)) return IRMutator::visit(op);
    const Form index = *form_of(op->index, true);
    if (const auto found = joined(op->name, index, op->type, false))
        return load_from_words(op, std::get<0>(*found), std::get<1>(*found), std::get<2>(*found));
    return Load::make(op->type, op->name, written(index), op->image, op->param, op->predicate, op->alignment);
}

Stmt visit(const Store *op) override {
    if (op->index.type() != ::Halide::Int(32) || !is_const_one(op->predicate)) return IRMutator::visit(op);
    const Expr value = mutate(op->value);
    const Form index = *form_of(op->index, true);
    if (const auto found = joined(op->name, index, value.type(), true))
        return store_in_words(op, value, std::get<0>(*found), std::get<1>(*found), std::get<2>(*found));
    return Store::make(op->name, value, written(index), op->param, op->predicate, op->alignment);
}

// Each loop gets a name of its own, since the copies of an unrolled one may differ in extent.
Stmt visit(const For *op) override {
    const Expr min = mutate(op->min), extent = mutate(op->extent);
    const std::string name = "kernel.step$" + std::to_string(names++);
    const Expr own = Variable::make(::Halide::Int(32), name);
    const bool is_plain = form_of(op->min) && form_of(op->extent);
    const Hidden outer = hide(op->name);
    forms[name] = forms[op->name] = atom(own, is_plain ? Thread : Loaded);
    const auto first = bounds_of_expr_in_scope(min, ranges), last = bounds_of_expr_in_scope(min + extent - 1, ranges);
    ::Halide::Internal::ScopedBinding<Interval> range(ranges, name, Interval(first.min, last.max));
    const Stmt body = LetStmt::make(op->name, own, in_own_region(op->body));
    return For::make(name, min, extent, op->for_type, op->partition_policy, op->device_api, body);
}
