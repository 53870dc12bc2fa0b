// Does in an update's own integer type the sums and products that it widens and then narrows again.
static bool casts(const Job &job) {
    const Function &f = job.funcs[0];
    Stage stage = stage_of(f, job.stage);
    const std::function<Expr(const Expr &, Type)> narrowed = [&](const Expr &e, Type type) {
        const auto *inner = e.as<ir::Cast>();
        const auto is_wider = [&](const Expr &part) { return part.type().is_int_or_uint() && part.type().bits() >= type.bits(); };
        if (!reads(f, {e}) || !is_wider(e)) return cast(type, e);
        if (inner && is_wider(inner->value)) return narrowed(inner->value, type);
        if (const auto *sub = e.as<ir::Sub>()) return narrowed(sub->a, type) - narrowed(sub->b, type);
        for (Op op : {Op::Add, Op::Mul})
            if (const Exprs two = operands(op, e); !two.empty())
                return combine(op, narrowed(two[0], type), narrowed(two[1], type));
        return cast(type, e);
    };
    bool has_changed = false;
    for (Expr &value : stage.values) {
        // Halide lets only these types wrap round.
        const Type type = value.type();
        if (!value.as<ir::Cast>() || type.is_bool() || !(type.is_uint() || (type.is_int() && type.bits() < 32))) continue;
        const Expr made = narrowed(value, type);
        has_changed |= !equal(made, std::exchange(value, made));
    }
    if (has_changed) set_stage(f, job.stage, stage);
    return has_changed;
}
