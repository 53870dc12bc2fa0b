// Returns the rest of a sum, if the point that is stored is one of its terms.
static Expr increment(const Expr &sum, const Store *store) {
    const Load *load = sum.as<Load>();
    if (load && load->name == store->name && equal(load->index, store->index)) return ::Halide::Internal::make_zero(sum.type());
    const auto *op = sum.as<::Halide::Internal::Add>();
    if (const Expr a = op ? increment(op->a, store) : Expr(); a.defined()) return is_const_zero(a) ? op->b : a + op->b;
    const Expr b = op ? increment(op->b, store) : Expr();
    return !b.defined() ? b : is_const_zero(b) ? op->a : op->a + b;
}

// Halide finds a true atomic add only if the address looks the same in its load and its store. So
// the address and the term are named first, or else the statement is left as it is.
Stmt visit(const ::Halide::Internal::Atomic *op) override {
    const auto atomic = [&](const Stmt &body) { return op->make(op->producer_name, op->mutex_name, body); };
    Stmt last = op->body;
    while (const LetStmt *let = last.as<LetStmt>()) last = let->body;
    const Store *store = last.as<Store>();
    const Expr term = store && store->value.type().is_scalar() ? increment(store->value, store) : Expr();
    if (!term.defined()) return op;
    if (const LetStmt *let = op->body.as<LetStmt>()) return mutate(LetStmt::make(let->name, let->value, atomic(let->body)));
    const Expr at = Variable::make(store->index.type(), "kernel.at$"), added = Variable::make(term.type(), "kernel.term$");
    const Expr old = Load::make(term.type(), store->name, at, {}, store->param, store->predicate, {});
    const Stmt update = atomic(Store::make(store->name, old + added, at, store->param, store->predicate, {}));
    return LetStmt::make("kernel.at$", mutate(store->index), LetStmt::make("kernel.term$", mutate(term), update));
}
