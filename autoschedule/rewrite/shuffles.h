// This pass serves each loop named r_shuffled, in which a few of a block's threads merge partial
// results while the others idle. Each of those threads becomes up to 32, which share out the loop's
// steps and then merge by warp shuffles. The schedule is right without it, but slower.
struct ShuffledMerges : ::Halide::Internal::IRMutator {
    using Expr = ::Halide::Expr;
    using Stmt = ::Halide::Internal::Stmt;
    using Call = ::Halide::Internal::Call;
    using For = ::Halide::Internal::For;
    using IfThenElse = ::Halide::Internal::IfThenElse;
    using Let = ::Halide::Internal::Let;
    using LetStmt = ::Halide::Internal::LetStmt;
    using Load = ::Halide::Internal::Load;
    using Store = ::Halide::Internal::Store;
    using Variable = ::Halide::Internal::Variable;
    using IRMutator::visit;
    std::vector<const For *> threads;
    std::vector<std::pair<std::string, Expr>> lets;  // These are inside the loop over threads.
    std::set<std::string> own;                       // Each thread has its own of these arrays.

    static bool is_marked(const For *loop) { return loop->name.find(".r_shuffled", loop->name.rfind('.')) != loop->name.npos; }

    struct Survey : ::Halide::Internal::IRVisitor {
        using IRVisitor::visit;
        int steps = 0;  // This has the bits of every marked loop's extent.
        bool is_free = true;
        std::set<std::string> arrays, loaded;

        void visit(const For *op) override {
            if (is_marked(op)) steps |= int(as_const_int(op->extent).value_or(1));
            IRVisitor::visit(op);
        }
        void visit(const ::Halide::Internal::Allocate *op) override { arrays.insert(op->name), IRVisitor::visit(op); }
        void visit(const Load *op) override { loaded.insert(op->name), IRVisitor::visit(op); }
        void visit(const ::Halide::Internal::Atomic *) override { is_free = false; }
        void visit(const Call *op) override { is_free &= !op->is_intrinsic(Call::gpu_thread_barrier), IRVisitor::visit(op); }
    };

    // The threads of a group all run the statements of one, and only the first of them stores.
    struct Group : IRMutator {
        using IRMutator::visit;
        std::set<std::string> arrays;
        Expr lane;
        int size;

        Stmt visit(const Store *op) override { return arrays.count(op->name) ? Stmt(op) : IfThenElse::make(lane % size == 0, op); }

        using Join = Expr (*)(Expr, Expr);

        // Returns nothing unless the loop only joins terms to one value.
        Stmt merged(const For *loop, const Store *store, Join join, Expr sum, Expr term) {
            const auto is_sum = [&](const Load *load) { return load && load->name == store->name && equal(load->index, store->index); };
            if (!is_sum(sum.as<Load>())) std::swap(sum, term);
            Survey survey;
            term.accept(&survey);
            if (!is_sum(sum.as<Load>()) || survey.loaded.count(store->name)) return {};
            Expr part;
            for (int step = 0; step < *as_const_int(loop->extent); step += size) {
                const Expr one = Let::make(loop->name, loop->min + lane % size + step, term);
                part = part.defined() ? join(part, one) : one;
            }
            const Expr mine = Variable::make(sum.type(), "shuffled.part$");
            const Expr mask = Expr(0xffffffffu >> (32 - size)) << cast(::Halide::UInt(32), lane % 32 / size * size);
            for (int apart = size / 2; apart; apart /= 2) {
                const std::vector<Expr> args{mask, reinterpret(::Halide::Int(32), mine), apart, 31};
                const Expr other = Call::make(::Halide::Int(32), "llvm.nvvm.shfl.sync.bfly.i32", args, Call::Extern);
                part = Let::make("shuffled.part$", part, join(mine, reinterpret(sum.type(), other)));
            }
            return Store::make(store->name, join(sum, part), store->index, {}, store->predicate, {});
        }

        Stmt visit(const For *loop) override {
            namespace ir = ::Halide::Internal;
            const Stmt body = is_marked(loop) ? substitute_in_all_lets(loop->body) : Stmt();
            const Store *store = body.as<Store>();
            Stmt made;
            const auto take = [&](const auto *op) { made = op ? merged(loop, store, op->make, op->a, op->b) : made; };
            if (store && arrays.count(store->name) && is_const(store->index) && store->value.type().bits() == 32 && store->value.type().is_scalar())
                take(store->value.as<ir::Add>()), take(store->value.as<ir::Mul>()), take(store->value.as<ir::Min>()), take(store->value.as<ir::Max>());
            return made.defined() ? made : IRMutator::visit(loop);
        }
    };

    Stmt visit(const For *op) override {
        if (op->for_type != ::Halide::Internal::ForType::GPUThread || op->device_api != ::Halide::DeviceAPI::CUDA) return IRMutator::visit(op);
        threads.push_back(op);
        const Stmt loop = IRMutator::visit(op);
        return threads.pop_back(), loop;
    }

    Stmt visit(const ::Halide::Internal::Allocate *op) override {
        if (!threads.empty()) own.insert(op->name);
        return IRMutator::visit(op);
    }

    Stmt visit(const LetStmt *op) override {
        if (threads.empty()) return IRMutator::visit(op);
        lets.emplace_back(op->name, op->value);
        const Stmt made = IRMutator::visit(op);
        return lets.pop_back(), made;
    }

    Stmt visit(const IfThenElse *op) override {
        if (threads.size() != 1 || op->else_case.defined()) return IRMutator::visit(op);
        Survey survey;
        survey.arrays = own, op->accept(&survey);
        const int count = int(as_const_int(threads[0]->extent).value_or(1));
        Expr test = op->condition;
        for (auto let = lets.rbegin(); let != lets.rend(); ++let) test = substitute(let->first, let->second, test);
        const int sizes = survey.steps | count | 32;
        for (int size = sizes & -sizes; survey.steps && survey.is_free && size > 1; size /= 2) {
            ::Halide::Internal::Scope<::Halide::Internal::Interval> idle;
            idle.push(threads[0]->name, {count / size, count - 1});
            if (!is_const_zero(simplify(test, true, idle))) continue;
            Group group;
            group.arrays = survey.arrays, group.size = size;
            group.lane = Variable::make(::Halide::Int(32), "shuffled.lane$");
            Stmt made = group.mutate(Stmt(op));
            for (auto let = lets.rbegin(); let != lets.rend(); ++let)
                if (stmt_uses_var(made, let->first)) made = LetStmt::make(let->first, let->second, made);
            made = substitute(threads[0]->name, group.lane / size, made);
            return substitute("shuffled.lane$", Variable::make(::Halide::Int(32), threads[0]->name), made);
        }
        return IRMutator::visit(op);
    }
};
