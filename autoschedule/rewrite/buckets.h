// A List has an item for each step of a scatter, along the Var `along`. Its other Vars are those
// pure Vars of the scatter on which the items depend.
struct List {
    Function items;
    std::string along;
    Exprs at(const Expr &place) const {
        Exprs found = vars(items.args());
        for (Expr &index : found) index = is_var(index, along) ? place : index;
        return found;
    }
    Exprs operator[](const Expr &place) const { return read(items, at(place)); }
};

// Stores the values at `place`, which must differ from step to step.
static void fill(const List &list, const Expr &place, const Expr &last, Stage stage) {
    stage.args = list.at(unsafe_promise_clamped(place, 0, last));
    add_update(list.items, stage);
    for (ir::Dim &loop : Function(list.items).update(0).schedule().dims())
        if (loop.is_rvar()) loop.dim_type = ir::DimType::PureRVar;
}

// Makes one pass of a stable radix sort. An item is a key and a step, or else a key of -1, which
// is left out. Each run of 32 items gets a mask of those that have each digit.
static List sorted_by_digit(const Function &f, const List &list, const Expr &words, int shift,
                            int bits, const std::vector<int> &levels) {
    const auto digit = [&](const Expr &key) { return (key >> shift) % (1 << bits); };
    Names args = list.items.args();
    args.insert(args.begin(), fresh("digit", f.args()));
    const Expr own = var(args[0]), run = var(list.along);
    const auto at = [&](const Expr &value, const Expr &place) {
        Exprs found = list.at(place);
        found.insert(found.begin(), value);
        return found;
    };
    const auto bit = [](const Expr &n) { return cast(::Halide::UInt(32), n); };
    const ReductionVariable within{ir::unique_name('r'), 0, 32}, later{ir::unique_name('r'), 1, words - 1},
        digits{ir::unique_name('r'), 0, 1 << bits}, every{ir::unique_name('r'), 0, words * 32};

    // A plane has one bit of each digit of a run, and the last has a bit for each item left out.
    const List planes{define(f, "planes", list.items.args(), Exprs(bits + 1, bit(0))), list.along};
    const Expr met = bit(list[run * 32 + var(within.var)][0]);
    Exprs filled = planes[run];
    Expr differs = planes[run][bits];
    for (int n = 0; n <= bits; n++) filled[n] += ((met >> (n < bits ? shift + n : 31)) & 1) << bit(var(within.var));
    for (int n = 0; n < bits; n++) differs = differs | (planes[run][n] ^ (bit(0) - ((bit(own) >> n) & 1)));
    add_update(planes.items, {planes.at(run), filled, {within}});
    const Function masks = define(f, "masks", args, {~differs});
    const Expr mask = read(masks, vars(args))[0];

    const Function counts = define(f, "counts", args, {cast(::Halide::Int(32), ones_in(mask))});
    const Exprs here = at(own, var(later.var));
    add_update(counts, {here, {read(counts, here)[0] + read(counts, at(own, var(later.var) - 1))[0]}, {later}});
    Job scan{{counts}, 1, {0, 0, 0}};
    scan.sizes.insert(scan.sizes.end(), levels.begin(), levels.end());
    if (!levels.empty()) runs(scan);

    const List below{define(f, "below", list.items.args(), {0}), list.along};
    const Expr total = select(var(digits.var) < run, read(counts, at(var(digits.var), words - 1))[0], 0);
    add_update(below.items, {below.at(run), {below[run][0] + total}, {digits}});

    // After the first pass, the items that are left out are already last, and keep their places.
    const Expr blank = ::Halide::undef(::Halide::Int(32));
    const List sorted{define(f, "sorted", list.items.args(), shift ? Exprs{blank, blank} : Exprs{-1, 0}), list.along};
    const Expr step = var(every.var), key = list[step][0];
    const Exprs cell = at(digit(key), step / 32);
    const Expr rest = cast(::Halide::Int(32), ones_in(read(masks, cell)[0] >> bit(step % 32)));
    const Expr place = below[digit(key)][0] + read(counts, cell)[0] - rest;
    const Expr last = words * 32 - 1;
    if (shift) fill(sorted, clamp(select(key >= 0, place, step), 0, last), last, {{}, list[step], {every}});
    else fill(sorted, clamp(place, 0, last), last, {{}, {key, step}, {every}, key >= 0});
    return sorted;
}

