// Halide makes an atomic minimum or maximum a loop of swaps, which loses updates in device memory,
// and it may do so for a sum of float64. This pass puts CUDA's own instructions in its place, and
// removes the marks of the rewrite `extrema`.
struct TrueExtrema : ::Halide::Internal::IRMutator {
    using Call = ::Halide::Internal::Call;
    using Expr = ::Halide::Expr;
    using Stmt = ::Halide::Internal::Stmt;
    using IRMutator::visit;
    std::set<std::string> local, updated;  // The kernel allocates these, and updates those.
    bool is_in_kernel = false, is_atomic = false;

    // Halide has no way to ask for the instructions, so it calls functions that are defined here.
    static void define_in(std::string &ptx) {
        const bool adds_doubles = std::stoi(ptx.substr(ptx.find(".target sm_") + 11, 3)) >= 60;
        const std::string swaps =
            ".reg .b64 old, seen, sum;\n.reg .pred lost;\nld.global.b64 seen, [at];\nagain:\nmov.b64 old, seen;\n"
            "add.f64 sum, old, term;\natom.global.cas.b64 seen, [at], old, sum;\nsetp.ne.b64 lost, seen, old;\n@lost bra again;\n";
        for (size_t at = 0; (at = ptx.find(".extern .func", at)) != ptx.npos; at++) {
            const size_t end = ptx.find(';', at), from = ptx.find("kernel_red_", at);
            if (from > end) continue;
            const std::string name = ptx.substr(from, 18), bits = name.substr(16);
            const std::string red = "red.global." + name.substr(11, 3) + "." + name.substr(15) + " [at], term;\n";
            ptx.replace(end, 1, "{\n.reg .b64 at;\n.reg .b" + bits + " term;\n"
                "ld.param.b64 at, [" + name + "_param_0];\nld.param.b" + bits + " term, [" + name + "_param_1];\n" +
                (name[15] == 'f' && !adds_doubles ? swaps : red) + "ret;\n}");
            ptx.erase(at, 8);
        }
    }

    static Stmt reduce(const std::string &op, const Expr &at, const Expr &term) {
        const std::string kind = term.type().is_float() ? "_f" : term.type().is_int() ? "_s" : "_u";
        const std::string name = "kernel_red_" + op + kind + std::to_string(term.type().bits());
        return ::Halide::Internal::Evaluate::make(Call::make(::Halide::Int(32), name, {at, term}, Call::Extern));
    }

    Expr visit(const Call *op) override {
        return op->name == "compile_the_pipeline_that_was_scheduled" ? mutate(op->args[0]) : IRMutator::visit(op);
    }

    Stmt visit(const ::Halide::Internal::Allocate *op) override {
        if (is_in_kernel) local.insert(op->name);
        return IRMutator::visit(op);
    }

    Stmt visit(const ::Halide::Internal::For *op) override {
        if (is_in_kernel || !is_gpu(op->for_type)) return IRMutator::visit(op);
        local.clear(), is_in_kernel = true;
        Stmt launch = IRMutator::visit(op);
        is_in_kernel = false;
        for (const std::string &name : std::exchange(updated, {})) {
            const Expr buffer = ::Halide::Internal::Variable::make(::Halide::type_of<halide_buffer_t *>(), name + ".buffer");
            const Expr address = Call::make(::Halide::UInt(64), Call::buffer_get_device, {buffer}, Call::Extern);
            launch = ::Halide::Internal::LetStmt::make(name + ".address$", address, launch);
        }
        return launch;
    }

    Stmt visit(const ::Halide::Internal::Atomic *op) override {
        ::Halide::Internal::ScopedValue<bool> atomic(is_atomic, is_in_kernel);
        return IRMutator::visit(op);
    }

    Stmt visit(const ::Halide::Internal::Store *op) override {
        namespace ir = ::Halide::Internal;
        if (!is_atomic || local.count(op->name)) return IRMutator::visit(op);
        if (const ir::Let *let = op->value.as<ir::Let>()) {
            const Stmt rest = ir::Store::make(op->name, let->body, op->index, op->param, op->predicate, op->alignment);
            return mutate(ir::LetStmt::make(let->name, let->value, rest));
        }
        const Call *strict = op->value.as<Call>();
        const Expr value = strict && strict->is_strict_float_intrinsic() ? ir::unstrictify_float(strict) : op->value;
        const auto term_of = [&](const auto *node) {
            const auto is_old = [&](const Expr &e) { return e.as<ir::Load>() && e.as<ir::Load>()->name == op->name; };
            return !node ? Expr() : is_old(node->a) ? node->b : is_old(node->b) ? node->a : Expr();
        };
        const bool is_max = value.as<ir::Max>(), is_sum = value.as<ir::Add>() && value.type() == ::Halide::Float(64);
        const Expr whole = is_sum ? term_of(value.as<ir::Add>()) :
                           is_max ? term_of(value.as<ir::Max>()) : term_of(value.as<ir::Min>());
        if (!whole.defined()) return op;  // A mark that stays keeps the kernel from loading.
        updated.insert(op->name);
        const Expr term = ir::Variable::make(whole.type(), "kernel.term$");
        const Expr offset = cast(::Halide::UInt(64), cast(::Halide::Int(64), op->index) * term.type().bytes());
        const Expr at = ir::Variable::make(offset.type(), op->name + ".address$") + offset;
        const char *own = is_sum ? "add" : is_max ? "max" : "min", *opposite = is_max ? "min" : "max";
        if (is_sum || !term.type().is_float()) return ir::LetStmt::make("kernel.term$", mutate(whole), reduce(own, at, term));
        // The bits of floats are in their order as signed integers, or if negative in the reverse order.
        const Expr bits = reinterpret(::Halide::Int(term.type().bits()), term);
        const Expr negative = reinterpret(::Halide::UInt(term.type().bits()), term);
        const Stmt either = ir::IfThenElse::make(bits >= 0, reduce(own, at, bits), reduce(opposite, at, negative));
        return ir::LetStmt::make("kernel.term$", mutate(whole), either);
    }
};
