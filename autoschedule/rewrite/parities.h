static Expr without_cancelling(const Expr &root) {
    return transform(root, [](const Expr &e) {
        const auto hidden = [&](const auto *test) {
            const auto divides = [](const Expr &part) { return part.as<ir::Div>() != nullptr; };
            if (!test || test->a.type() != ::Halide::Int(32) || !contains({e}, divides)) return Expr();
            // Data and Params may be so far from an index that the difference overflows.
            const auto is_data = [](const Expr &part) { return part.as<Call>() && !part.as<Call>()->is_intrinsic(); };
            const auto is_loop = [](const Expr &part) { return part.as<Variable>() && !part.as<Variable>()->param.defined(); };
            const auto is_near = [&](const Expr &side) {
                const auto constant = ir::as_const_int(side);
                return constant ? std::abs(*constant) < 1 << 20 : contains({side}, is_loop) && !contains({side}, is_data);
            };
            if (!e.as<ir::EQ>() && !e.as<ir::NE>() && !(is_near(test->a) && is_near(test->b))) return Expr();
            return reinterpret(::Halide::UInt(32), without_cancelling(test->a) - without_cancelling(test->b));
        };
        const Expr zero = make_const(::Halide::UInt(32), 0), sign = make_const(zero.type(), uint64_t(1) << 31);
        if (Expr gap = hidden(e.as<ir::EQ>()); gap.defined()) return gap == zero;
        if (Expr gap = hidden(e.as<ir::NE>()); gap.defined()) return gap != zero;
        if (Expr gap = hidden(e.as<ir::LT>()); gap.defined()) return gap >= sign;
        if (Expr gap = hidden(e.as<ir::GE>()); gap.defined()) return gap < sign;
        if (Expr gap = hidden(e.as<ir::LE>()); gap.defined()) return gap >= sign || gap == zero;
        if (Expr gap = hidden(e.as<ir::GT>()); gap.defined()) return gap < sign && gap != zero;
        return Expr();
    });
}

// Compares the bits of a difference in place of two indices. Halide's solver, which cuts a loop
// short where a Var cancels out of such a test, then leaves it alone.
static bool parities(const Job &job) {
    const Function &f = job.funcs[0];
    for (int n = 0; n <= int(f.updates().size()); n++)
        set_stage(f, n, mapped(stage_of(f, n), without_cancelling));
    return true;
}
