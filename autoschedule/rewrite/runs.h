// Drops the terms of `e` that do not read the state. It gives no Expr unless `e` is linear in that.
static Expr homogeneous(const Expr &e, const std::function<bool(const Expr &)> &is_state) {
    const auto depends = [&](const Expr &part) { return contains({part}, is_state); };
    if (is_state(e)) return e;
    if (!depends(e)) return make_const(e.type(), 0);
    const auto both = [&](const Expr &a, const Expr &b, const auto &join) {
        const Expr x = homogeneous(a, is_state), y = homogeneous(b, is_state);
        return x.defined() && y.defined() ? join(x, y) : Expr();
    };
    const auto scaled = [&](const Expr &a, const Expr &factor, const auto &join) {
        const Expr x = depends(factor) ? Expr() : homogeneous(a, is_state);
        return x.defined() ? join(x, factor) : Expr();
    };
    if (const auto *n = e.as<ir::Add>()) return both(n->a, n->b, std::plus<>());
    if (const auto *n = e.as<ir::Sub>()) return both(n->a, n->b, std::minus<>());
    if (const auto *n = e.as<ir::Mul>())
        return depends(n->a) ? scaled(n->a, n->b, std::multiplies<>()) :
                               scaled(n->b, n->a, std::multiplies<>());
    if (const auto *n = e.as<ir::Div>(); n && e.type().is_float())
        return scaled(n->a, n->b, std::divides<>());
    if (const auto *n = e.as<ir::Select>(); n && !depends(n->condition))
        return both(n->true_value, n->false_value, [&](const Expr &a, const Expr &b) {
            return select(n->condition, a, b);
        });
    if (const Call *n = Call::as_intrinsic(e, {Call::lerp}); n && e.type() == n->args[2].type() &&
                                                             e.type().is_float())
        return homogeneous(n->args[0] * (1 - n->args[2]) + n->args[1] * n->args[2], is_state);
    return Expr();
}

// Spells a select() between the two operands of its own comparison as a min() or a max().
static Expr as_extreme(const Expr &e) {
    const auto *choice = e.as<ir::Select>();
    const Exprs two = choice ? compared(choice->condition) : Exprs();
    for (size_t n = 0; n < two.size(); n++)
        if (equal(two[n], choice->true_value) && equal(two[1 - n], choice->false_value))
            return combine(n ? Op::Max : Op::Min, two[0], two[1]);
    return e;
}

// A Scan is an update along one dimension, each step of which combines earlier steps with a term.
struct Scan {
    int dim = -1, order = 1;
    std::vector<int> rvar_of, sign;  // These are -1 and 0 for a dimension that no RVar indexes.
    std::vector<Op> ops;
    Exprs recurrences, terms;  // The recurrences read state(element, lag).
    bool is_linear = false;
    // Any other steps must have a form that two in turn have too. `step` is then its parts.
    Exprs step, no_step;
    std::function<Exprs(const Exprs &, const Exprs &)> compose;
    std::function<Expr(const Exprs &, const Expr &)> apply;
};

// An Algebra fills in how a Scan's steps combine, given their values and whether floats are strict.
using Algebra = std::function<bool(const Exprs &, bool, Scan &)>;

static Expr state(const Type &type, int element, int lag) {
    return Variable::make(type, "state." + std::to_string(element) + "." + std::to_string(lag));
}

static Expr with_state(const Expr &e, const std::function<Expr(int, int)> &value) {
    return transform(e, [&](const Expr &node) {
        const Variable *v = node.as<Variable>();
        if (!v || v->param.defined() || !ir::starts_with(v->name, "state.")) return Expr();
        return value(std::stoi(v->name.substr(6)), v->name.back() - '0');
    });
}

static bool find_operators(const Exprs &values, bool strict, Scan &scan) {
    const auto is_state = [](const Expr &e) {
        return e.as<Variable>() && !e.as<Variable>()->param.defined() &&
               ir::starts_with(e.as<Variable>()->name, "state.");
    };
    for (size_t i = 0; i < values.size(); i++) {
        const Expr before = state(values[i].type(), int(i), 1);
        const auto [op, term] = split(strict && before.type().is_float() ? values[i] : as_extreme(values[i]), before, strict);
        scan.is_linear = scan.is_linear || op == Op::None || contains({term}, is_state);
        scan.ops.push_back(op);
        scan.recurrences.push_back(before);
        scan.terms.push_back(term);
    }
    for (size_t i = 0; i < values.size() && scan.is_linear; i++) {
        const Type type = values[i].type();
        scan.ops[i] = Op::Add;
        scan.recurrences[i] = homogeneous(values[i], is_state);
        if (!scan.recurrences[i].defined() || type != values[0].type() || type.is_bool() ||
            (type.is_float() && (strict || type.bits() < 32)))
            return false;
        scan.terms[i] = with_state(values[i], [&](int, int) { return make_const(type, 0); });
    }
    return true;
}

