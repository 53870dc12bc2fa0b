// The Diagonals of a table are the sets of steps whose weighted coordinates have one sum. Those that
// a step reads are on earlier diagonals. Each step of a diagonal has a lane, and few lanes are idle.
struct Diagonals {
    std::vector<int> weights;  // The first is 1.
    Exprs spans, lanes;  // The sides before each one give sums below its span.
    Expr count = 1, width = 1;

    void add_side(const Expr &extent, int weight) {
        spans.push_back(count);
        const Expr reached = weight ? min(extent, (count + weight - 1) / weight) : extent;
        lanes.push_back(weights.empty() ? Expr(1) : ir::simplify(max(reached, 1)));
        count = ir::simplify(count + weight * (extent - 1));
        width = ir::simplify(width * lanes.back());
        weights.push_back(weight);
    }

    Expr first(size_t n, const Expr &sum) const {
        return weights[n] ? max((sum - spans[n]) / weights[n] + 1, 0) : Expr(0);
    }

    // An idle lane gets a step that is outside the table.
    Exprs step_at(Expr lane, Expr sum) const {
        Exprs step(weights.size());
        for (size_t n = weights.size() - 1; n > 0; n--) {
            step[n] = (n > 1 ? lane % lanes[n] : lane) + first(n, sum);
            lane /= lanes[n], sum -= weights[n] * step[n];
        }
        step[0] = sum;
        return step;
    }

    Expr lane_of(const Exprs &step, Expr sum) const {
        Expr lane = 0, stride = 1;
        for (size_t n = weights.size() - 1; n > 0; n--) {
            lane += (step[n] - first(n, sum)) * stride;
            stride *= lanes[n], sum -= weights[n] * step[n];
        }
        return clamp(lane, 0, width - 1);
    }
};

