// This pass serves each of the host's loops that is named r_in_block: the steps of a wavefront, of
// which one block takes all the points that depend on each other. It moves the loop into the kernel,
// with a barrier in place of each launch. The schedule is right without it, but slower.
struct StepsInBlocks : ::Halide::Internal::IRMutator {
    using Stmt = ::Halide::Internal::Stmt;
    using Call = ::Halide::Internal::Call;
    using For = ::Halide::Internal::For;
    using IfThenElse = ::Halide::Internal::IfThenElse;
    using LetStmt = ::Halide::Internal::LetStmt;
    using IRMutator::visit;

    static Stmt with_body(const Stmt &s, const Stmt &body) {
        if (const LetStmt *op = s.as<LetStmt>()) return LetStmt::make(op->name, op->value, body);
        if (const IfThenElse *op = s.as<IfThenElse>()) return IfThenElse::make(op->condition, body);
        const For *op = s.as<For>();
        return For::make(op->name, op->min, op->extent, op->for_type, op->partition_policy, op->device_api, body);
    }

    // Moves the loads that need no earlier step out of a step's body, into `fetches`. Each puts its
    // value at the index `slot` of an array of its own, where the body then finds it.
    struct Ahead : ::Halide::Internal::IRMutator {
        using Expr = ::Halide::Expr;
        using Load = ::Halide::Internal::Load;
        using Let = ::Halide::Internal::Let;
        using IRMutator::visit;
        const Expr slot = ::Halide::Internal::Variable::make(::Halide::Int(32), "kernel.slot$");
        std::set<std::string> late;  // These buffers and variables depend on earlier steps.
        std::vector<std::pair<std::string, Expr>> context;  // A condition has no name.
        std::vector<Stmt> fetches;
        std::vector<std::pair<std::string, ::Halide::Type>> arrays;

        bool is_late(const Expr &root) {
            struct Finder : ::Halide::Internal::IRGraphVisitor {
                const std::set<std::string> *names;
                bool found = false;
                using IRGraphVisitor::visit;
                void visit(const ::Halide::Internal::Variable *op) override { found |= names->count(op->name); }
                void visit(const Load *op) override { found |= names->count(op->name), IRGraphVisitor::visit(op); }
            } finder;
            finder.names = &late;
            root.accept(&finder);
            return finder.found;
        }

        Expr visit(const Let *op) override {
            const Expr value = entered(op->name, op->value), body = mutate(op->body);
            context.pop_back();
            return Let::make(op->name, value, body);
        }

        Stmt visit(const LetStmt *op) override {
            const Expr value = entered(op->name, op->value);
            const Stmt body = mutate(op->body);
            context.pop_back();
            return LetStmt::make(op->name, value, body);
        }

        Expr entered(const std::string &name, const Expr &value) {
            const Expr made = mutate(value);
            if (is_late(value)) late.insert(name);
            context.emplace_back(name, value);
            return made;
        }

        Stmt visit(const For *op) override { return op; }
        Expr visit(const Call *op) override { return op->is_intrinsic(Call::if_then_else) ? op : IRMutator::visit(op); }

        Stmt visit(const IfThenElse *op) override {
            if (is_late(op->condition) || op->else_case.defined()) return op;
            context.emplace_back("", op->condition);
            const Stmt body = mutate(op->then_case);
            context.pop_back();
            return IfThenElse::make(op->condition, body);
        }

        Expr visit(const Load *op) override {
            if (is_late(op) || op->type.is_vector() || !is_const_one(op->predicate)) return IRMutator::visit(op);
            const std::string name = arrays.emplace_back(::Halide::Internal::unique_name("kernel.ahead$"), op->type).first;
            Stmt fetch = ::Halide::Internal::Store::make(name, op, slot, {}, op->predicate, {});
            for (auto each = context.rbegin(); each != context.rend(); ++each)
                if (!late.count(each->first))
                    fetch = each->first.empty() ? IfThenElse::make(each->second, fetch) : LetStmt::make(each->first, each->second, fetch);
            fetches.push_back(fetch);
            return Load::make(op->type, name, slot, {}, {}, op->predicate, {});
        }
    };

    static Stmt barrier() {
        return ::Halide::Internal::Evaluate::make(Call::make(::Halide::Int(32), Call::gpu_thread_barrier, {1}, Call::Intrinsic));
    }

