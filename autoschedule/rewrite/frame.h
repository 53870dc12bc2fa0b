using Exprs = std::vector<Expr>;
using Names = std::vector<std::string>;
using RVars = std::vector<ReductionVariable>;
using Values = std::map<std::string, Expr>;

// A rewrite keeps every value of the pipeline, or else changes nothing and returns false.
struct Job {
    std::vector<Function> funcs;
    int stage;
    std::vector<int> sizes;
    bool is_output = false;
};

// A Stage is one definition with its Lets substituted: f(args) = values where predicate.
struct Stage {
    Exprs args, values;
    RVars rvars = {};
    Expr predicate = ir::const_true();
};

std::vector<Function> outputs, by_position;
std::vector<int> update_counts;
std::string round;

explicit Rewriter(const ::Halide::Pipeline &whole) {
    for (const Func &output : whole.outputs()) outputs.push_back(output.function());
}

// Consecutive rewrites of one kind use the positions and stages from before the first of them.
bool run(const std::string &kind, bool (*rewrite)(const Job &), const std::vector<int> &positions,
         int stage, const std::vector<int> &sizes) {
    if (std::exchange(round, kind) != kind) {
        const auto every = ir::build_environment(outputs);
        by_position.clear();
        update_counts.clear();
        for (const std::string &name : ir::topological_order(outputs, every)) {
            by_position.push_back(every.at(name));
            update_counts.push_back(int(every.at(name).updates().size()));
        }
    }
    Job job{{}, stage, sizes};
    for (size_t position : positions) {
        if (position >= by_position.size() || !is_unscheduled(by_position[position])) return false;
        job.funcs.push_back(by_position[position]);
    }
    for (const Function &output : outputs) job.is_output |= output.same_as(job.funcs[0]);
    const int updates = int(job.funcs[0].updates().size());
    if (stage) job.stage += updates - update_counts[positions[0]];
    bool done = false;
    if (!stage || (job.stage >= 1 && job.stage <= updates))
        ir::run_with_large_stack([&] { done = rewrite(job); });
    return done;
}

static bool is_unscheduled(const Function &f) {
    bool touched = f.has_extern_definition() || f.definition().schedule().touched();
    for (const auto &each : f.updates()) touched = touched || each.schedule().touched();
    return !touched;
}

// Replaces each outermost node for which the rule gives an Expr.
static Expr transform(const Expr &root, const std::function<Expr(const Expr &)> &rule) {
    struct Mutator : ir::IRMutator {
        std::function<Expr(const Expr &)> replacement;
        std::map<Expr, Expr, ::Halide::ExprCompare> known;
        using ir::IRMutator::mutate;
        Expr mutate(const Expr &e) override {
            Expr &found = known[e];
            if (!found.defined()) found = replacement(e);
            if (!found.defined()) found = ir::IRMutator::mutate(e);
            return found;
        }
    } mutator;
    mutator.replacement = rule;
    return mutator.mutate(root);
}

static bool contains(const Exprs &roots, const std::function<bool(const Expr &)> &test) {
    bool found = false;
    for (const Expr &root : roots)
        transform(root, [&](const Expr &e) { return (found = found || test(e)) ? e : Expr(); });
    return found;
}

static bool calls(const Exprs &roots, const std::string &name) {
    return contains(roots, [&](const Expr &e) { return e.as<Call>() && e.as<Call>()->name == name; });
}

static const Call *read_of(const Function &f, const Expr &e) {
    const Call *call = e.as<Call>();
    return call && call->call_type == Call::Halide && call->name == f.name() ? call : nullptr;
}

static bool reads(const Function &f, const Exprs &roots) {
    return contains(roots, [&](const Expr &e) { return read_of(f, e) != nullptr; });
}

static Expr var(const std::string &name) { return Variable::make(::Halide::Int(32), name); }

static Exprs vars(const Names &names) {
    Exprs found;
    for (const std::string &name : names) found.push_back(var(name));
    return found;
}

static bool is_var(const Expr &e, const std::string &name) {
    return e.as<Variable>() && !e.as<Variable>()->param.defined() && e.as<Variable>()->name == name;
}

static bool uses(const Exprs &roots, const std::string &name) {
    return contains(roots, [&](const Expr &e) { return is_var(e, name); });
}

static Expr with(const Values &values, const Expr &root) {
    return transform(root, [&](const Expr &e) {
        const auto found = e.as<Variable>() ? values.find(e.as<Variable>()->name) : values.end();
        return found != values.end() && is_var(e, found->first) ? found->second : Expr();
    });
}

// Returns a name for a Var that is not among the `taken` ones.
static std::string fresh(const std::string &stem, const Names &taken) {
    for (int count = 900;; count++) {
        const std::string name = stem + "$" + std::to_string(count);
        if (std::find(taken.begin(), taken.end(), name) == taken.end()) return name;
    }
}

