// Halide's runtime allows every CUDA kernel 64 registers a thread. This pass gives N to each kernel
// whose outermost loop over blocks is named registers_N. It does Halide's last step of lowering
// itself, so that it can edit the PTX.
struct RegisterCaps : ::Halide::Internal::IRMutator {
    using Call = ::Halide::Internal::Call;
    using Stmt = ::Halide::Internal::Stmt;
    using Variable = ::Halide::Internal::Variable;
    using IRMutator::mutate, IRMutator::visit;
    ::Halide::Target target;
    void (*edit)(std::string &ptx);
    bool is_lowering = false;

    explicit RegisterCaps(const ::Halide::Target &given, void (*more)(std::string &) = nullptr) : target(given), edit(more) {}

    Stmt mutate(const Stmt &whole) override {
        if (is_lowering) return IRMutator::mutate(whole);
        ::Halide::Internal::ScopedValue<bool> lowering(is_lowering, true);
        return mutate(inject_gpu_offload(whole, target));
    }

    ::Halide::Expr visit(const Call *call) override {
        if (call->name != "halide_cuda_initialize_kernels") return IRMutator::visit(call);
        const Variable *source = call->args[1].as<Call>()->args[0].as<Variable>();
        std::string ptx = reinterpret_cast<const char *>(source->image.raw_buffer()->host);
        for (size_t at = 0; (at = ptx.find(".entry ", at)) != ptx.npos; at++) {
            const std::string name = ptx.substr(at, ptx.find('(', at) - at);
            const size_t mark = name.rfind("registers_");
            int cap = 0, length = 0;
            if (mark != name.npos) std::sscanf(&name[mark], "registers_%d%*[_]gpu%n", &cap, &length);
            if (length) ptx.insert(ptx.find(')', at) + 1, "\n.maxnreg " + std::to_string(cap));
        }
        if (edit) edit(ptx);
        ::Halide::Buffer<uint8_t> code(int(ptx.size() + 1), source->image.name());
        std::copy(ptx.c_str(), ptx.c_str() + ptx.size() + 1, code.data());
        const auto buffer = Variable::make(source->type, source->name, code);
        const auto host = Call::make(::Halide::Handle(), Call::buffer_get_host, {buffer}, Call::Extern);
        return Call::make(call->type, call->name, {call->args[0], host, code.width()}, call->call_type);
    }
};
