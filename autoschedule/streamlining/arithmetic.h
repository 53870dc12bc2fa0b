// These choose quicker instructions for some arithmetic, on CUDA.
bool is_strict = false;

static Expr instruction(const std::string &name, const std::vector<Expr> &args) {
    return Call::make(args[0].type(), "llvm.nvvm." + name, args, Call::PureExtern);
}

// This shuffle moves no byte, but LLVM can neither narrow what goes into it nor rule out a NaN.
static Expr opaque(const Expr &word) { return instruction("prmt", {word, Expr(0u), Expr(0x3210u)}); }

// One of Newton's steps makes `rough` times `factor` come to `whole`, so an exact result comes out
// exactly. The step gives a NaN at a zero or an infinity, where `rough` is already right.
static Expr refined(const Expr &rough, const Expr &whole, const Expr &factor, const Expr &slope) {
    const Expr fine = instruction("fma.rn.f", {instruction("fma.rn.f", {-factor, rough, whole}), slope, rough});
    return select(opaque(reinterpret(::Halide::UInt(32), fine)) == Expr(0x7fffffffu), rough, fine);
}

static int operations_in(const Expr &e) {
    const auto of = [](const auto *op) { return op ? 1 + operations_in(op->a) + operations_in(op->b) : 0; };
    return of(e.as<::Halide::Internal::Add>()) + of(e.as<::Halide::Internal::Sub>()) + of(e.as<::Halide::Internal::Mul>());
}

// Returns a word whose low bits are the value.
Expr widened(const Expr &e) {
    if (const auto *op = e.as<::Halide::Internal::Add>()) return widened(op->a) + widened(op->b);
    if (const auto *op = e.as<::Halide::Internal::Sub>()) return widened(op->a) - widened(op->b);
    if (const auto *op = e.as<::Halide::Internal::Mul>()) return widened(op->a) * widened(op->b);
    return cast(::Halide::UInt(32), mutate(e));
}

// Returns an undefined Expr where there is nothing to choose.
Expr quicker(const Expr &e) {
    const ::Halide::Type type = e.type();
    if (!is_cuda || type.is_vector()) return {};
    // Each 16-bit instruction would cost another, to extend its result.
    if (type.is_int_or_uint() && type.bits() < 32 && operations_in(e) > 2)
        return cast(type, opaque(widened(e)));
    if (type != ::Halide::Float(32) || is_strict) return {};
    if (const auto *op = e.as<::Halide::Internal::Min>()) return instruction("fmin.f", {mutate(op->a), mutate(op->b)});
    if (const auto *op = e.as<::Halide::Internal::Max>()) return instruction("fmax.f", {mutate(op->a), mutate(op->b)});
    const Expr a = Variable::make(type, "kernel.a$"), b = Variable::make(type, "kernel.b$");
    if (const auto *op = e.as<::Halide::Internal::Div>(); op && !is_const(op->b)) {
        // Both are scaled by a power of two that halves the divisor's exponent, so that neither the
        // divisor nor its inverse is denormal.
        const Expr exponent = reinterpret(::Halide::UInt(32), b) & Expr(0x7f000000u);
        const Expr scale = reinterpret(type, Expr(0x5f000000u) - (exponent >> 1));
        const Expr top = instruction("mul.rn.f", {a, scale}), bottom = instruction("mul.rn.f", {b, scale});
        const Expr inverse = instruction("rcp.approx.ftz.f", {bottom}), dividend = mutate(op->a);
        const Expr quotient = refined(instruction("mul.rn.f", {top, inverse}), top, bottom, inverse);
        return Let::make("kernel.a$", dividend, Let::make("kernel.b$", mutate(op->b), quotient));
    }
    const Call *call = e.as<Call>();
    if (call && call->name == "sqrt_f32") {
        const Expr root = instruction("sqrt.approx.f", {a}), slope = instruction("rcp.approx.ftz.f", {root}) * 0.5f;
        return Let::make("kernel.a$", mutate(call->args[0]), refined(root, a, root, slope));
    }
    if (call && call->name == "exp_f32") return instruction("ex2.approx.ftz.f", {mutate(call->args[0]) * 1.44269504f});
    return {};
}