static bool find_scan(const Function &f, const Stage &stage, bool strict, Scan &scan, const Algebra &algebra = find_operators) {
    const auto distance = [](const Expr &a, const Expr &b) { return ir::as_const_int(ir::simplify(a - b)); };
    scan.rvar_of.assign(stage.args.size(), -1);
    scan.sign.assign(stage.args.size(), 0);
    for (size_t n = 0; n < stage.rvars.size(); n++) {
        const std::string &r = stage.rvars[n].var;
        int picked = 0;
        for (size_t d = 0; d < stage.args.size(); d++) {
            if (!uses({stage.args[d]}, r)) continue;
            const auto slope = distance(with({{r, var(r) + 1}}, stage.args[d]), stage.args[d]);
            if (picked++ || scan.sign[d] || !slope || std::abs(*slope) != 1) return false;
            scan.rvar_of[d] = int(n);
            scan.sign[d] = int(*slope);
        }
        if (!picked) return false;
    }
    for (size_t d = 0; d < stage.args.size(); d++) {
        const auto is_data = [](const Expr &e) { return e.as<Call>() && !e.as<Call>()->is_intrinsic(); };
        if (contains({stage.args[d]}, is_data)) return false;
        for (const std::string &name : f.args())
            if (!is_var(stage.args[d], f.args()[d]) && uses({stage.args[d]}, name)) return false;
    }
    bool is_regular = !calls(stage.values, "undef") && !calls(stage.values, "scatter_gather");
    const auto name_state = [&](const Expr &e) {
        const Call *call = read_of(f, e);
        for (size_t d = 0; call && d < stage.args.size(); d++) {
            const auto gap = distance(stage.args[d], call->args[d]);
            if (gap && !*gap) continue;
            const int64_t lag = gap ? *gap * scan.sign[d] : 0;
            is_regular = is_regular && lag >= 1 && lag <= 4 && (scan.dim < 0 || scan.dim == int(d));
            for (size_t later = d + 1; later < stage.args.size(); later++)
                is_regular = is_regular && distance(stage.args[later], call->args[later]) == 0;
            scan.dim = int(d);
            scan.order = std::max(scan.order, int(lag));
            return state(e.type(), call->value_index, is_regular ? int(lag) : 1);
        }
        return call ? e : Expr();
    };
    Exprs values;
    for (const Expr &value : stage.values) values.push_back(transform(value, name_state));
    if (!is_regular || scan.dim < 0 || values.size() * scan.order > 4) return false;
    if (!algebra(values, strict, scan)) return false;
    if (scan.compose) scan.recurrences = values, scan.terms = {ir::make_zero(values[0].type())};
    return true;
}

