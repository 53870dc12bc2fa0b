static Expr widened(const Expr &e) {
    const Expr bits = cast(::Halide::UInt(32), reinterpret(::Halide::UInt(16), e));
    return reinterpret(::Halide::Float(32), bits << 16);
}

// Returns the bits of the nearest bfloat16, in the upper half. A tie goes to the even one.
static Expr rounded_bits(const Expr &e) {
    const Expr bits = reinterpret(::Halide::UInt(32), e);
    // CUDA's NaN has every bit set, which the rounding would carry into the sign.
    return select((bits & 0x7fffffff) > 0x7f800000, bits | 0x400000, bits + 0x7fff + ((bits >> 16) & 1));
}

static Expr narrowed(const Expr &e) {
    return reinterpret(::Halide::BFloat(16), cast(::Halide::UInt(16), rounded_bits(e) >> 16));
}

static Expr rounded(const Expr &e) {
    return reinterpret(::Halide::Float(32), (rounded_bits(e) >> 16) << 16);
}

// Makes every bfloat16 value a float32 that holds the same number.
struct Widener : ir::IRMutator {
    std::map<Expr, Expr, ::Halide::ExprCompare> known;
    std::map<Expr, Expr, ::Halide::ExprCompare> unrounded;
    Function from, to;  // Reads of `from` go to `to`, whose values are already float32.

    using ir::IRMutator::mutate;
    Expr mutate(const Expr &e) override {
        Expr &found = known[e];
        if (!found.defined()) found = wide(e);
        return found;
    }

    Expr round(const Expr &exact) {
        const Expr result = rounded(exact);
        unrounded[result] = exact;
        return result;
    }

    Expr before_rounding(const Expr &e) { return unrounded.count(e) ? unrounded[e] : e; }

    Expr wide(const Expr &e) {
        const Type real = ::Halide::Float(32);
        const bool is_bfloat = e.type().is_bfloat();
        const Call *call = e.as<Call>();
        if (const auto *bits = e.as<ir::Reinterpret>()) {
            Expr value = mutate(bits->value);
            if (bits->value.type().is_bfloat()) value = narrowed(before_rounding(value));
            return is_bfloat ? widened(value) : reinterpret(e.type(), value);
        }
        if (call && (is_bfloat || read_of(from, e))) {
            Exprs args = call->args;
            for (Expr &arg : args) arg = mutate(arg);
            if (read_of(from, e) && !to.same_as(from)) return Call::make(to, args, call->value_index);
            if (call->call_type != Call::Halide && call->call_type != Call::Image)
                return round(Call::make(real, call->name, args, call->call_type));
            const Expr loaded = Call::make(e.type(), call->name, args, call->call_type, call->func,
                                           call->value_index, call->image, call->param);
            return is_bfloat ? widened(loaded) : loaded;
        }
        if (!is_bfloat) return ir::IRMutator::mutate(e);
        if (const auto *number = e.as<ir::FloatImm>()) return make_const(real, number->value);
        if (const auto *conversion = e.as<ir::Cast>()) return round(cast(real, mutate(conversion->value)));
        if (e.as<Variable>()) return widened(e);
        const bool negates = e.as<ir::Sub>() && ir::is_const_zero(e.as<ir::Sub>()->a);
        const bool is_exact = negates || e.as<ir::Select>() || e.as<ir::Min>() || e.as<ir::Max>();
        return is_exact ? ir::IRMutator::mutate(e) : round(ir::IRMutator::mutate(e));
    }
};

// Leaves only loads and stores in bfloat16, since Halide can compile no more of it for a GPU.
// The job's one size says whether floats are strict. If not, a sum is rounded once, at its end.
static bool bfloat(const Job &job) {
    const Function &f = job.funcs[0];
    const int updates = int(f.updates().size());
    const auto &types = f.output_types();
    bool has_twin = updates && std::any_of(types.begin(), types.end(), std::mem_fn(&Type::is_bfloat));
    for (int n = 0; n <= updates; n++) has_twin = has_twin && !calls(stage_of(f, n).values, "undef");
    Widener widener;
    widener.from = widener.to = f;
    for (int n = 0; n <= updates; n++) {
        const Stage written = stage_of(f, n);
        Stage stage = mapped(written, [&](const Expr &e) { return widener.mutate(e); });
        for (size_t i = 0; i < types.size(); i++) {
            Expr &value = stage.values[i];
            const Expr exact = widener.before_rounding(value);
            const bool sums = !stage.rvars.empty() && (exact.as<ir::Add>() || exact.as<ir::Sub>());
            if (!types[i].is_bfloat()) continue;
            if (Call::as_intrinsic(written.values[i], {Call::undef})) value = written.values[i];
            else if (!has_twin) value = narrowed(exact);
            else if (sums && !job.sizes.at(0)) value = exact;
        }
        if (!has_twin) set_stage(f, n, stage);
        else if (n) add_update(widener.to, stage);
        else widener.to = define(f, "wide", f.args(), stage.values);
    }
    if (has_twin) {
        Exprs values = read(widener.to, vars(f.args()));
        for (size_t i = 0; i < types.size(); i++)
            if (types[i].is_bfloat()) values[i] = narrowed(values[i]);
        set_start(f, updates, values);
    }
    return true;
}
