#ifndef small_matmuls_SCHEDULE_H
#define small_matmuls_SCHEDULE_H

#include "Halide.h"

inline void apply_schedule_small_matmuls(::Halide::Pipeline pipeline, ::Halide::Target target) {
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
        Func matmuls = funcs[3];

        Var x = matmuls.args()[0];
        Var y = matmuls.args()[1];
        Var i = matmuls.args()[2];
        RVar rx = product.rvars(0)[0];
        Var i0 = a_im.args()[0];
        Var i1 = a_im.args()[1];
        Var i2 = a_im.args()[2];
        Var xo{"xo$gpu"}, xi{"xi$gpu"}, yo{"yo$gpu"}, yu{"yu$gpu"}, io{"io$gpu"}, ii{"ii$gpu"};
        Var is_2{"is$gpu"}, thread{"thread$gpu"}, i0o{"i0o$gpu"}, i0i{"i0i$gpu"};
        Var i1_unit{"i1_unit$gpu"}, i1o{"i1o$gpu"}, i1i{"i1i$gpu"}, i2_unit{"i2_unit$gpu"};
        Var i2o{"i2o$gpu"}, i2i{"i2i$gpu"}, round{"round$gpu"};
        RVar rxo{"rxo$gpu"}, rxu{"rxu$gpu"};

        // Funcs that the kernels below add
        Func a_im_staged = a_im.in(product);

        // Kernel 1: matmuls, 96 threads, 8 points each, 2,944 shared bytes
        matmuls
            .split(x, xo, xi, 23, TailStrategy::GuardWithIf)
            .split(y, yo, yu, 4, TailStrategy::ShiftInwards)
            .split(i, io, ii, 8, TailStrategy::GuardWithIf)
            .split(ii, is_2, ii, 4, TailStrategy::GuardWithIf)
            .fuse(xi, ii, thread)
            .reorder(yu, is_2, thread, yo, io, xo)
            .unroll(yu)
            .gpu_blocks(yo, io, xo)
            .gpu_threads(thread)
            .never_partition_all();
        product
            .compute_at(matmuls, is_2)
            .store_in(MemoryType::Stack)
            .unroll(y, 4, TailStrategy::GuardWithIf);
        product.update(0)
            .split(rx, rxo, rxu, 5, TailStrategy::GuardWithIf)
            .reorder(x, y, i, rxu, rxo)
            .unroll(rxu)
            .unroll(y, 4, TailStrategy::GuardWithIf);
        a_im_staged
            .compute_at(matmuls, yo)
            .split(i0, i0o, i0i, 23, TailStrategy::GuardWithIf)
            .split(i1, i1, i1_unit, 1, TailStrategy::GuardWithIf)
            .split(i1, i1o, i1i, 4, TailStrategy::GuardWithIf)
            .split(i2, i2, i2_unit, 1, TailStrategy::GuardWithIf)
            .split(i2, i2o, i2i, 8, TailStrategy::GuardWithIf)
            .fuse(i0i, i1i, thread)
            .fuse(thread, i2i, thread)
            .split(thread, round, thread, 96, TailStrategy::GuardWithIf)
            .reorder(round, thread, i0o, i1o, i2o)
            .unroll(round)
            .gpu_threads(thread)
            .never_partition_all();
    };

    // Nothing below needs editing: it checks that this is the pipeline that was scheduled.
    const uint32_t fingerprint = 4284614268u;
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

#endif  // small_matmuls_SCHEDULE_H