// Makes a gather of a scatter, by sorting its steps into buckets by the low bits of their cells.
// Each cell then takes its own steps of one bucket in order, so no value changes by even a rounding.
// The job's sizes are the passes of the sort, the bits of each, how many steps a cell loads at
// once, and the runs of the sort's scans.
static bool buckets(const Job &job) {
    const Function &f = job.funcs[0];
    Stage stage = stage_of(f, job.stage);
    const auto limits = limits_of(f, stage);
    if (limits.empty() || !stays_in_its_cell(f, stage)) return false;
    const int passes = job.sizes.at(0), bits = job.sizes.at(1), group = job.sizes.at(2), count = 1 << (passes * bits);
    const std::string along = f.args()[limits.begin()->first];

    // There is always one item to spare, so that no List is empty and a search has an end.
    Expr steps = 1, step = 0;
    for (const auto &r : stage.rvars) step += (var(r.var) - r.min) * steps, steps *= max(r.extent, 0);
    const Expr words = ir::simplify(steps / 32 + 1), last = words * 32 - 1;
    const auto key_of = [&](const Exprs &point) {
        Expr key = 0, stride = 1;
        for (const auto &[d, limit] : limits) key += (point[d] - limit.min) * stride, stride *= limit.max - limit.min + 1;
        return key;
    };
    const auto listed = [&](const char *suffix, const Exprs &values, Exprs blanks) {
        Names args;
        for (const std::string &name : f.args())
            if (name == along || uses(values, name) || uses({stage.predicate}, name)) args.push_back(name);
        const List list{define(f, suffix, args, blanks), along};
        fill(list, step, last, {{}, values, stage.rvars, stage.predicate});
        return list;
    };
    List sorted = listed("key", {key_of(stage.args)}, {-1});
    for (int pass = 0; pass < passes; pass++)
        sorted = sorted_by_digit(f, sorted, words, pass * bits, bits, {job.sizes.begin() + 3, job.sizes.end()});

    const List starts{define(f, "starts", sorted.items.args(), {0}), along};
    const ReductionVariable halving{ir::unique_name('r'), 0, 31};
    const Expr start = starts[var(along)][0], further = start + (Expr(1 << 30) >> cast(::Halide::UInt(32), var(halving.var)));
    const Expr met = sorted[clamp(further - 1, 0, last)][0];
    add_update(starts.items, {starts.at(var(along)), {select(met >= 0 && met % count < var(along), further, start)}, {halving}});

    // The parts of a step that need no earlier one are worked out first, and put in the sorted order.
    Exprs parts, blanks;
    const auto is_part = [&](const Expr &e) {
        const auto varies = [&](const auto &r) { return uses({e}, r.var); };
        return !reads(f, {e}) && std::any_of(stage.rvars.begin(), stage.rvars.end(), varies);
    };
    std::map<Expr, size_t, ir::IRGraphDeepCompare> numbers;
    for (const Expr &value : stage.values)
        transform(value, [&](const Expr &e) {
            if (is_part(e) && numbers.emplace(e, parts.size()).second) parts.push_back(e), blanks.push_back(::Halide::undef(e.type()));
            return read_of(f, e) || is_part(e) ? e : Expr();
        });
    const ReductionVariable inner{ir::unique_name('r'), 0, group}, outer{ir::unique_name('r'), 0, words * (32 / group)};
    const Expr place = var(outer.var) * group + var(inner.var);
    if (!parts.empty()) {
        const Exprs terms = listed("terms", parts, blanks)[clamp(sorted[var(along)][1], 0, last)];
        Names args;
        for (const std::string &name : f.args())
            if (uses(terms, name)) args.push_back(name);
        parts = List{define(f, "ordered", args, terms), along}[place];
    }

    // What an output held at first is only in its own buffer.
    const bool is_in_place = uses_undef(f, job.stage);
    const Function table = is_in_place ? f : copy_before(f, job.stage, "cells");
    Stage walk{vars(f.args()), {}, {inner, outer}};
    Exprs cell = walk.args;
    const Expr inside = in_range(limits, cell), key = key_of(cell), is_hit = inside && sorted[place][0] == key;
    const Expr end = select(inside, starts[key % count + 1][0], 0);
    walk.predicate = var(outer.var) >= starts[key % count][0] / group && var(outer.var) < (end + group - 1) / group;
    const Exprs running = read(table, walk.args);
    for (size_t i = 0; i < running.size(); i++) {
        const Expr value = transform(stage.values[i], [&](const Expr &e) {
            return read_of(f, e) ? running[read_of(f, e)->value_index] : numbers.count(e) ? parts[numbers.at(e)] : Expr();
        });
        walk.values.push_back(step_if(is_hit, value, running[i]));
    }
    if (is_in_place) return set_stage(f, job.stage, walk), true;
    add_update(table, walk);
    set_start(f, job.stage, running);
    return true;
}
