// A Clamp is a step of the form clamp(gain * state + shift, low, high). Two in turn make another.
enum { Low, High, Shift, Gain };

// Gives what stands for no limit. Fast math would make nonsense of arithmetic on an infinity. A large
// float is given by its bits, or Halide would move it out of a min() and lose the other operand.
static Expr no_limit(const Type &type, bool is_high, bool is_exact) {
    if (is_exact) return is_high ? type.max() : type.min();
    if (!type.is_float()) return make_const(type, std::ldexp(is_high ? 1 : -1, 40));
    const uint64_t size = type.bits() == 32 ? uint64_t(127 + 120) << 23 : uint64_t(1023 + 1000) << 52;
    return reinterpret(type, make_const(::Halide::UInt(type.bits()), size | uint64_t(!is_high) << (type.bits() - 1)));
}

// Gives `second` after `first`. They have no Shift or no Gain if no step needs one.
static Exprs composed(const Exprs &first, const Exprs &second) {
    const auto moved = [&](Expr e) {
        // LLVM may multiply out a Gain such as 1 - mask, whose parts would then swamp the Shift.
        if (second.size() > Gain) e = select(second[Gain] == 0, 0, second[Gain] * e);
        return second.size() > Shift ? e + second[Shift] : e;
    };
    Exprs made = {moved(first[Low]), moved(first[High])};
    if (first.size() > Gain) made = {min(made[Low], made[High]), max(made[Low], made[High])};
    // A step that starts afresh must drop a NaN.
    for (Expr &limit : made) {
        limit = max(min(limit, second[High]), second[Low]);
        if (limit.type().is_float()) limit = select(second[Low] >= second[High], second[Low], limit);
    }
    if (first.size() > Shift) made.push_back(moved(first[Shift]));
    if (first.size() > Gain) made.push_back(first[Gain] * second[Gain]);
    return made;
}

// A Gain that grows would overflow. Long before that, all that matters of it and of the Shift is
// the state at which the result leaves one limit for the other.
static Exprs tamed(Exprs step) {
    if (step.size() <= Gain) return step;
    const Expr most = make_const(step[Gain].type(), std::ldexp(1, step[Gain].type().bits() == 32 ? 60 : 500));
    const Expr scale = select(abs(step[Gain]) > most, most / abs(step[Gain]), 1);
    for (int part : {Shift, Gain}) step[part] *= scale;
    return step;
}

// Takes `whole` apart as a Clamp of `state`, or gives no Exprs. `none` is the Clamp that does nothing.
static Exprs as_clamp(const Expr &whole, const Expr &state, const Exprs &none, bool strict) {
    const auto depends = [&](const Expr &part) { return contains({part}, [&](const Expr &n) { return equal(n, state); }); };
    const auto wide = [&](const Expr &part) { return cast(none[Low].type(), part); };
    const Expr e = strict && whole.type().is_float() ? whole : as_extreme(whole);
    const Type type = e.type();
    Exprs made = none;
    if (type.is_float() || state.type().is_float() ? type != state.type() :
        none.size() <= Shift ? !none[Low].type().can_represent(type) : type.bits() > 32)
        return {};
    if (!depends(e)) return made[Low] = made[High] = wide(e), made;
    if (equal(e, state)) return made;
    if (const auto *choice = e.as<ir::Select>(); choice && !depends(choice->condition)) {
        const Exprs a = as_clamp(choice->true_value, state, none, strict), b = as_clamp(choice->false_value, state, none, strict);
        if (a.empty() || b.empty()) return {};
        for (size_t n = 0; n < made.size(); n++) made[n] = equal(a[n], b[n]) ? a[n] : select(choice->condition, a[n], b[n]);
        return made;
    }
    const Call *saturates = Call::as_intrinsic(e, {Call::saturating_add, Call::saturating_sub, Call::saturating_cast});
    const auto *less = e.as<ir::Sub>();
    const Op op = e.as<ir::Min>() ? Op::Min : e.as<ir::Max>() ? Op::Max : e.as<ir::Mul>() ? Op::Mul : Op::Add;
    const Exprs all = saturates ? saturates->args : less ? Exprs{less->a, less->b} : e.as<ir::Cast>() ? Exprs{e.as<ir::Cast>()->value} : operands(op, e);
    if (std::count_if(all.begin(), all.end(), depends) != 1) return {};
    const bool own = !depends(all[0]), subtracts = less || Call::as_intrinsic(e, {Call::saturating_sub});
    const Exprs inner = as_clamp(all[own], state, none, strict);
    if (inner.empty() || type.is_float() != all[own].type().is_float() || (subtracts && own)) return {};
    if (op == Op::Min || op == Op::Max) {
        made = inner;
        for (int side : {Low, High}) made[side] = combine(op, made[side], wide(all[!own]));
        return made;
    }
    if (all.size() > 1) {
        const size_t part = op == Op::Mul ? Gain : Shift;
        // A larger constant would make an infinity of no_limit().
        if (part >= none.size() || (part == Gain && ir::can_prove(abs(all[!own]) > 128))) return {};
        made[part] = subtracts ? -wide(all[!own]) : wide(all[!own]);
    }
    if (saturates) made[Low] = wide(type.min()), made[High] = wide(type.max());
    // Only a sum of int32 is known not to wrap.
    if (!saturates && !type.is_float() && (all.size() == 1 || type != ::Halide::Int(32))) {
        ir::ConstantInterval range = ir::constant_integer_bounds(all[0]);
        if (all.size() > 1) range = less ? range - ir::constant_integer_bounds(all[1]) : range + ir::constant_integer_bounds(all[1]);
        if (!type.can_represent(range)) return {};
    }
    return all.size() > 1 || saturates ? composed(inner, made) : inner;
}

static bool find_clamps(const Exprs &values, bool strict, Scan &scan) {
    const Type type = values[0].type();
    if (values.size() > 1 || scan.order > 1 || type.is_bool()) return false;
    const bool may_round = !type.is_float() || (!strict && type.bits() >= 32);
    for (int size = Shift; size <= (!may_round ? Shift : type.is_float() ? Gain + 1 : Gain) && scan.step.empty(); size++) {
        const Type wide = type.is_float() ? type : size > Shift ? ::Halide::Int(64) : type.bits() < 32 ? ::Halide::Int(32) : type;
        scan.no_step = {no_limit(wide, false, size == Shift), no_limit(wide, true, size == Shift), make_const(wide, 0), make_const(wide, 1)};
        scan.no_step.resize(size);
        scan.step = as_clamp(values[0], state(type, 0, 1), scan.no_step, strict);
    }
    scan.compose = [](const Exprs &first, const Exprs &second) { return tamed(composed(first, second)); };
    scan.apply = [type, none = scan.no_step](const Exprs &step, const Expr &before) {
        Exprs start = none;
        start[Low] = start[High] = cast(none[Low].type(), before);
        return cast(type, composed(start, step)[Low]);
    };
    return !scan.step.empty();
}

// Cuts into runs a scan whose steps mix minima and maxima with sums, gains or fresh starts, as a
// saturating counter, a peak follower or a segmented maximum does.
// The job's sizes are those of runs().
static bool clamps(const Job &job) { return cut_into_runs(job, find_clamps); }