// Walks an update that reads both its own row and earlier ones along its diagonals, so that the
// points of each can be computed at once. The job's one size says whether `f` may be written over
// its input.
static bool skews(const Job &job) {
    const Function &f = job.funcs[0];
    const Stage stage = stage_of(f, job.stage);
    Walk walk;
    if (!find_walk(f, job.stage, stage, walk)) return false;
    std::vector<std::vector<int>> earlier;
    contains(stage.values, [&](const Expr &e) {
        if (read_of(f, e) && walk.direction(read_of(f, e)) < 0) earlier.push_back(walk.offsets(read_of(f, e)));
        return false;
    });
    // An RVar counts separate tables, and becomes a pure Var, if no step reads another along it,
    // or if all do so by one `drift` for each step of the last RVar.
    const size_t last = stage.rvars.size() - 1;
    std::vector<size_t> sides;
    std::vector<int> drifts(last + 1);
    for (size_t n = 0; n <= last; n++) {
        for (const auto &to : earlier) drifts[n] = n < last && to[last] ? to[n] / to[last] : drifts[n];
        const auto strays = [&](const auto &to) { return to[n] != drifts[n] * to[last]; };
        if (std::any_of(earlier.begin(), earlier.end(), strays)) sides.push_back(n), drifts[n] = 0;
    }
    if (sides.size() < 2) return false;
    Diagonals table;
    const auto sum_of = [&](const auto &step, auto sum) {
        for (size_t k = 0; k < table.weights.size(); k++) sum += table.weights[k] * step[sides[k]];
        return sum;
    };
    for (size_t n : sides) {
        int weight = n == sides.front() || n == sides.back();
        for (const auto &to : earlier)
            if (to[n] < 0 && sum_of(to, 0) >= 0 && size_t(std::count(to.begin() + n + 1, to.end(), 0)) == to.size() - n - 1)
                weight = std::max(weight, sum_of(to, 0) / -to[n] + 1);
        table.add_side(stage.rvars[n].extent, weight);
    }

    const Function before = copy_before(f, job.stage, "before");
    const std::string lane = fresh("lane", f.args()), diagonal = fresh("diagonal", f.args());
    Names args = f.args();
    for (size_t n : sides) args[walk.dims[n]] = n == sides.front() ? lane : n == sides.back() ? diagonal : "";
    args.erase(std::remove(args.begin(), args.end(), ""), args.end());
    Exprs blanks;
    for (const Type &type : f.output_types()) blanks.push_back(::Halide::undef(type));
    const Function skewed = define(f, "diagonals", args, blanks);
    const auto at = [&](const Values &values) {
        Exprs found;
        for (const std::string &name : args) found.push_back(with(values, var(name)));
        return found;
    };

    const Expr count = ir::simplify(max(table.count, 1));
    Stage walked{{}, {}, {{ir::unique_name('r'), 0, table.width}, {ir::unique_name('r'), 0, count}}};
    const Values loops = {{lane, var(walked.rvars[0].var)}, {diagonal, var(walked.rvars[1].var)}};
    const Exprs on_sides = table.step_at(var(lane), var(diagonal));
    Values steps, batch;
    Exprs step, own;
    for (size_t n = 0, k = 0; n < stage.rvars.size(); n++) {
        const ReductionVariable &r = stage.rvars[n];
        const bool is_side = k < sides.size() && sides[k] == n;
        const std::string &name = f.args()[walk.dims[n]];
        const auto drifted = [&](const Expr &from, const Expr &by) {
            return drifts[n] ? (from + drifts[n] * by) % max(r.extent, 1) : from;
        };
        step.push_back(is_side ? on_sides[k++] : drifted(var(name), on_sides.back()));
        steps[r.var] = r.min + confined(max(step[n], 0), r.extent);
        own.push_back(var(r.var) - r.min);
        if (!is_side) batch[name] = drifted(own[n], stage.rvars[last].min - var(stage.rvars[last].var));
    }
    walked.args = at(loops);
    // What a step loads gets a Func of its own, so that it can be laid out by diagonals beforehand.
    std::map<Expr, Expr, ir::IRGraphDeepCompare> named;
    const auto term = [&](const Expr &e) {
        if (!named.count(e)) named[e] = read(define(f, "term", args, {with(steps, e)}), vars(args))[0];
        return named[e];
    };
    const auto is_read = [](const Expr &e) { return e.as<Call>() && e.as<Call>()->call_type == Call::Halide; };
    for (const Expr &value : stage.values)
        walked.values.push_back(with(loops, with(steps, transform(value, [&](const Expr &e) {
            const Call *call = read_of(f, e);
            if (!call) return reads(f, {e}) ? Expr() : contains({e}, is_read) ? term(e) : e;
            const Expr old = term(Call::make(before, call->args, call->value_index));
            if (walk.direction(call) >= 0) return old;
            const std::vector<int> to = walk.offsets(call);
            Exprs other = on_sides;
            for (size_t k = 0; k < sides.size(); k++) other[k] += to[sides[k]];
            Expr is_stored = ir::const_true();
            for (size_t n = 0; n <= last; n++)
                if (to[n]) is_stored = is_stored && (to[n] < 0 ? step[n] + to[n] >= 0 : step[n] + to[n] < stage.rvars[n].extent);
            const Expr sum = var(diagonal) + sum_of(to, 0);
            return select(is_stored, read(skewed, at({{lane, table.lane_of(other, sum)}, {diagonal, sum}}))[call->value_index], old);
        }))));
    add_update(skewed, walked);
    if (job.sizes.at(0)) Func(skewed).compute_root();

    const Expr own_diagonal = clamp(sum_of(own, Expr(0)), 0, count - 1);
    Exprs own_step;
    for (size_t n : sides) own_step.push_back(own[n]);
    batch[lane] = table.lane_of(own_step, own_diagonal), batch[diagonal] = own_diagonal;
    set_stage(f, job.stage, {stage.args, read(skewed, at(batch)), stage.rvars});
    set_start(f, job.stage - 1, read(before, vars(f.args())));
    return true;
}
