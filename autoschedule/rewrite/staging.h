// This pass serves the kernels that stage a sum's operands in shared memory. Their schedule is right
// without it, but slow. It puts the sums into registers, and has each loop that is named
// r_staged_ahead load its next operands while it uses the present ones.
struct StagedSums : ::Halide::Internal::IRMutator {
    using Expr = ::Halide::Expr;
    using Stmt = ::Halide::Internal::Stmt;
    using Allocate = ::Halide::Internal::Allocate;
    using Block = ::Halide::Internal::Block;
    using Call = ::Halide::Internal::Call;
    using Evaluate = ::Halide::Internal::Evaluate;
    using For = ::Halide::Internal::For;
    using IfThenElse = ::Halide::Internal::IfThenElse;
    using Let = ::Halide::Internal::Let;
    using LetStmt = ::Halide::Internal::LetStmt;
    using Load = ::Halide::Internal::Load;
    using Stage = ::Halide::Internal::ProducerConsumer;
    using Store = ::Halide::Internal::Store;
    using IRMutator::visit;
    // Three threads are sampled: the first, the second and the last.
    std::map<std::string, Expr> in_thread[3];        // These give the variables' values.
    std::map<std::string, std::map<int, Expr>> sums;  // Each has the start of each sample's part.
    bool is_in_block = false, is_in_thread = false;

    // Halide gives each thread room for the whole block's sums, and picks its own by its index. With
    // the first thread's index instead, they are at constant places, as registers must be.
    Expr own(const std::string &name, const Expr &index) {
        const Expr first = simplify(substitute(in_thread[0], index));
        for (int sample : {1, 2}) {
            const Expr start = simplify(extract_lane(substitute(in_thread[sample], index) - first, 0));
            Expr &known = sums[name][sample];
            _halide_user_assert(!known.defined() || !is_const(start) || equal(known, start))
                << name << " is kept in registers, so its stages and the Func that reads it must all "
                << "be split among threads alike. Give them the same factors.\n";
            if (is_const(start)) known = start;
        }
        return first;
    }

    Stmt visit(const Allocate *op) override {
        if (is_in_block && !is_in_thread && op->memory_type == ::Halide::MemoryType::Stack)
            sums[op->name].clear();
        return IRMutator::visit(op);
    }

    void define(const std::string &name, const Expr &value) {
        for (auto &values : in_thread)
            if (is_in_block && value.type().is_int()) values[name] = simplify(substitute(values, value));
    }

    Stmt visit(const LetStmt *op) override { return define(op->name, op->value), IRMutator::visit(op); }
    Expr visit(const Let *op) override { return define(op->name, op->value), IRMutator::visit(op); }

    Expr visit(const Load *op) override {
        if (!sums.count(op->name)) return IRMutator::visit(op);
        return Load::make(op->type, op->name, own(op->name, op->index), op->image, op->param, op->predicate, {});
    }

    Stmt visit(const Store *op) override {
        if (!sums.count(op->name)) return IRMutator::visit(op);
        return Store::make(op->name, mutate(op->value), own(op->name, op->index), op->param, op->predicate, {});
    }

    Stmt visit(const For *op) override {
        using ::Halide::Internal::ForType, ::Halide::Internal::ScopedValue;
        ScopedValue<bool> block(is_in_block, is_in_block || op->name.find("registers_") != op->name.npos);
        ScopedValue<bool> thread(is_in_thread, is_in_thread || op->for_type == ForType::GPUThread);
        for (auto &values : in_thread) values.erase(op->name);
        for (int sample = 0; sample < 3 && op->for_type == ForType::GPUThread; sample++)
            in_thread[sample][op->name] = sample < 2 ? min(sample, op->extent - 1) : op->extent - 1;
        const Stmt loop = IRMutator::visit(op);
        const bool is_ahead = op->name.find(".r_staged_ahead", op->name.rfind('.')) != op->name.npos;
        return is_ahead ? ahead(loop.as<For>()) : loop;
    }

    // Each load that it meets gets a register of its own. `fetches` are the stores that fill those.
    struct Loads : IRMutator {
        using IRMutator::visit;
        std::vector<std::pair<std::string, ::Halide::Type>> registers;
        std::vector<Stmt> fetches;

        Expr visit(const Call *op) override { return op->is_intrinsic(Call::if_then_else) ? op : IRMutator::visit(op); }

