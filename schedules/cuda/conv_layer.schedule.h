#ifndef conv_layer_SCHEDULE_H
#define conv_layer_SCHEDULE_H

#include "Halide.h"

inline void apply_schedule_conv_layer(::Halide::Pipeline pipeline, ::Halide::Target target) {
    using ::Halide::Func;
    using ::Halide::MemoryType;
    using ::Halide::RVar;
    using ::Halide::TailStrategy;
    using ::Halide::Var;
    using ::Halide::Expr;
    using ::Halide::OutputImageParam;
    using ::Halide::Partition;

    // Made by autoschedule for h100 (cuda). Edit it freely.
    // Chosen by the cost model.
    const auto schedule = [](const std::vector<Func> &funcs) {
        Func bias_im = funcs[0];
        Func features_im = funcs[1];
        Func weights_im = funcs[2];
        Func conv = funcs[3];
        Func relu = funcs[4];

        Var c = relu.args()[0];
        Var x = relu.args()[1];
        Var y = relu.args()[2];
        Var n = relu.args()[3];
        RVar rx = conv.rvars(0)[0];
        RVar ry = conv.rvars(0)[1];
        RVar rz = conv.rvars(0)[2];
        Var i0 = weights_im.args()[0];
        Var i1 = weights_im.args()[1];
        Var i2 = weights_im.args()[2];
        Var i3 = features_im.args()[3];
        Var co{"co$gpu"}, ci{"ci$gpu"}, cu{"cu$gpu"}, xo{"xo$gpu"}, xu{"xu$gpu"}, yo{"yo$gpu"};
        Var yi{"yi$gpu"}, thread{"thread$gpu"}, block_z{"block_z$gpu"}, i0u{"i0u$gpu"};
        Var i0o{"i0o$gpu"}, i0i{"i0i$gpu"}, i1_unit{"i1_unit$gpu"}, i1o{"i1o$gpu"}, i1i{"i1i$gpu"};
        Var i2_unit{"i2_unit$gpu"}, i2o{"i2o$gpu"}, i2i{"i2i$gpu"}, round{"round$gpu"};
        RVar rxo{"rxo$gpu"}, rxu{"rxu$gpu"};

        // Funcs that the kernels below add
        Func bias_im_staged = bias_im.in(conv);
        Func features_im_staged = features_im.in(conv);
        Func weights_im_staged = weights_im.in(conv);

        // Kernel 1: relu, 128 threads, 16 points each, 18,432 shared bytes
        relu
            .split(c, co, ci, 128, TailStrategy::GuardWithIf)
            .split(ci, ci, cu, 4, TailStrategy::GuardWithIf)
            .split(x, xo, xu, 4, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 4, TailStrategy::GuardWithIf)
            .fuse(ci, yi, thread)
            .fuse(n, co, block_z)
            .reorder(cu, xu, thread, xo, yo, block_z)
            .unroll(cu)
            .unroll(xu)
            .gpu_blocks(xo, yo, block_z)
            .gpu_threads(thread)
            .never_partition_all();
        conv
            .compute_at(relu, thread)
            .store_in(MemoryType::Stack)
            .unroll(c, 4, TailStrategy::GuardWithIf)
            .unroll(x, 4, TailStrategy::GuardWithIf);
        conv.update(0)
            .split(rx, rxo, rxu, 2, TailStrategy::GuardWithIf)
            .reorder(c, x, y, n, ry, rxu, rxo, rz)
            .unroll(rxu)
            .unroll(ry)
            .unroll(c, 4, TailStrategy::GuardWithIf)
            .unroll(x, 4, TailStrategy::GuardWithIf);
        weights_im_staged
            .compute_at(conv, rxo)
            .store_in(MemoryType::Stack)
            .split(i0, i0, i0u, 4, TailStrategy::GuardWithIf)
            .vectorize(i0u)
            .unroll(i1, 2, TailStrategy::GuardWithIf)
            .unroll(i2, 3, TailStrategy::GuardWithIf);
        bias_im_staged
            .compute_at(relu, thread)
            .store_in(MemoryType::Stack)
            .split(i0, i0, i0u, 4, TailStrategy::GuardWithIf)
            .vectorize(i0u);
        features_im_staged
            .compute_at(relu, xo)
            .split(i0, i0o, i0i, 128, TailStrategy::GuardWithIf)
            .split(i0i, i0i, i0u, 4, TailStrategy::GuardWithIf)
            .split(i1, i1, i1_unit, 1, TailStrategy::GuardWithIf)
            .split(i1, i1o, i1i, 6, TailStrategy::GuardWithIf)
            .split(i2, i2, i2_unit, 1, TailStrategy::GuardWithIf)
            .split(i2, i2o, i2i, 6, TailStrategy::GuardWithIf)
            .fuse(i0i, i1i, thread)
            .fuse(thread, i2i, thread)
            .split(thread, round, thread, 128, TailStrategy::GuardWithIf)
            .reorder(i0u, round, thread, i0o, i1o, i2o, i3)
            .unroll(i0u)
            .gpu_threads(thread)
            .never_partition_all();
    };

    // Nothing below needs editing: it checks that this is the pipeline that was scheduled.
    const uint32_t fingerprint = 329513375u;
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

#endif  // conv_layer_SCHEDULE_H
