// Halide has one compute_at for all specializations. So each variant of a schedule is given to a
// copy of the pipeline, which then becomes a specialization of the pipeline's own outputs. Halide
// skips the Funcs of every variant but the one that a run takes.
struct Grafter : ::Halide::Internal::IRMutator {
    using Call = ::Halide::Internal::Call;
    using Definition = ::Halide::Internal::Definition;
    using Expr = ::Halide::Expr;
    using Function = ::Halide::Internal::Function;
    using Variable = ::Halide::Internal::Variable;
    using Funcs = std::vector<::Halide::Func>;
    using IRMutator::visit;
    std::map<std::string, Function> grafted;  // The keys are the names in the copy.
    std::map<std::string, ::Halide::Buffer<>> embedded;
    std::string owner;

    static std::vector<Function> functions_of(const Funcs &handles) {
        std::vector<Function> found;
        for (const auto &handle : handles) found.push_back(handle.function());
        return found;
    }

    static ::Halide::Pipeline copy_of(const ::Halide::Pipeline &original) {
        const auto own = functions_of(original.outputs());
        const auto copies = deep_copy(own, build_environment(own)).first;
        return ::Halide::Pipeline(Funcs(copies.begin(), copies.end()));
    }

    ::Halide::Buffer<> same_data(const ::Halide::Buffer<> &image) {
        return image.defined() ? embedded.emplace(image.name(), image).first->second : image;
    }

    Expr visit(const Call *call) override {
        std::vector<Expr> args;
        for (const Expr &arg : call->args) args.push_back(mutate(arg));
        if (call->call_type != Call::Halide)
            return Call::make(call->type, call->name, args, call->call_type, {}, call->value_index,
                              same_data(call->image), call->param);
        const Function &callee = grafted.at(call->name);
        auto link = callee.get_contents();
        if (call->name == owner) link.weaken();  // A Func must not own itself.
        return Call::make(call->type, callee.name(), args, Call::Halide, link, call->value_index);
    }

    Expr visit(const Variable *v) override {
        auto domain = v->reduction_domain;  // Its predicate may call the copy, which will be gone.
        if (domain.defined()) domain = ::Halide::Internal::ReductionDomain(domain.domain());
        const bool is_own_size = ::Halide::Internal::ends_with(v->name, ".extent_realized");
        const auto name = is_own_size ? grafted.at(owner).name() + v->name.substr(owner.size()) : v->name;
        return Variable::make(v->type, name, same_data(v->image), v->param, domain);
    }

    // Returns a definition that leaves the Func as it is.
    static Definition nothing(const Function &f, bool is_first = false) {
        std::vector<Expr> values;
        for (const auto &type : f.output_types()) values.push_back(::Halide::undef(type));
        std::vector<Expr> args;
        for (const std::string &var : f.args()) args.push_back(::Halide::Var(var));
        Definition made(args, values, {}, is_first);
        args.push_back(::Halide::Var::outermost());
        for (const Expr &var : args)
            made.schedule().dims().push_back(
                {var.as<Variable>()->name, ::Halide::Internal::ForType::Serial, ::Halide::DeviceAPI::None,
                 ::Halide::Internal::DimType::PureVar, ::Halide::Partition::Auto});
        made.schedule().touched() = true;
        return made;
    }

    static bool fixes_a_value(const Expr &condition, bool counts_strides = true) {
        if (const auto *both = condition.as<::Halide::Internal::And>())
            return fixes_a_value(both->a, counts_strides) || fixes_a_value(both->b, counts_strides);
        const auto *test = condition.as<::Halide::Internal::EQ>();
        const Variable *v = test ? test->a.as<Variable>() : nullptr;
        return test && (counts_strides || !v || v->name.find(".stride.") == std::string::npos);
    }

    // Returns a branch with no steps. Its values lie within `limits`, which it must not widen.
    static Definition idle(const Function &f, bool is_first, const ::Halide::Internal::FuncValueBounds &limits) {
        Definition made = nothing(f, is_first);
        made.predicate() = ::Halide::Internal::const_false();
        for (int i = 0; i < f.outputs(); i++) {
            const auto &span = limits.at({f.name(), i});
            made.values()[i] = span.has_lower_bound() ? span.min :
                               span.has_upper_bound() ? span.max :
                                                        ::Halide::Internal::make_zero(f.output_types()[i]);
        }
        return made;
    }

