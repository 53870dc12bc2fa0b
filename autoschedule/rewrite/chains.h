// Groups the elements of a tuple that need each other. A group comes after those that it needs, and
// its key has a bit for each of their elements and for each of its own.
static std::map<unsigned, std::vector<int>> groups_of(const Function &f, const Stage &stage) {
    std::vector<unsigned> needs;
    for (const Expr &value : stage.values) {
        needs.push_back(1u << needs.size());
        contains({value}, [&](const Expr &e) {
            needs.back() |= read_of(f, e) ? 1u << read_of(f, e)->value_index : 0;
            return false;
        });
    }
    for (size_t via = 0; via < needs.size(); via++)
        for (unsigned &each : needs) each |= each >> via & 1 ? needs[via] : 0;
    std::map<unsigned, std::vector<int>> groups;
    for (size_t i = 0; i < needs.size(); i++) groups[needs[i]].push_back(int(i));
    return groups;
}

// Gives the stage one RVar, which is never empty, and returns whether it had any step. With
// `copies`, it reads copies of its data, which ask nothing of an input if it had none.
static Expr flatten(const Function &f, Stage &stage, bool copies) {
    if (copies) stage.values = through_copies(f, stage, stage.values);
    const std::string step = ir::unique_name('r');
    Expr count = 1, has_steps = ir::const_true();
    Values moved;
    for (const auto &r : stage.rvars) {
        const Expr extent = ir::simplify(max(r.extent, 1)), turns = var(step) / count;
        moved[r.var] = r.min + clamp(&r == &stage.rvars.back() ? turns : turns % extent, 0, extent - 1);
        count = ir::simplify(count * extent);
        has_steps = has_steps && r.extent > 0;
    }
    stage = mapped(stage, [&](const Expr &e) { return with(moved, e); });
    stage.rvars = {{step, 0, count}};
    return ir::simplify(has_steps);
}

// Gives a Func to each group of a tuple's elements, where each is a scan or a reduction that can be
// divided once those before it are known at every step. Welford's variance and the greatest
// drawdown are such tuples. The job's sizes say whether floats are strict, whether `f` may be written
// over its input, and whether a fold needs copies of its data, as it may have no steps.
static bool chains(const Job &job) {
    const Function &f = job.funcs[0];
    const bool strict = job.sizes.at(0);
    Stage stage = stage_of(f, job.stage);
    const bool is_guarded = !ir::is_const_one(stage.predicate), folds = is_fold(f, stage);
    if (f.outputs() > 16 || !is_plain(stage) || uses_undef(f, job.stage) || !elements_of(f, stage, strict).empty())
        return false;
    const Expr wanted = std::exchange(stage.predicate, ir::const_true());
    for (int i = 0; i < f.outputs() && is_guarded; i++)
        stage.values[i] = select(wanted, stage.values[i], read(f, stage.args)[i]);
    const auto nests = [&](const Expr &e) { return is_datum(e) && reads(f, e.as<Call>()->args); };
    if (contains(stage.values, nests)) return false;
    const Function before = copy_before(f, job.stage, "before");

    // A fold becomes a scan that keeps the state after every step.
    Names args = folds ? pure_vars(f, stage) : f.args();
    const Exprs point = stage.args, start = read(before, folds ? point : vars(args));
    Exprs end = vars(args), earlier;
    Expr has_steps = ir::const_true();
    Function whole = f;
    const bool flattens = stage.rvars.size() > 1 || job.sizes.at(2);
    const bool is_simple = !flattens && !is_guarded && job.stage == 1 && args == f.args();
    if (folds) {
        if (flattens) has_steps = flatten(f, stage, job.sizes.at(2));
        const ReductionVariable &r = stage.rvars[0];
        args.insert(args.begin(), fresh("step", f.args()));
        whole = define(f, "steps", args, start);
        stage.args = earlier = end = vars(args);
        stage.args[0] = var(r.var);
        earlier[0] = var(r.var) - 1;
        end[0] = r.min + max(r.extent, 0) - 1;
        for (Expr &value : stage.values)
            value = transform(value, [&](const Expr &e) {
                return read_of(f, e) ? read(whole, earlier)[read_of(f, e)->value_index] : Expr();
            });
    }
    Walk walk;
    if (Scan scan; !find_walk(whole, 0, stage, walk) || ((is_simple || !folds) && find_scan(whole, stage, strict, scan)))
        return false;

    const auto groups = groups_of(whole, stage);
    std::map<int, std::pair<Function, int>> homes;
    Exprs results(f.outputs());
    for (const auto &group : groups) {
        Exprs initial;
        for (int i : group.second) initial.push_back(start[i]);
        const auto update_of = [&](const Function &part, bool keeps_steps) {
            Stage made{keeps_steps ? stage.args : vars(part.args()), {}, stage.rvars};
            for (size_t n = 0; n < initial.size(); n++) {
                homes[group.second[n]] = {part, int(n)};
                results[group.second[n]] = read(part, keeps_steps ? end : made.args)[n];
            }
            for (int i : group.second)
                made.values.push_back(transform(stage.values[i], [&](const Expr &e) {
                    const Call *call = read_of(whole, e);
                    if (!call) return Expr();
                    if (walk.direction(call) >= 0) return read(before, call->args)[call->value_index];
                    const auto &[home, element] = homes.at(call->value_index);
                    return read(home, home.same_as(part) && !keeps_steps ? made.args : call->args)[element];
                }));
            return made;
        };
        const auto needs_it = [&](const auto &other) { return other.first >> group.second[0] & 1; };
        if (folds && std::count_if(groups.begin(), groups.end(), needs_it) == 1) {
            const Function last = define(f, "part", Names(args.begin() + 1, args.end()), initial);
            if (const Stage made = update_of(last, false); !elements_of(last, made, strict).empty()) {
                add_update(last, made);
                continue;
            }
        }
        const Function part = define(f, "steps", args, initial);
        const Stage made = update_of(part, true);
        const Expr &value = made.values[0];
        const bool has_costs = initial.size() == 1 && (value.as<ir::Min>() || value.as<ir::Max>());
        if (Scan scan; reads(part, made.values) && !has_costs && !find_scan(part, made, strict, scan)) return false;
        add_update(part, made);
        if (job.sizes.at(1) && !folds) Func(part).compute_root();
    }
    if (!folds) {
        set_start(f, job.stage, results);
        return true;
    }
    for (int i = 0; i < f.outputs() && !ir::is_const_one(has_steps); i++)
        results[i] = select(has_steps, results[i], read(f, point)[i]);
    finish(job, {point, results});
    return true;
}
