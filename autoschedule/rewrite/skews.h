// Walks an update that reads both its own row and earlier ones along its diagonals, so that the
// points of each can be computed at once. The job's one size says whether `f` may be written over
// its input.
static bool skews(const Job &job) {
    const Function &f = job.funcs[0];
    const Stage stage = stage_of(f, job.stage);
    Walk walk;
    if (stage.rvars.size() != 2 || !find_walk(f, job.stage, stage, walk)) return false;
    const ReductionVariable &across = stage.rvars[0], &down = stage.rvars[1];
    const std::vector<size_t> &dims = walk.dims;
    int slant = 1;
    contains(stage.values, [&](const Expr &e) {
        const std::vector<int> to = read_of(f, e) ? walk.offsets(read_of(f, e)) : std::vector<int>{0, 0};
        if (to[1] < 0) slant = std::max(slant, to[0] / -to[1] + 1);
        return false;
    });

    const Function before = copy_before(f, job.stage, "before");
    Names args = f.args();
    args[dims[0]] = fresh("lane", f.args());
    args[dims[1]] = fresh("diagonal", f.args());
    Exprs zeros;
    for (const Type &type : f.output_types()) zeros.push_back(ir::make_zero(type));
    const Function skewed = define(f, "diagonals", args, zeros);
    const Expr lanes = ir::simplify(max(min(down.extent, (across.extent + slant - 1) / slant), 1));
    const auto first_row = [&](const Expr &diagonal) { return max((diagonal - across.extent) / slant + 1, 0); };
    const auto at = [&](const Expr &lane, const Expr &diagonal) {
        Exprs found = vars(args);
        found[dims[0]] = lane;
        found[dims[1]] = diagonal;
        return found;
    };
    const auto result = [&](const Expr &row, const Expr &diagonal) {
        return read(skewed, at(clamp(row - first_row(diagonal), 0, lanes - 1), diagonal));
    };
    const Expr count = ir::simplify(max(across.extent + slant * (down.extent - 1), 1));
    Stage walked{{}, {}, {{ir::unique_name('r'), 0, lanes}, {ir::unique_name('r'), 0, count}}};
    const Expr lane = var(walked.rvars[0].var), diagonal = var(walked.rvars[1].var);
    const Expr row = lane + first_row(diagonal), column = diagonal - slant * row;
    const Values steps = {{across.var, across.min + confined(max(column, 0), across.extent)},
                          {down.var, down.min + confined(row, down.extent)}};
    walked.args = at(lane, diagonal);
    // What a step loads gets a Func of its own, so that it can be laid out by diagonals beforehand.
    std::map<Expr, Expr, ir::IRGraphDeepCompare> named;
    const auto term = [&](const Expr &e) {
        if (!named.count(e)) {
            const Values renamed = {{walked.rvars[0].var, var(args[dims[0]])}, {walked.rvars[1].var, var(args[dims[1]])}};
            named[e] = read(define(f, "term", args, {with(renamed, with(steps, e))}), walked.args)[0];
        }
        return named[e];
    };
    const auto is_read = [](const Expr &e) { return e.as<Call>() && e.as<Call>()->call_type == Call::Halide; };
    for (const Expr &value : stage.values)
        walked.values.push_back(with(steps, transform(value, [&](const Expr &e) {
            const Call *call = read_of(f, e);
            if (!call) return reads(f, {e}) ? Expr() : contains({e}, is_read) ? term(e) : e;
            const int right = walk.offsets(call)[0], below = walk.offsets(call)[1];
            const Expr old = term(Call::make(before, call->args, call->value_index));
            if (std::pair(below, right) >= std::pair(0, 0)) return old;
            const Expr is_stored = row + below >= 0 && column + right >= 0 && column + right < across.extent;
            return select(is_stored, result(row + below, diagonal + (right + slant * below))[call->value_index], old);
        })));
    add_update(skewed, walked);
    if (job.sizes.at(0)) Func(skewed).compute_root();

    const Expr own_row = var(down.var) - down.min;
    const Expr own_diagonal = clamp(var(across.var) - across.min + slant * own_row, 0, count - 1);
    set_stage(f, job.stage, {stage.args, result(own_row, own_diagonal), stage.rvars});
    set_start(f, job.stage - 1, read(before, vars(f.args())));
    return true;
}