    // Halide learns nothing from the test by which it skips a Func, so the stage repeats that test.
    // If the only other branch fails, Halide asks the inputs of every run for what this one reads.
    // So where the test may change that, the other runs get the branch `otherwise`.
    static void assume(Definition stage, const Expr &condition, const Definition &otherwise) {
        const Definition whole = stage.get_copy();
        stage.specializations().clear();
        const Definition other = stage.get_copy();
        stage.specializations() = {{condition, whole, ""},
                                   {::Halide::Internal::const_true(), other, "a variant ran unchosen"}};
        if (fixes_a_value(condition, false))
            stage.specializations().insert(stage.specializations().begin() + 1, {!condition, otherwise, ""});
    }

    // Makes the runs that meet the condition take `copy`, in preference to any earlier graft.
    static void graft(const Funcs &own, const Funcs &copy, const Expr &condition) {
        ::Halide::Internal::run_with_large_stack([&] { graft_here(own, copy, condition); });
    }

    static void graft_here(const Funcs &own, const Funcs &copy, const Expr &condition) {
        Grafter grafter;
        const auto mine = functions_of(own), theirs = functions_of(copy);
        const auto taken = build_environment(mine);
        auto every = wrap_func_calls(build_environment(theirs));
        for (const auto &argument : ::Halide::Internal::infer_arguments({}, mine))
            grafter.same_data(argument.buffer);
        for (size_t n = 0; n < mine.size(); n++) grafter.grafted[theirs[n].name()] = mine[n];
        const auto ends = grafter.grafted;
        std::map<::Halide::Internal::FunctionPtr, ::Halide::Internal::FunctionPtr> links;
        for (auto &[name, f] : every) {
            std::string spare = name;
            for (int n = 1; taken.count(spare); n++) spare = name + "$v" + std::to_string(n);
            links[f.get_contents()] = grafter.grafted.emplace(name, Function(spare)).first->second.get_contents();
            f.schedule().wrappers().clear();
        }
        const auto limits = compute_function_value_bounds(topological_order(theirs, every), every);
        for (auto &[name, f] : every) {
            grafter.owner = name;
            f.mutate(&grafter);
            if (ends.count(name)) continue;
            for (auto &dim : f.schedule().storage_dims())
                if (dim.bound.defined()) dim.bound = grafter.mutate(dim.bound);
            for (auto &argument : f.extern_arguments()) argument.buffer = grafter.same_data(argument.buffer);
            for (auto *at : {&f.schedule().compute_level(), &f.schedule().store_level()})
                if (const auto host = grafter.grafted.find(at->func_name()); host != grafter.grafted.end())
                    *at = {host->second.name(), at->var_name(), at->is_rvar(), at->get_stage_index()};
            if (fixes_a_value(condition) && f.schedule().compute_level().var_name() == "__root") {
                for (int n = 0; n <= int(f.updates().size()) && !f.has_extern_definition(); n++) {
                    Definition otherwise = idle(f, n == 0, limits);
                    otherwise.mutate(&grafter);
                    assume(n ? f.update(n - 1) : f.definition(), condition, otherwise);
                }
            }
            const Function made = grafter.grafted.at(name);
            f.deep_copy(std::string(made.name()), made.get_contents(), links);
        }
        const auto prefer = [&](Definition stage, const Definition &instead) {
            stage.specializations().insert(stage.specializations().begin(), {condition, instead, ""});
            stage.schedule().touched() = true;
            return stage;
        };
        for (size_t n = 0; n < mine.size(); n++) {
            prefer(mine[n].definition(), theirs[n].definition());
            auto &updates = const_cast<std::vector<Definition> &>(mine[n].updates());
            for (const Definition &update : updates) prefer(update, nothing(mine[n]));
            for (const Definition &update : theirs[n].updates()) updates.push_back(prefer(nothing(mine[n]), update));
        }
    }
};
