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
        for (auto each = inside.rbegin(); each != inside.rend(); ++each) body = with_body(*each, body);
        const auto barrier = Call::make(::Halide::Int(32), Call::gpu_thread_barrier, {1}, Call::Intrinsic);
        body = with_body(steps, ::Halide::Internal::Block::make(body, ::Halide::Internal::Evaluate::make(barrier)));
        for (auto each = outside.rbegin(); each != outside.rend(); ++each) body = with_body(*each, body);
        return body;
    }
};