static Stage mapped(Stage stage, const std::function<Expr(const Expr &)> &change) {
    for (Expr &e : stage.args) e = change(e);
    for (Expr &e : stage.values) e = change(e);
    stage.predicate = change(stage.predicate);
    return stage;
}

static Stage stage_of(const Function &f, int index) {
    const ir::Definition &own = index ? f.updates()[index - 1] : f.definition();
    const Stage stage{own.args(), own.values(), own.schedule().rvars(), own.predicate()};
    const std::function<Expr(const Expr &)> undoubled = [&](const Expr &e) {
        const auto *choice = e.as<ir::Select>();
        const bool is_doubled = choice && ir::is_const_one(choice->condition) &&
                                equal(choice->true_value, choice->false_value);
        return is_doubled ? transform(choice->true_value, undoubled) : Expr();
    };
    return mapped(stage, [&](const Expr &e) { return transform(ir::substitute_in_all_lets(e), undoubled); });
}

static Names pure_vars(const Function &f, const Stage &stage) {
    Names found;
    for (size_t d = 0; d < stage.args.size(); d++)
        if (is_var(stage.args[d], f.args()[d])) found.push_back(f.args()[d]);
    return found;
}

// Defines a new Func, whose name is that of `after` with the suffix.
static Function define(const Function &after, const std::string &suffix, const Names &args,
                       Exprs values) {
    Function f = Func(after.name().substr(0, after.name().find('$')) + "_" + suffix).function();
    for (Expr &e : values) e = ir::common_subexpression_elimination(e);
    f.define(args, values);
    return f;
}

// Halide wants every RVar of a definition to belong to one ReductionDomain object.
static ir::ReductionDomain bind(const Function &f, Stage &stage) {
    // Halide 21 may store one element of a tuple before another reads it, if the read is inside an
    // intrinsic, as all are under strict_float. A doubled read becomes a Let, which Halide does see.
    for (int i = 0; i < int(stage.values.size()); i++)
        stage.values[i] = transform(stage.values[i], [&](const Expr &e) {
            const bool crosses = read_of(f, e) && read_of(f, e)->value_index != i;
            return crosses ? ir::Select::make(ir::const_true(), e, e) : Expr();
        });
    ir::ReductionDomain domain;
    if (!stage.rvars.empty()) domain = ir::ReductionDomain(stage.rvars);
    Values bound;
    for (const auto &r : stage.rvars) bound[r.var] = Variable::make(::Halide::Int(32), r.var, domain);
    stage = mapped(stage, [&](const Expr &e) {
        return ir::common_subexpression_elimination(with(bound, e));
    });
    if (domain.defined()) domain.set_predicate(stage.predicate);
    return domain;
}

static void add_update(Function f, Stage stage) {
    const ir::ReductionDomain domain = bind(f, stage);
    f.define_update(stage.args, stage.values, domain);
}

// Makes the stage read `to` in place of `from`. A Func must not own itself, so the link is weak.
static Stage redirected(const Stage &stage, const Function &from, const Function &to) {
    ir::FunctionPtr link = to.get_contents();
    link.weaken();
    std::function<Expr(const Expr &)> rule = [&](const Expr &e) {
        const Call *call = read_of(from, e);
        Exprs at = call ? call->args : Exprs();
        for (Expr &arg : at) arg = transform(arg, rule);
        return call ? Call::make(e.type(), to.name(), at, Call::Halide, link, call->value_index) :
                      Expr();
    };
    return mapped(stage, [&](const Expr &e) { return transform(e, rule); });
}

static void set_stage(Function f, int index, Stage stage) {
    stage = redirected(stage, f, f);
    const ir::ReductionDomain domain = bind(f, stage);
    if (!index) {
        f.definition().values() = stage.values;
        return;
    }
    ir::Definition made(stage.args, stage.values, domain, false);
    const auto add_loop = [&](const std::string &name, ir::DimType kind) {
        made.schedule().dims().push_back({name, ir::ForType::Serial, ::Halide::DeviceAPI::None, kind,
                                          ::Halide::Partition::Auto});
    };
    for (const auto &r : stage.rvars) {
        const bool is_pure = ir::can_parallelize_rvar(r.var, f.name(), made);
        add_loop(r.var, is_pure ? ir::DimType::PureRVar : ir::DimType::ImpureRVar);
    }
    for (const std::string &name : pure_vars(f, stage)) add_loop(name, ir::DimType::PureVar);
    add_loop(Var::outermost().name(), ir::DimType::PureVar);
    f.update(index - 1) = made;
}

// Replaces the stages up to `last` by one pure definition.
static void set_start(const Function &f, int last, const Exprs &values) {
    auto &updates = const_cast<std::vector<ir::Definition> &>(f.updates());
    updates.erase(updates.begin(), updates.begin() + last);
    set_stage(f, 0, {vars(f.args()), values});
}

static Exprs read(const Function &f, const Exprs &at) {
    Exprs elements;
    for (int i = 0; i < f.outputs(); i++) elements.push_back(Call::make(f, at, i));
    return elements;
}
