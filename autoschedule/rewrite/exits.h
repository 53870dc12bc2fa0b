// Halide checks each call that copies, allocates or frees a buffer, and each way out of the pipeline
// then carries the state of every buffer. LLVM's time grows faster than the product of the two. This
// pass makes one check of each run of such calls, which returns the first error among them, and
// leaves the same buffers to be freed at every way out.
struct FewerExits : ::Halide::Internal::IRMutator {
    using Allocate = ::Halide::Internal::Allocate;
    using Block = ::Halide::Internal::Block;
    using BufferBuilder = ::Halide::Internal::BufferBuilder;
    using Call = ::Halide::Internal::Call;
    using Expr = ::Halide::Expr;
    using Let = ::Halide::Internal::Let;
    using LetStmt = ::Halide::Internal::LetStmt;
    using Stmt = ::Halide::Internal::Stmt;
    using Variable = ::Halide::Internal::Variable;
    using IRMutator::mutate;
    using IRMutator::visit;
    std::vector<std::string> early;  // Each names a halide_buffer_t that is made, empty, at the start.
    int depth = 0, loops = 0;

    static Stmt destructor_of(const std::string &name) {
        const Expr buffer = Variable::make(::Halide::type_of<halide_buffer_t *>(), name);
        return ::Halide::Internal::Evaluate::make(Call::make(
            ::Halide::Handle(), Call::register_destructor, {Expr("halide_device_free_as_destructor"), buffer}, Call::Intrinsic));
    }

    Stmt mutate(const Stmt &s) override {
        // The steps of a loop may run at once, so its buffers stay its own.
        const bool is_loop = s.as<::Halide::Internal::For>() || s.as<::Halide::Internal::Fork>();
        depth++, loops += is_loop;
        Stmt made = IRMutator::mutate(s);
        depth--, loops -= is_loop;
        for (; !depth && !early.empty(); early.pop_back())
            made = LetStmt::make(early.back(), BufferBuilder().build(), Block::make(destructor_of(early.back()), made));
        return made;
    }

    // Makes the buffer that `e` does, in the halide_buffer_t that is named `memory`.
    static Expr made_in(const std::string &memory, const Expr &e) {
        if (const auto *let = e.as<Let>()) return Let::make(let->name, let->value, made_in(memory, let->body));
        std::vector<Expr> args = e.as<Call>()->args;
        args[0] = Variable::make(args[0].type(), memory);
        return Call::make(e.type(), Call::buffer_init, args, Call::Extern);
    }

    Stmt visit(const LetStmt *let) override {
        const auto *block = let->body.as<Block>();
        if (loops || !block || !::Halide::Internal::equal(block->first, destructor_of(let->name)))
            return IRMutator::visit(let);
        early.push_back(::Halide::Internal::unique_name(let->name + ".memory"));
        const Expr value = made_in(early.back(), let->value);
        return LetStmt::make(let->name, value, mutate(block->rest));
    }

    // A buffer that is only on the device would still call halide_malloc() for no bytes, and free
    // them. Halide refuses a plain null in their place, so this takes that of an empty buffer.
    Stmt visit(const Allocate *host) override {
        if (loops || !is_const_zero(host->condition) || host->new_expr.defined()) return IRMutator::visit(host);
        const Expr null = Call::make(::Halide::Handle(), Call::buffer_get_host, {BufferBuilder().build()}, Call::Extern);
        return Allocate::make(host->name, host->type, host->memory_type, host->extents, host->condition,
                              mutate(host->body), null, "halide_device_host_nop_free", host->padding);
    }

    // None of these calls relies on the success of one before it.
    static const LetStmt *checked_call(const Stmt &s) {
        const auto *let = s.as<LetStmt>();
        const auto *call = let ? let->value.as<Call>() : nullptr;
        const bool is_known = call && (call->name == "halide_copy_to_device" ||
                                       call->name == "halide_device_malloc" ||
                                       call->name == "halide_device_free");
        return is_known && let->body.as<::Halide::Internal::AssertStmt>() ? let : nullptr;
    }

    static Stmt checked_once(const std::vector<const LetStmt *> &run) {
        Expr error = 0;
        for (auto let = run.rbegin(); let != run.rend(); let++) {
            const auto result = Variable::make(::Halide::Int(32), (*let)->name);
            error = select(result != 0, result, error);
        }
        Stmt all = ::Halide::Internal::AssertStmt::make(error == 0, error);
        for (auto let = run.rbegin(); let != run.rend(); let++)
            all = LetStmt::make((*let)->name, (*let)->value, all);
        return all;
    }

    Stmt visit(const Block *block) override {
        std::vector<Stmt> done;
        std::vector<const LetStmt *> run;
        for (Stmt rest = block; rest.defined();) {
            const auto *pair = rest.as<Block>();
            const Stmt first = pair ? pair->first : rest;
            rest = pair ? pair->rest : Stmt();
            const LetStmt *call = checked_call(first);
            if (call) run.push_back(call);
            if (!run.empty() && !(call && rest.defined())) done.push_back(checked_once(std::exchange(run, {})));
            if (!call) done.push_back(mutate(first));
        }
        return Block::make(done);
    }
};
