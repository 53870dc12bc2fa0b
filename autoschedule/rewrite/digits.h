// Finds each point's least or greatest value a few bits at a time, from the highest. A pass counts
// the next digit of the values that agree so far, which takes only atomic adds of integers.
// The job's one size is the number of bits in a digit.
static bool digits(const Job &job) {
    const Function &f = job.funcs[0];
    Stage stage = stage_of(f, job.stage);
    const auto elements = elements_of(f, stage, false);
    const auto limits = limits_of(f, stage);
    const Type type = f.output_types()[0], word = ::Halide::UInt(32);
    if (elements.size() != 1 || limits.empty() || type.bits() != 32) return false;
    const Op op = elements[0].op;
    if (op != Op::Min && op != Op::Max) return false;

    // A value's rank is an unsigned word that is greatest for the value that should win.
    const Expr zero = make_const(word, 0), ones = word.max(), top = make_const(word, 1u << 31);
    const Expr sign = type.is_uint() ? zero : top, turn = op == Op::Min ? ones : zero;
    const auto rank_of = [&](const Expr &value) {
        const Expr bits = reinterpret(word, value);
        return bits ^ (type.is_float() ? select(bits >= top, ones, top) : sign) ^ turn;
    };
    const auto value_of = [&](const Expr &ranked) {
        const Expr bits = ranked ^ turn;
        return reinterpret(type, bits ^ (type.is_float() ? select(bits >= top, top, ones) : sign));
    };
    const Expr rank = stored(f, stage, {rank_of(elements[0].term)})[0];
    store_indices(f, stage, limits);

    const int bits = job.sizes.at(0), largest = (1 << bits) - 1;
    Names args = f.args();
    args.insert(args.begin(), fresh("digit", args));
    Function best;
    for (int shift = 32 - bits; shift >= 0; shift -= bits) {
        const bool is_first = shift + bits == 32;
        const Function counts = define(f, "counts", args, {zero});
        Stage pass = stage;
        if (!is_first)
            pass.predicate = pass.predicate && (rank ^ Call::make(best, stage.args)) >> (shift + bits) == 0;
        // Were this unsigned, Halide would drop the top digit's mask and then find it unbounded.
        const Expr digit = (reinterpret(::Halide::Int(32), rank) >> shift) & largest;
        pass.args.insert(pass.args.begin(), unsafe_promise_clamped(digit, 0, largest));
        pass.values = {Call::make(counts, pass.args) + 1};
        add_update(counts, pass);
        Exprs at = vars(args);
        Expr found = zero;
        for (int n = 1; n <= largest; n++) {
            at[0] = n;
            found = select(Call::make(counts, at) != 0, make_const(word, uint32_t(n) << shift), found);
        }
        best = define(f, "best", f.args(), {is_first ? found : Call::make(best, vars(f.args())) | found});
    }
    join_table(job, elements, limits, [&](const Exprs &at) {
        return Exprs{value_of(max(Call::make(best, at), rank_of(identity(op, type))))};
    });
    return true;
}
