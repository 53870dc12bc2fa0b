#ifndef blur_SCHEDULE_H
#define blur_SCHEDULE_H

#include "Halide.h"

inline void apply_schedule_blur(::Halide::Pipeline pipeline, ::Halide::Target target) {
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
        Func blur_x = funcs[1];
        Func blur = funcs[2];

        Var x = blur.args()[0];
        Var y = blur.args()[1];
        Var xo{"xo$gpu"}, xu{"xu$gpu"}, xi{"xi$gpu"}, yo{"yo$gpu"}, yu{"yu$gpu"}, yi{"yi$gpu"};
        Var y_launch{"y_launch$gpu"};

        OutputImageParam blur_buffer = blur.output_buffers()[0];

        // Kernel 1: blur, 32x4 threads, 8 points each
        Expr blur_fast_path =
            blur_buffer.dim(0).extent() >= 2 &&
            blur_buffer.dim(1).extent() <= 1048560 &&
            blur_buffer.dim(1).extent() >= 4;
        blur.specialize(blur_fast_path)
            .split(x, xo, xu, 2, TailStrategy::ShiftInwards)
            .split(xo, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yu, 4, TailStrategy::ShiftInwards)
            .split(yo, yo, yi, 4, TailStrategy::GuardWithIf)
            .reorder(xu, yu, xi, yi, xo, yo)
            .unroll(xu)
            .unroll(yu)
            .gpu_blocks(xo, yo)
            .gpu_threads(xi, yi)
            .never_partition_all();
        blur
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 4, TailStrategy::GuardWithIf)
            .split(yo, y_launch, yo, 1024, TailStrategy::GuardWithIf)
            .reorder(xi, yi, xo, yo, y_launch)
            .gpu_blocks(xo, yo)
            .gpu_threads(xi, yi)
            .never_partition_all();
        blur_x
            .compute_at(blur, xi)
            .store_in(MemoryType::Stack)
            .unroll(x, 2, TailStrategy::GuardWithIf)
            .unroll(y, 6, TailStrategy::GuardWithIf);
    };

    // Nothing below needs editing: it checks that this is the pipeline that was scheduled.
    const uint32_t fingerprint = 2567945618u;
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

#endif  // blur_SCHEDULE_H
