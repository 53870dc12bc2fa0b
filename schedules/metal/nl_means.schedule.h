#ifndef nl_means_SCHEDULE_H
#define nl_means_SCHEDULE_H

#include "Halide.h"

inline void apply_schedule_nl_means(::Halide::Pipeline pipeline, ::Halide::Target target) {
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
        Func distance = funcs[3];
        Func column = funcs[4];
        Func patch = funcs[5];
        Func weight = funcs[6];
        Func total = funcs[7];
        Func denoised = funcs[8];

        Var x = column.args()[0];
        Var y = column.args()[1];
        Var dx = column.args()[2];
        Var dy = column.args()[3];
        RVar tap_x = column.rvars(0)[0];
        Var c = denoised.args()[2];
        RVar search_x = total.rvars(0)[0];
        RVar search_y = total.rvars(0)[1];
        Var xo{"xo$gpu"}, xi{"xi$gpu"}, xu{"xu$gpu"}, yo{"yo$gpu"}, yi{"yi$gpu"}, yu{"yu$gpu"};
        Var thread{"thread$gpu"}, block_z{"block_z$gpu"}, round{"round$gpu"}, co{"co$gpu"};
        Var cu{"cu$gpu"}, y_launch{"y_launch$gpu"};

        OutputImageParam denoised_buffer = denoised.output_buffers()[0];

        // Funcs that the kernels below add
        Func column_in = column.in();
        Func total_in = total.in();

        // Kernel 1: column_in, 128 threads, 8 points each, 5,632 shared bytes
        column_in.compute_root().align_storage(x, 32);
        Expr column_in_fast_path =
            denoised_buffer.dim(0).extent() >= 64 &&
            denoised_buffer.dim(1).extent() <= 1048560 &&
            denoised_buffer.dim(1).extent() >= 16;
        column_in.specialize(column_in_fast_path)
            .rename(x, x)
            .rename(y, y)
            .rename(dx, dx)
            .rename(dy, dy)
            .split(x, xo, xi, 64, TailStrategy::ShiftInwards)
            .split(xi, xi, xu, 2, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 16, TailStrategy::ShiftInwards)
            .split(yi, yi, yu, 4, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .fuse(dx, dy, block_z)
            .reorder(xu, yu, thread, xo, yo, block_z)
            .unroll(xu)
            .unroll(yu)
            .gpu_blocks(xo, yo, block_z)
            .gpu_threads(thread)
            .never_partition_all();
        column_in
            .rename(x, x)
            .rename(y, y)
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 4, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .reorder(thread, xo, dx, dy, yo)
            .gpu_blocks(xo, dx, dy)
            .gpu_threads(thread)
            .never_partition_all();
        column
            .compute_at(column_in, thread)
            .store_in(MemoryType::Stack)
            .unroll(x, 2, TailStrategy::GuardWithIf)
            .unroll(y, 4, TailStrategy::GuardWithIf);
        column.update(0)
            .reorder(x, y, dx, dy, tap_x)
            .unroll(tap_x)
            .unroll(x, 2, TailStrategy::GuardWithIf)
            .unroll(y, 4, TailStrategy::GuardWithIf);
        distance
            .compute_at(column_in, xo)
            .split(x, xo, xi, 64, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 22, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(thread, round, thread, 128, TailStrategy::GuardWithIf)
            .reorder(round, thread, xo, yo, dx, dy)
            .gpu_threads(thread)
            .never_partition_all();

        // Kernel 2: denoised, 128 threads, 6 points each
        Expr denoised_fast_path =
            denoised_buffer.dim(0).extent() >= 2 &&
            denoised_buffer.dim(1).extent() <= 65535;
        denoised.specialize(denoised_fast_path)
            .split(x, xo, xu, 2, TailStrategy::ShiftInwards)
            .split(xo, xo, xi, 128, TailStrategy::GuardWithIf)
            .split(c, co, cu, 3, TailStrategy::GuardWithIf)
            .reorder(xu, cu, xi, xo, y, co)
            .unroll(xu)
            .unroll(cu)
            .gpu_blocks(xo, y, co)
            .gpu_threads(xi)
            .never_partition_all();
        denoised
            .split(x, xo, xi, 128, TailStrategy::GuardWithIf)
            .split(c, co, cu, 3, TailStrategy::GuardWithIf)
            .split(y, y_launch, y, 2560, TailStrategy::GuardWithIf)
            .reorder(cu, xi, xo, y, co, y_launch)
            .unroll(cu)
            .gpu_blocks(xo, y, co)
            .gpu_threads(xi)
            .never_partition_all();
        total_in
            .compute_at(denoised, xi)
            .store_in(MemoryType::Stack)
            .unroll(x, 2, TailStrategy::GuardWithIf)
            .unroll(c, 4, TailStrategy::GuardWithIf);
        total
            .compute_at(denoised, xi)
            .store_in(MemoryType::Stack)
            .unroll(x, 2, TailStrategy::GuardWithIf)
            .unroll(c, 4, TailStrategy::GuardWithIf);
        total.update(0)
            .reorder(x, y, c, search_x, search_y)
            .unroll(x, 2, TailStrategy::GuardWithIf)
            .unroll(c, 4, TailStrategy::GuardWithIf)
            .never_partition_all();
        weight
            .compute_at(total, search_x)
            .store_in(MemoryType::Stack)
            .unroll(x, 2, TailStrategy::GuardWithIf);
        patch
            .compute_at(total, search_x)
            .store_in(MemoryType::Stack)
            .unroll(x, 2, TailStrategy::GuardWithIf);
        patch.update(0)
            .reorder(x, y, dx, dy, tap_x)
            .unroll(tap_x)
            .unroll(x, 2, TailStrategy::GuardWithIf);
    };

    // Nothing below needs editing: it checks that this is the pipeline that was scheduled.
    const uint32_t fingerprint = 247147127u;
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

#endif  // nl_means_SCHEDULE_H