// Cuts a scan into runs. Each run is summed up alone, the sums are scanned in the same way, and
// each run is then scanned from what comes before it.
// The job's sizes say whether floats are strict, whether the domain may be empty, and whether `f`
// may be written over its input. The rest give the length of a run at each level.
static bool cut_into_runs(const Job &job, const Algebra &algebra) {
    const Function &f = job.funcs[0];
    Stage stage = stage_of(f, job.stage);
    if (!ir::is_const_one(stage.predicate)) {
        if (calls(stage.values, "unsafe_promise_clamped")) return false;
        for (int i = 0; i < f.outputs(); i++)
            stage.values[i] = select(stage.predicate, stage.values[i], Call::make(f, stage.args, i));
    }
    const bool may_be_empty = job.sizes.at(1);
    Scan scan;
    if (!find_scan(f, stage, job.sizes.at(0), scan, algebra)) return false;
    for (int n = 1; n < job.stage; n++)
        if (calls(stage_of(f, n).values, "undef")) return false;

    Exprs start = stage_of(f, 0).values;
    for (Expr &value : start)
        value = transform(value, [](const Expr &e) {
            return Call::as_intrinsic(e, {Call::undef}) ? make_const(e.type(), 0) : Expr();
        });
    const Function before = define(f, "before", f.args(), start);
    for (int n = 1; n < job.stage; n++) add_update(before, redirected(stage_of(f, n), f, before));

    // The new Funcs have f's Vars, except those that the update fixes. The scanned Var becomes two.
    const int length = job.sizes.at(3), count = f.outputs(), lags = scan.order;
    const ReductionVariable &walk = stage.rvars[scan.rvar_of[scan.dim]];
    const Expr steps = ir::simplify(max(walk.extent, 0)), last_step = ir::simplify(max(walk.extent, 1 - lags)) - 1;
    const std::string place = fresh("place", f.args()), run = fresh("run", f.args());
    Names of_runs, of_places;
    Values on_line;
    Expr inside = ir::const_true(), step_here;
    for (size_t d = 0; d < stage.args.size(); d++) {
        const std::string &name = f.args()[d];
        if (scan.sign[d]) {
            const ReductionVariable &r = stage.rvars[scan.rvar_of[d]];
            const Expr first = with({{r.var, r.min}}, stage.args[d]);
            const Expr step = ir::simplify(scan.sign[d] > 0 ? var(name) - first : first - var(name));
            inside = inside && step >= 0 && step < r.extent;
            if (int(d) == scan.dim) {
                step_here = step;
                of_places.insert(of_places.end(), {place, run});
                of_runs.push_back(run);
                continue;
            }
            on_line[r.var] = r.min + confined(max(step, 0), r.extent);
        } else if (!is_var(stage.args[d], name)) {
            inside = inside && var(name) == stage.args[d];
            continue;
        }
        of_places.push_back(name);
        of_runs.push_back(name);
    }
    const auto at = [](const Names &names, const Values &values) {
        Exprs found;
        for (const std::string &name : names) found.push_back(with(values, var(name)));
        return found;
    };
    const auto at_step = [&](const Expr &e, const Expr &step) {
        Values values = on_line;
        values[walk.var] = walk.min + step;
        return transform(with(values, e), [&](const Expr &node) {
            const Call *call = read_of(f, node);
            return call ? Call::make(before, call->args, call->value_index) : Expr();
        });
    };
    const auto in_run = [&](const Expr &e, const Expr &offset) {
        const Expr step = var(run) * length + offset;
        return at_step(e, may_be_empty ? confined(step, walk.extent) : min(step, last_step));
    };
    const auto along = [&](int first, int last) {
        return RVars{{ir::unique_name('r'), first, last - first + 1}};
    };

    // If `f` is written over its input, all that is read of that must be stored first.
    const auto is_read = [](const Expr &e) { return e.as<Call>() && !e.as<Call>()->is_intrinsic(); };
    const bool in_place = job.sizes.at(2), loads_gains = contains(scan.recurrences, is_read);
    Exprs terms;
    for (const Expr &term : scan.terms) terms.push_back(in_run(term, var(place)));
    if (in_place && !loads_gains) {
        const Function stored_terms = define(f, "terms", of_places, terms);
        Func(stored_terms).compute_root();
        terms = read(stored_terms, vars(of_places));
    }

    // `summary` gives what a run makes of each state in `initial`, with the newest values first.
    const int width = count * lags;
    const auto summary = [&](const char *suffix, const Exprs &initial, bool with_terms) {
        Stage walked{{}, {}, along(0, length - 1)};
        const Expr k = var(walked.rvars[0].var);
        Exprs recurrences;
        for (const Expr &e : scan.recurrences) recurrences.push_back(in_run(e, k));
        Names args;
        for (const std::string &name : of_runs)
            if (with_terms || uses(recurrences, name)) args.push_back(name);
        const Function made = define(f, suffix, args, initial);
        const Exprs running = read(made, walked.args = vars(args));
        for (auto own = running.begin(); own != running.end(); own += width) {
            for (int i = 0; i < count; i++) {
                const Expr carried = with_state(recurrences[i], [&](int element, int lag) {
                    return own[(lag - 1) * count + element];
                });
                walked.values.push_back(
                    with_terms ? combine(scan.ops[i], carried, with({{place, k}}, terms[i])) : carried);
            }
            walked.values.insert(walked.values.end(), own, own + width - count);
        }
        add_update(made, walked);
        return read(made, at(args, {{run, max(var(run) - 1, 0)}}));
    };
    Exprs nothing, seeds;
    // This is -lag. In an empty domain Halide finds that it has no value or, where it forgets the
    // promises, that it is the earliest step which the scan itself names.
    const auto step_before = [&](int lag) {
        if (!may_be_empty) return lag == lags ? Expr(-lag) : min(last_step, -lag);
        const Expr last = walk.extent - 1, zero = min(ir::promise_clamped(var(run), 0, last), 0);
        return lag == lags ? zero - lag : ir::promise_clamped(max(min(zero, last) - lag, -lags), -lags, last - lag);
    };
    for (int i = 0; i < width; i++) {
        nothing.push_back(identity(scan.compose ? Op::Add : scan.ops[i % count], f.output_types()[i % count]));
        seeds.push_back(at_step(Call::make(f, stage.args, i % count), step_before(1 + i / count)));
    }
    Exprs entering = scan.compose ? nothing : summary("totals", nothing, true);
    for (int i = 0; i < width; i++) entering[i] = select(var(run) <= 0, seeds[i], entering[i]);
    const Function carry = define(f, "carry", of_runs, entering);
    Stage carried{{}, {}, {{ir::unique_name('r'), 1, ir::simplify(max(steps - 1, 0) / length)}}};
    const Values this_run = {{run, var(carried.rvars[0].var)}};
    carried.values = read(carry, carried.args = at(of_runs, this_run));
    const Exprs previous = read(carry, at(of_runs, {{run, this_run.at(run) - 1}}));
    Algebra of_carries = find_operators;
    if (scan.compose) {
        const Function totals = define(f, "totals", of_runs, scan.no_step);
        Stage walked{vars(of_runs), scan.step, along(0, length - 1)};
        for (Expr &part : walked.values) part = in_run(part, var(walked.rvars[0].var));
        walked.values = scan.compose(read(totals, walked.args), walked.values);
        add_update(totals, walked);
        const Exprs whole_run = read(totals, at(of_runs, {{run, max(this_run.at(run) - 1, 0)}}));
        carried.values = {scan.apply(whole_run, previous[0])};
        of_carries = [&scan, whole_run](const Exprs &, bool, Scan &next) {
            next.step = whole_run, next.no_step = scan.no_step, next.compose = scan.compose, next.apply = scan.apply;
            return true;
        };
    } else if (scan.is_linear) {
        Exprs units;
        for (int n = 0; n < width * width; n++)
            units.push_back(make_const(nothing[0].type(), n / width == n % width));
        const Exprs gains = summary("gains", units, false);
        // A select() can drop an infinity or a NaN, which a gain of zero would carry on.
        const bool drops = contains(scan.recurrences, [](const Expr &e) { return e.as<ir::Select>() && e.type().is_float(); });
        for (int n = 0; n < width * width; n++) {
            const Expr gain = with(this_run, gains[n]), share = gain * previous[n / width];
            carried.values[n % width] += drops ? select(gain == 0, make_const(gain.type(), 0), share) : share;
        }
    } else {
        for (int i = 0; i < count; i++)
            carried.values[i] = combine(scan.ops[i], previous[i], carried.values[i]);
    }
    add_update(carry, carried);
    if (job.sizes.size() > 4) {
        std::vector<int> sizes = {job.sizes[0], 0, 0};
        sizes.insert(sizes.end(), job.sizes.begin() + 4, job.sizes.end());
        cut_into_runs({{carry}, 1, sizes}, of_carries);
    }

    // The places below zero hold the state that enters the run.
    const Exprs entered = read(carry, vars(of_runs));
    Exprs loaded;
    for (int i = 0; i < count; i++) {
        Expr older = entered[i];
        for (int lag = 1; lag < lags; lag++) older = select(var(place) < -lag, entered[lag * count + i], older);
        loaded.push_back(select(var(place) < 0, older, with({{place, max(var(place), 0)}}, terms[i])));
    }
    const Function scanned = define(f, "runs", of_places, loaded);
    Stage walked{{}, {}, along(0, length - 1)};
    const Expr k = var(walked.rvars[0].var);
    walked.values = read(scanned, walked.args = at(of_places, {{place, k}}));
    for (int i = 0; i < count; i++) {
        const Expr past = with_state(in_run(scan.recurrences[i], k), [&](int element, int lag) {
            return Call::make(scanned, at(of_places, {{place, k - lag}}), element);
        });
        walked.values[i] = scan.compose ? past : combine(scan.ops[i], past, walked.values[i]);
    }
    add_update(scanned, walked);
    if (in_place) Func(loads_gains ? scanned : carry).compute_root();

    Exprs values = read(before, vars(f.args()));
    if (may_be_empty) {
        const Expr step = var(walk.var) - walk.min;
        Values where = {{place, step % length}, {run, step / length}};
        for (size_t d = 0; d < stage.args.size(); d++) where[f.args()[d]] = stage.args[d];
        set_stage(f, job.stage, {stage.args, read(scanned, at(of_places, where)), stage.rvars});
        set_start(f, job.stage - 1, values);
        return true;
    }
    const Expr step = max(step_here, 0);
    const Exprs results = read(scanned, at(of_places, {{place, step % length}, {run, step / length}}));
    for (int i = 0; i < count; i++) values[i] = select(inside, results[i], values[i]);
    set_start(f, job.stage, values);
    return true;
}

static bool runs(const Job &job) { return cut_into_runs(job, find_operators); }
