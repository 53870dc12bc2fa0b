#ifndef matmul_SCHEDULE_H
#define matmul_SCHEDULE_H

#include "Halide.h"

inline void apply_schedule_matmul(::Halide::Pipeline pipeline, ::Halide::Target target) {
    using ::Halide::Func;
    using ::Halide::MemoryType;
    using ::Halide::RVar;
    using ::Halide::TailStrategy;
    using ::Halide::Var;
    using ::Halide::Expr;
    using ::Halide::OutputImageParam;
    using ::Halide::Partition;

    // Made by autoschedule for apple-m1 (metal). Edit it freely.
    // Chosen by the cost model.
    const auto schedule = [](const std::vector<Func> &funcs) {
        Func a_im = funcs[0];
        Func product = funcs[2];
        Func matmul = funcs[3];

        Var i1 = a_im.args()[1];
        Var i0 = a_im.args()[0];
        Var x = matmul.args()[0];
        Var y = matmul.args()[1];
        RVar rx = product.rvars(0)[0];
        Var i1o{"i1o$gpu"}, i1i{"i1i$gpu"}, i0o{"i0o$gpu"}, i0i{"i0i$gpu"}, i0u{"i0u$gpu"};
        Var xo{"xo$gpu"}, xi{"xi$gpu"}, xu{"xu$gpu"}, yo{"yo$gpu"}, yi{"yi$gpu"}, yu{"yu$gpu"};
        RVar rxo{"rxo$gpu"}, rxu{"rxu$gpu"};

        // Funcs that the kernels below add
        Func a_im_staged = a_im.in(product);

        // Kernel 1: a_im, 32x4 threads, 4 points each
        a_im_staged
            .compute_root()
            .reorder_storage(i1, i0)
            .split(i1, i1o, i1i, 32, TailStrategy::GuardWithIf)
            .split(i0, i0o, i0i, 16, TailStrategy::GuardWithIf)
            .split(i0i, i0i, i0u, 4, TailStrategy::GuardWithIf)
            .reorder(i0u, i1i, i0i, i1o, i0o)
            .unroll(i0u)
            .gpu_blocks(i1o, i0o)
            .gpu_threads(i1i, i0i)
            .never_partition_all();

        // Kernel 2: matmul, 8x16 threads, 32 points each
        matmul
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(xi, xi, xu, 4, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 128, TailStrategy::GuardWithIf)
            .split(yi, yi, yu, 8, TailStrategy::GuardWithIf)
            .reorder(xu, yu, xi, yi, xo, yo)
            .unroll(xu)
            .unroll(yu)
            .gpu_blocks(xo, yo)
            .gpu_threads(xi, yi)
            .never_partition_all();
        product
            .compute_at(matmul, xi)
            .store_in(MemoryType::Stack)
            .unroll(x, 4, TailStrategy::GuardWithIf)
            .unroll(y, 8, TailStrategy::GuardWithIf);
        product.update(0)
            .split(rx, rxo, rxu, 2, TailStrategy::GuardWithIf)
            .reorder(x, y, rxu, rxo)
            .unroll(rxu)
            .unroll(x, 4, TailStrategy::GuardWithIf)
            .unroll(y, 8, TailStrategy::GuardWithIf);
    };

    // Nothing below needs editing: it checks that this is the pipeline that was scheduled.
    const uint32_t fingerprint = 1564035959u;
    std::map<size_t, int> scheduled_by_hand = {};
    namespace internal = ::Halide::Internal;
    _halide_user_assert(target.has_gpu_feature())
        << __func__ << " is a GPU schedule: add cuda, metal or opencl to the target.\n";
    std::vector<internal::Function> outputs;
    for (const Func &output : pipeline.outputs()) outputs.push_back(output.function());
    const auto functions = internal::build_environment(outputs);
    std::vector<Func> in_order;
    std::map<std::string, size_t> positions, loops;
    std::string outline;
    const auto add_loop = [&](const std::string &name) {
        outline += " " + std::to_string(loops.emplace(name, loops.size()).first->second);
    };
    for (const std::string &name : internal::topological_order(outputs, functions)) {
        const internal::Function &f = functions.at(name);
        bool placed = !f.schedule().compute_level().var_name().empty();
        for (const auto &output : outputs) placed = placed && !f.same_as(output);
        bool touched = !f.has_extern_definition() && f.definition().schedule().touched();
        for (const auto &update : f.updates()) touched = touched || update.schedule().touched();
        _halide_user_assert((touched ? 2 : int(placed)) == scheduled_by_hand[in_order.size()])
            << __func__ << ": " << name << " is already scheduled, or its hand schedule has "
            << "changed. Apply this schedule in place of the pipeline's own, or make it again.\n";
        for (char c : name) if ((c | 32) >= 'a' && (c | 32) <= 'z') outline += c;
        for (const auto &type : f.output_types())
            outline += " " + std::to_string(int(type.code())) + "." + std::to_string(type.bits());
        outline += ";";
        for (const std::string &arg : f.args()) add_loop(arg);
        for (const auto &update : f.updates()) {
            outline += ";";
            for (const auto &rvar : update.schedule().rvars()) add_loop(rvar.var);
        }
        std::set<size_t> reads;
        for (const auto &call : internal::find_direct_calls(f))
            if (call.first != name && !f.has_extern_definition()) reads.insert(positions[call.first]);
        for (size_t read : reads) outline += "<" + std::to_string(read);
        positions[name] = in_order.size();
        in_order.emplace_back(f);
    }
    uint32_t found = 2166136261u;
    for (char c : outline) found = (found ^ uint32_t(c)) * 16777619u;
    _halide_user_assert(found == fingerprint)
        << __func__ << " is stale: the pipeline's structure has changed. Make the schedule again, "
        << "or mend it by hand and set its fingerprint to " << found << ".\n";
    schedule(in_order);
    pipeline.invalidate_cache();
}

#endif  // matmul_SCHEDULE_H
