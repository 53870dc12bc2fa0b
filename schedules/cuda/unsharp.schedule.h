#ifndef unsharp_SCHEDULE_H
#define unsharp_SCHEDULE_H

#include "Halide.h"

inline void apply_schedule_unsharp(::Halide::Pipeline pipeline, ::Halide::Target target) {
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
        Func gray = funcs[3];
        Func blur_y = funcs[4];
        Func blur_x = funcs[5];
        Func gain = funcs[6];
        Func unsharp = funcs[7];

        Var x = unsharp.args()[0];
        Var y = unsharp.args()[1];
        Var c = unsharp.args()[2];
        Var xo{"xo$gpu"}, xi{"xi$gpu"}, yo{"yo$gpu"}, yi{"yi$gpu"}, yu{"yu$gpu"}, co{"co$gpu"};
        Var cu{"cu$gpu"}, thread{"thread$gpu"}, round{"round$gpu"};

        OutputImageParam unsharp_buffer = unsharp.output_buffers()[0];

        // Funcs that the kernels below add
        Func gray_for_blur_y = gray.in(blur_y);
        Func gray_for_gain = gray.in(gain);

        // Kernel 1: unsharp, 256 threads, 6 points each, 5,776 shared bytes
        Expr unsharp_fast_path =
            unsharp_buffer.dim(0).extent() >= 32 &&
            unsharp_buffer.dim(1).extent() <= 524279 &&
            unsharp_buffer.dim(1).extent() >= 16 &&
            unsharp_buffer.dim(2).extent() == 3 &&
            unsharp_buffer.dim(2).min() == 0;
        unsharp.specialize(unsharp_fast_path)
            .split(x, xo, xi, 32, TailStrategy::ShiftInwards)
            .split(y, yo, yi, 16, TailStrategy::ShiftInwards)
            .split(yi, yi, yu, 2, TailStrategy::GuardWithIf)
            .split(c, co, cu, 3, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .reorder(yu, cu, thread, xo, yo, co)
            .unroll(yu)
            .unroll(cu)
            .gpu_blocks(xo, yo, co)
            .gpu_threads(thread)
            .never_partition_all();
        Expr unsharp_fast_path_2 =
            unsharp_buffer.dim(1).extent() <= 524280 &&
            unsharp_buffer.dim(2).extent() <= 65535;
        unsharp.specialize(unsharp_fast_path_2)
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 8, TailStrategy::GuardWithIf)
            .split(c, co, cu, 1, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .reorder(cu, thread, xo, yo, co)
            .gpu_blocks(xo, yo, co)
            .gpu_threads(thread)
            .never_partition_all();
        unsharp
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 8, TailStrategy::GuardWithIf)
            .split(c, co, cu, 1, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .reorder(cu, thread, xo, yo, co)
            .gpu_blocks(xo)
            .gpu_threads(thread)
            .never_partition_all();
        gain
            .compute_at(unsharp, thread)
            .store_in(MemoryType::Stack)
            .unroll(y, 2, TailStrategy::GuardWithIf);
        blur_x
            .compute_at(unsharp, thread)
            .store_in(MemoryType::Stack)
            .unroll(y, 2, TailStrategy::GuardWithIf);
        gray_for_gain
            .compute_at(unsharp, thread)
            .store_in(MemoryType::Stack)
            .unroll(y, 2, TailStrategy::GuardWithIf);
        blur_y.compute_at(unsharp, xo);
        blur_y.specialize(unsharp_fast_path)
            .split(x, xo, xi, 38, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 16, TailStrategy::GuardWithIf)
            .split(yi, yi, yu, 4, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(thread, round, thread, 152, TailStrategy::GuardWithIf)
            .reorder(yu, round, thread, xo, yo)
            .unroll(yu)
            .gpu_threads(thread)
            .never_partition_all();
        blur_y
            .split(x, xo, xi, 38, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 16, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(thread, round, thread, 152, TailStrategy::GuardWithIf)
            .reorder(round, thread, xo, yo)
            .gpu_threads(thread)
            .never_partition_all();
        gray_for_blur_y
            .compute_at(blur_y, round)
            .store_in(MemoryType::Stack)
            .unroll(y, 10, TailStrategy::GuardWithIf);
        gray
            .compute_at(unsharp, xo)
            .split(x, xo, xi, 38, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 22, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(thread, round, thread, 256, TailStrategy::GuardWithIf)
            .reorder(round, thread, xo, yo)
            .unroll(round)
            .gpu_threads(thread)
            .never_partition_all();
    };

    // Nothing below needs editing: it checks that this is the pipeline that was scheduled.
    const uint32_t fingerprint = 2510764274u;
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

#endif  // unsharp_SCHEDULE_H
