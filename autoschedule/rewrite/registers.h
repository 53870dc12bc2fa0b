// Halide's runtime allows every CUDA kernel 64 registers a thread. This pass gives N to each kernel
// whose outermost loop over blocks is named registers_N, and leaves the number to NVIDIA's compiler
// in any other that is streamlined. It does Halide's last step of lowering itself, to edit the PTX.
struct RegisterCaps : ::Halide::Internal::IRMutator {
    using Call = ::Halide::Internal::Call;
    using Stmt = ::Halide::Internal::Stmt;
    using Variable = ::Halide::Internal::Variable;
    using IRMutator::mutate, IRMutator::visit;
    ::Halide::Target target;
    void (*edit)(std::string &ptx);
    bool is_lowering = false;
    std::map<std::string, int64_t> threads;  // Each kernel's block has so many, if that is constant.

    explicit RegisterCaps(const ::Halide::Target &given, void (*more)(std::string &) = nullptr) : target(given), edit(more) {}

    Stmt mutate(const Stmt &whole) override {
        if (is_lowering) return IRMutator::mutate(whole);
        ::Halide::Internal::ScopedValue<bool> lowering(is_lowering, true);
        // The launches come after the PTX, so a first walk finds their threads.
        const Stmt offloaded = inject_gpu_offload(whole, target);
        return mutate(offloaded), mutate(offloaded);
    }

    ::Halide::Expr visit(const Call *call) override {
        if (call->name == "halide_cuda_run") {
            const auto count = as_const_int(simplify(call->args[5] * call->args[6] * call->args[7]));
            if (count) threads[".entry " + call->args[1].as<::Halide::Internal::StringImm>()->value] = *count;
        }
        if (call->name != "halide_cuda_initialize_kernels") return IRMutator::visit(call);
        const Variable *source = call->args[1].as<Call>()->args[0].as<Variable>();
        std::string ptx = reinterpret_cast<const char *>(source->image.raw_buffer()->host);
        for (size_t at = 0; (at = ptx.find(".entry ", at)) != ptx.npos; at++) {
            const std::string name = ptx.substr(at, ptx.find('(', at) - at);
            const size_t mark = name.rfind("registers_");
            int cap = 0, length = 0;
            if (mark != name.npos) std::sscanf(&name[mark], "registers_%d%*[_]gpu%n", &cap, &length);
            if (length) ptx.insert(ptx.find(')', at) + 1, "\n.maxnreg " + std::to_string(cap));
            // A bound on the threads sets the runtime's cap aside, so that the kernel does not spill.
            else if (name.find("streamlined") != name.npos && threads.count(name))
                ptx.insert(ptx.find(')', at) + 1, "\n.maxntid " + std::to_string(threads[name]));
        }
        if (edit) edit(ptx);
        ::Halide::Buffer<uint8_t> code(int(ptx.size() + 1), source->image.name());
        std::copy(ptx.c_str(), ptx.c_str() + ptx.size() + 1, code.data());
        const auto buffer = Variable::make(source->type, source->name, code);
        const auto host = Call::make(::Halide::Handle(), Call::buffer_get_host, {buffer}, Call::Extern);
        return Call::make(call->type, call->name, {call->args[0], host, code.width()}, call->call_type);
    }
};
