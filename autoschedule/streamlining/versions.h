// These give a kernel its two bodies: a quick one for most blocks, and one that assumes nothing.
static bool has_threads(const Stmt &s) {
    struct : ::Halide::Internal::IRVisitor {
        using IRVisitor::visit;
        bool found = false;
        void visit(const For *op) override { is_gpu(op->for_type) ? void(found = true) : IRVisitor::visit(op); }
    } search;
    return s.accept(&search), search.found;
}

// Goes down through what surrounds the threads' body, and leaves that as it is.
Stmt descend(const Stmt &s) {
    if (!has_threads(s)) return s;
    if (const For *op = s.as<For>()) {
        const bool is_thread = op->for_type == ::Halide::Internal::ForType::GPUThread;
        forms[op->name] = atom(Variable::make(::Halide::Int(32), op->name), is_thread ? Thread : Block);
        is_thread ? void(ranges.push(op->name, Interval(0, op->extent - 1))) : sample_blocks(op);
        const Stmt body = is_thread && !has_threads(op->body) ? versions(op->body) : descend(op->body);
        return For::make(op->name, op->min, op->extent, op->for_type, op->partition_policy, op->device_api, body);
    }
    if (const LetStmt *op = s.as<LetStmt>()) {
        const auto lets = bind(op->name, op->value);
        Stmt body = descend(op->body);
        for (const auto &[name, value] : lets) body = LetStmt::make(name, value, body);
        return body;
    }
    if (const Allocate *op = s.as<Allocate>())
        return Allocate::make(op->name, op->type, op->memory_type, op->extents, op->condition, descend(op->body));
    if (const Stmts *op = s.as<Stmts>(); op && !(has_threads(op->first) && has_threads(op->rest)))
        return Stmts::make(descend(op->first), descend(op->rest));
    if (const IfThenElse *op = s.as<IfThenElse>(); op && !op->else_case.defined())
        return IfThenElse::make(op->condition, descend(op->then_case));
    return s;
}

// All of a block's threads take the same body, so either may hold barriers.
Stmt versions(const Stmt &body) {
    const int first_name = names;
    const auto walk = [&](bool assumes, bool may_join) {
        may_assume = assumes, joins = may_join, regions = 0, names = first_name;
        return mutate(body);
    };
    walk(true, false);
    Stmt quick = walk(true, true);
    for (const auto &each : held) {
        const std::string &name = each.second.first;
        quick = Stmts::make(quick, ::Halide::Internal::Free::make(name));
        quick = Allocate::make(name, ::Halide::UInt(32), ::Halide::MemoryType::Register, {16}, ::Halide::Internal::const_true(), quick);
    }
    if (margins.empty() && host_tests.empty()) return quick;
    Expr test = Variable::make(::Halide::Int(32), "kernel.is_regular$") != 0;
    for (const auto &[form, margin] : margins)
        if (measure(form).first == Host) host_tests.insert(written_out(form) >= int(margin));
        else test = test && written(form) >= int(margin);
    return IfThenElse::make(test, quick, walk(false, false));
}

// `guesser` must already have the host's variables.
Stmt streamlined(const For *launch, const ::Halide::Target &target) {
    struct : ::Halide::Internal::IRVisitor {
        using IRVisitor::visit;
        Kernel *of;
        void visit(const Load *op) override { of->loaded.insert(op->name), IRVisitor::visit(op); }
        void visit(const Store *op) override { of->stored.insert(op->name), IRVisitor::visit(op); }
        void visit(const Allocate *op) override { of->local.insert(op->name), IRVisitor::visit(op); }
        void visit(const Call *op) override { of->is_strict |= op->is_strict_float_intrinsic(), IRVisitor::visit(op); }
    } survey;
    is_strict = target.has_feature(::Halide::Target::StrictFloat);
    is_cuda = launch->device_api == ::Halide::DeviceAPI::CUDA;
    is_pure_stage = launch->name.find(".s0.") != launch->name.npos;
    survey.of = this, launch->accept(&survey);
    Stmt whole = descend(launch);
    Expr is_regular = ::Halide::Internal::const_true();
    for (const Expr &test : host_tests) is_regular = is_regular && test;
    for (const auto &[form, name] : on_host) whole = LetStmt::make(name, written_out(form), whole);
    return LetStmt::make("kernel.is_regular$", cast(::Halide::Int(32), is_regular), whole);
}