    // Each step would wait for device memory, so a group of steps first loads its data together.
    // The result is undefined if there is nothing to load, or too much.
    static Stmt in_groups(const For *steps, const Stmt &step) {
        namespace ir = ::Halide::Internal;
        struct Stores : ir::IRVisitor {
            std::set<std::string> names;
            using IRVisitor::visit;
            void visit(const ir::Store *op) override { names.insert(op->name); }
        } stores;
        step.accept(&stores);
        Ahead ahead;
        ahead.late = stores.names;
        const Stmt rest = ahead.mutate(step);
        const int count = ahead.fetches.empty() ? 0 : std::min(8, 32 / int(ahead.fetches.size()));
        if (count < 2) return Stmt();

        const ::Halide::Expr group = ir::Variable::make(::Halide::Int(32), steps->name + ".group$");
        std::vector<Stmt> all;
        for (const Stmt &body : {ir::Block::make(ahead.fetches), rest})
            for (int slot = 0; slot < count; slot++) {
                const Stmt own = LetStmt::make(steps->name, steps->min + group * count + slot, substitute("kernel.slot$", slot, body));
                all.push_back(IfThenElse::make(group * count + slot < steps->extent, own));
                if (body.same_as(rest)) all.push_back(barrier());
            }
        Stmt whole = ir::Block::make(all);
        for (const auto &[name, type] : ahead.arrays)
            whole = ir::Allocate::make(name, type, ::Halide::MemoryType::Stack, {count}, ir::const_true(), whole);
        return For::make(steps->name + ".group$", 0, (steps->extent + count - 1) / count, steps->for_type, steps->partition_policy, steps->device_api, whole);
    }

    Stmt visit(const For *steps) override {
        if (steps->name.find(".r_in_block$gpu") == steps->name.npos) return IRMutator::visit(steps);
        std::vector<Stmt> outside, inside;  // These are in order from the outermost.
        ::Halide::Internal::Scope<> varying;
        varying.push(steps->name);
        bool has_threads = false;
        Stmt body = steps->body;
        for (;;) {
            const For *loop = body.as<For>();
            const LetStmt *let = body.as<LetStmt>();
            const IfThenElse *test = body.as<IfThenElse>();
            if (loop && is_gpu(loop->for_type)) {
                if (expr_uses_vars(loop->min + loop->extent, varying) || loop->device_api != ::Halide::DeviceAPI::CUDA) return steps;
                has_threads |= loop->for_type == ::Halide::Internal::ForType::GPUThread;
                outside.push_back(body), body = loop->body;
            } else if (loop && !has_threads) {
                varying.push(loop->name), inside.push_back(body), body = loop->body;
            } else if (let && (has_threads || is_pure(let->value))) {
                const bool moves = has_threads || expr_uses_vars(let->value, varying);
                if (moves) varying.push(let->name);
                (moves ? inside : outside).push_back(body), body = let->body;
            } else if (test && !has_threads && !test->else_case.defined() && is_pure(test->condition)) {
                inside.push_back(body), body = test->then_case;
            } else {
                break;
            }
        }
        if (!has_threads) return steps;
        Stmt looped = body;
        for (auto each = inside.rbegin(); each != inside.rend(); ++each) looped = with_body(*each, looped);
        looped = with_body(steps, ::Halide::Internal::Block::make(looped, barrier()));
        // Loads can go ahead only where a step has no loop, so one of a thread's few points is unrolled.
        for (int points : {2, 1}) {
            Stmt step = body;
            ::Halide::Expr fits = ::Halide::Internal::const_true();
            int wanted = points;
            for (auto each = inside.rbegin(); each != inside.rend(); ++each) {
                const For *loop = each->as<For>();
                if (!loop || expr_uses_vars(loop->extent, varying)) {
                    step = with_body(*each, step);
                    continue;
                }
                std::vector<Stmt> copies;
                for (int n = 0; n < wanted; n++) copies.push_back(LetStmt::make(loop->name, loop->min + n, step));
                step = ::Halide::Internal::Block::make(copies), fits = fits && loop->extent == std::exchange(wanted, 1);
            }
            if (const Stmt grouped = in_groups(steps, step); grouped.defined() && wanted == 1)
                looped = IfThenElse::make(fits, grouped, looped);
        }
        body = looped;
        for (auto each = outside.rbegin(); each != outside.rend(); ++each) body = with_body(*each, body);
        return body;
    }
};
