// These join a thread's neighbouring loads or stores into words of up to 16 bytes. `host_tests`
// then says what the host must test to rely on them.
struct Chunk {
    int64_t start;
    int lanes;
};
// Accesses of one row are in one region, where none runs without the others, and differ by constants.
using Row = std::tuple<int, std::string, Form>;
std::map<Row, std::map<int64_t, int>> rows;  // Each offset has its number of accesses.
std::map<std::pair<Row, int64_t>, std::pair<std::string, int>> held;  // A chunk has registers and a count.
std::set<Expr, ::Halide::Internal::IRDeepCompare> host_tests;

// Returns the form's remainder in every thread, if the estimates give it one, and adds the tests.
std::optional<int64_t> phase_of(const Form &form, int modulus, std::vector<Expr> &tests) {
    int64_t phase = 0;
    for (const auto &[n, factor] : factors(form)) {
        const Expr value = written_out(factor), remainder = simplify(value % modulus);
        const auto guessed = as_const_int(guesser.guess(remainder));
        if (!guessed) return {};
        const auto steps = n < 0 ? ::Halide::Internal::ModulusRemainder(0, 1) : modulus_remainder(atoms[n].expr);
        if (*guessed * steps.modulus % modulus) return {};
        if (!is_const(remainder)) tests.push_back(remainder == int(*guessed));
        phase += *guessed * steps.remainder;
    }
    return phase;
}

// A load may skip half of a chunk, but reaches neither before a row's first access nor past its last.
std::optional<Chunk> chunk_of(const Row &row, int64_t offset, int bytes, bool is_store) {
    const auto &offsets = rows[row];
    for (int lanes = 16 / bytes; lanes > 1 && offsets.size() > 1; lanes /= 2) {
        std::vector<Expr> tests;
        const bool may_fit = lanes <= 2 * int(offsets.size());
        const auto phase = may_fit ? phase_of(std::get<2>(row), lanes, tests) : std::nullopt;
        if (!phase) continue;
        const int64_t start = offset - ((offset + *phase) & (lanes - 1)), end = start + lanes;
        const auto used = std::distance(offsets.lower_bound(start), offsets.lower_bound(end));
        if (start < offsets.begin()->first || end - 1 > offsets.rbegin()->first) continue;
        if (used < (is_store ? lanes : std::max(lanes / 2, 2))) continue;
        const Expr buffer = Variable::make(::Halide::type_of<halide_buffer_t *>(), std::get<1>(row) + ".buffer");
        const Expr address = Call::make(::Halide::UInt(64), Call::buffer_get_device, {buffer}, Call::Extern);
        // Only CUDA's handle is an address. OpenCL needs no more than a word's alignment.
        if (is_cuda) tests.push_back(address % (lanes * bytes) == 0);
        host_tests.insert(tests.begin(), tests.end());
        return Chunk{start, lanes};
    }
    return {};
}

// Returns the type of a chunk's words, their index, and the value of the variable `word` in that.
std::tuple<::Halide::Type, Expr, Expr> words_of(const Row &row, Chunk chunk, int bytes) {
    const int size = chunk.lanes * bytes, count = std::max(size / 4, 1), rest = int(chunk.start & (chunk.lanes - 1));
    const Expr first = Variable::make(::Halide::Int(32), "kernel.word$") + int((chunk.start - rest) / chunk.lanes);
    const Expr index = count > 1 ? ::Halide::Internal::Ramp::make(first * count, 1, count) : first;
    const Expr word = written(plus(std::get<2>(row), constant(rest))) / chunk.lanes;
    return {::Halide::UInt(8 * size / count, count), index, word};
}

Expr load_from_words(const Load *op, const Row &row, int64_t offset, Chunk chunk) {
    const auto [type, index, word] = words_of(row, chunk, op->type.bytes());
    const int bit = int(offset - chunk.start) * op->type.bits();
    Expr bits = Load::make(type, op->name, index, {}, {}, ::Halide::Internal::const_true(type.lanes()), {type.lanes(), 0});
    if (type.is_vector()) bits = ::Halide::Internal::Shuffle::make_extract_element(bits, bit / 32);
    if (bit % 32) bits = bits >> bit % 32;
    return Let::make("kernel.word$", word, reinterpret(op->type, cast(::Halide::UInt(op->type.bits()), bits)));
}

// The value waits in a register until the chunk's last store.
Stmt store_in_words(const Store *op, const Expr &value, const Row &row, int64_t offset, Chunk chunk) {
    const int bits = value.type().bits();
    const Expr always = ::Halide::Internal::const_true();
    auto &[name, left] = held[{row, chunk.start}];
    if (name.empty()) {
        name = ::Halide::Internal::unique_name("kernel.words$");
        for (int lane = 0; lane < chunk.lanes; lane++) left += rows[row][chunk.start + lane];
    }
    // C would take the least int for a long, which it cannot reinterpret as 32 bits.
    const Expr plain = value.type().is_int() ? cast(::Halide::UInt(bits), value) : reinterpret(::Halide::UInt(bits), value);
    const Expr own = cast(::Halide::UInt(32), plain);
    const Stmt kept = Store::make(name, own, int(offset - chunk.start), {}, always, {});
    if (--left) return kept;
    const auto [type, index, word] = words_of(row, chunk, bits / 8);
    std::vector<Expr> words(type.lanes());
    for (int lane = 0; lane < chunk.lanes; lane++) {
        const Expr part = Load::make(::Halide::UInt(32), name, lane, {}, {}, always, {}) << lane * bits % 32;
        Expr &whole = words[lane * bits / 32];
        whole = whole.defined() ? whole | part : part;
    }
    const Expr all = type.is_vector() ? ::Halide::Internal::Shuffle::make_concat(words) : cast(type, words[0]);
    const Stmt store = Store::make(op->name, all, index, {}, ::Halide::Internal::const_true(type.lanes()), {type.lanes(), 0});
    return Stmts::make(kept, LetStmt::make("kernel.word$", word, store));
}
