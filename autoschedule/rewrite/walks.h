// A Walk is an update in which each RVar steps along a dimension of its own, forwards or backwards.
struct Walk {
    Exprs stored;
    std::vector<size_t> dims;
    std::vector<int> signs;

    Expr offset(const Call *call, size_t n) const {
        return ir::simplify((call->args[dims[n]] - stored[dims[n]]) * signs[n]);
    }

    // Gives how many steps of each RVar a read is from the point that is stored.
    std::vector<int> offsets(const Call *call) const {
        std::vector<int> found;
        for (size_t n = 0; n < dims.size(); n++) found.push_back(int(*ir::as_const_int(offset(call, n))));
        return found;
    }

    // Gives a number below zero if an earlier step stores the point that is read, or would if the
    // RDom were larger. It is above zero for a later step.
    int direction(const Call *call) const {
        int found = 0;
        for (int each : offsets(call)) found = each ? each : found;
        return found;
    }
};

// Tests that the stage is a Walk, whose reads of `f` are all at constant offsets.
static bool find_walk(const Function &f, int index, const Stage &stage, Walk &walk) {
    if (stage.rvars.empty() || pure_vars(f, stage).size() + stage.rvars.size() != stage.args.size() ||
        !ir::is_const_one(stage.predicate) || calls(stage.values, "scatter_gather") ||
        calls(stage.values, "unsafe_promise_clamped") || uses_undef(f, index))
        return false;
    walk.stored = stage.args;
    const auto is_loop = [](const Expr &e) {
        const Variable *v = e.as<Variable>();
        return (v && !v->param.defined()) || e.as<Call>();
    };
    for (const ReductionVariable &r : stage.rvars) {
        const size_t known = walk.dims.size();
        for (size_t d = 0; d < stage.args.size(); d++) {
            const Expr &place = stage.args[d], origin = with({{r.var, 0}}, place);
            for (int sign : {1, -1})
                if (!contains({origin}, is_loop) && ir::can_prove(place == origin + sign * var(r.var)))
                    walk.dims.push_back(d), walk.signs.push_back(sign);
        }
        if (walk.dims.size() != known + 1) return false;
    }
    return !contains(stage.values, [&](const Expr &e) {
        const Call *call = read_of(f, e);
        for (size_t d = 0; call && d < stage.args.size(); d++) {
            const size_t n = std::find(walk.dims.begin(), walk.dims.end(), d) - walk.dims.begin();
            if (n < walk.dims.size() ? !ir::as_const_int(walk.offset(call, n)) : !equal(call->args[d], stage.args[d]))
                return true;
        }
        return false;
    });
}
