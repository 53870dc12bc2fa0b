// This pass serves each kernel whose outermost loop over blocks has "streamlined" in its name. The
// schedule is right without it, but slower. Blocks away from every edge get a body with no clamps
// or guards, in which neighbouring loads and stores are joined into words.
::Halide::Target target;
std::map<std::string, std::string> sizes;
std::map<std::string, Expr> lets;
std::set<std::string> counters;  // These are the host's loops.
using IRMutator::visit;

Streamlining(const ::Halide::Target &given, const std::vector<std::pair<std::string, std::string>> &expected)
    : target(given), sizes(expected.begin(), expected.end()) {}

// An index is written in terms of the host's variables, so one name must not hide another.
int hiding = 0;

Stmt visit(const LetStmt *op) override {
    const bool is_new = lets.emplace(op->name, op->value).second;
    hiding += !is_new;
    const Stmt body = mutate(op->body);
    is_new ? void(lets.erase(op->name)) : void(hiding--);
    return LetStmt::make(op->name, op->value, body);
}

Stmt visit(const For *op) override {
    if (!is_gpu(op->for_type)) {
        counters.insert(op->name);
        return IRMutator::visit(op);
    }
    if (hiding || op->name.find("streamlined", op->name.find(".s")) == op->name.npos) return op;
    Kernel kernel;
    kernel.guesser.lets = lets, kernel.guesser.sizes = sizes;
    for (const std::string &name : counters) kernel.guesser.known[name] = 0;
    return kernel.streamlined(op, target);
}