        Expr visit(const Load *op) override {
            if (op->type.is_vector()) return op;
            registers.emplace_back(::Halide::Internal::unique_name("ahead"), op->type);
            const Expr always = ::Halide::Internal::const_true();
            fetches.push_back(Store::make(registers.back().first, op, 0, {}, always, {}));
            return Load::make(op->type, registers.back().first, 0, {}, {}, always, {});
        }

        Stmt taken() { return fetches.empty() ? Evaluate::make(0) : Block::make(std::exchange(fetches, {})); }

        // Returns what loads the operands into registers, and what then stores them.
        std::pair<Stmt, Stmt> parted(const Stmt &fill) {
            if (const Store *op = fill.as<Store>()) {
                const Expr value = mutate(substitute_in_all_lets(op->value));
                return {taken(), Store::make(op->name, value, op->index, op->param, op->predicate, op->alignment)};
            }
            if (const LetStmt *op = fill.as<LetStmt>()) {
                const Expr value = mutate(substitute_in_all_lets(op->value));
                const Stmt first = taken();
                const auto [fetch, store] = parted(op->body);
                return {Block::make(first, LetStmt::make(op->name, op->value, fetch)), LetStmt::make(op->name, value, store)};
            }
            if (const IfThenElse *op = fill.as<IfThenElse>(); op && !op->else_case.defined()) {
                const auto [fetch, store] = parted(op->then_case);
                return {IfThenElse::make(op->condition, fetch), IfThenElse::make(op->condition, store)};
            }
            if (const Stage *op = fill.as<Stage>()) return parted(op->body);
            if (const Block *op = fill.as<Block>()) {
                const auto first = parted(op->first), rest = parted(op->rest);
                return {Block::make(first.first, rest.first), Block::make(first.second, rest.second)};
            }
            return {Evaluate::make(0), fill};
        }
    };

    static bool is_fill(const Stmt &s) {
        if (const IfThenElse *op = s.as<IfThenElse>()) return !op->else_case.defined() && is_fill(op->then_case);
        if (const LetStmt *op = s.as<LetStmt>()) return is_fill(op->body);
        if (s.as<::Halide::Internal::AssertStmt>()) return true;  // It checks the size of one.
        return s.as<Stage>() && s.as<Stage>()->is_producer;
    }

    // The loop's body fills each operand before a barrier, and then updates the sums.
    Stmt ahead(const For *loop) {
        Loads loads;
        std::vector<Stmt> fetches, stores, rest;
        std::vector<const LetStmt *> lets;
        const Stmt barrier = Evaluate::make(Call::make(::Halide::Int(32), Call::gpu_thread_barrier, {2}, Call::Intrinsic));
        const std::function<void(const Stmt &)> sort = [&](const Stmt &s) {
            const Evaluate *call = s.as<Evaluate>();
            if (rest.empty() && is_fill(s)) {
                const auto [fetch, store] = loads.parted(s);
                fetches.push_back(fetch), stores.push_back(store);
            } else if (const Stage *stage = s.as<Stage>()) {
                sort(stage->body);
            } else if (const Block *both = s.as<Block>()) {
                sort(both->first), sort(both->rest);
            } else if (const LetStmt *let = s.as<LetStmt>(); let && rest.empty() && is_pure(let->value)) {
                lets.push_back(let), sort(let->body);
            } else if (!call || !Call::as_intrinsic(call->value, {Call::gpu_thread_barrier}) || !rest.empty()) {
                rest.push_back(s);
            }
        };
        sort(loop->body);
        if (fetches.empty()) return loop;
        const auto at = [&](const Expr &step, Stmt body) {
            for (auto let = lets.rbegin(); let != lets.rend(); ++let) body = LetStmt::make((*let)->name, (*let)->value, body);
            return substitute(loop->name, step, body);
        };
        const Expr step = ::Halide::Internal::Variable::make(::Halide::Int(32), loop->name);
        const Stmt fetch = Block::make(fetches), next = at(min(step + 1, loop->min + loop->extent - 1), fetch);
        const Stmt body = Block::make({at(step, Block::make(stores)), barrier, next, at(step, Block::make(rest))});
        Stmt whole = For::make(loop->name, loop->min, loop->extent, loop->for_type, loop->partition_policy, loop->device_api, body);
        whole = Block::make(IfThenElse::make(loop->extent > 0, at(loop->min, fetch)), whole);
        for (const auto &[name, type] : loads.registers) {
            whole = Block::make(whole, ::Halide::Internal::Free::make(name));
            whole = Allocate::make(name, type, ::Halide::MemoryType::Register, {1}, ::Halide::Internal::const_true(), whole);
        }
        return whole;
    }
};
