#ifndef camera_SCHEDULE_H
#define camera_SCHEDULE_H

#include "Halide.h"

inline void apply_schedule_camera(::Halide::Pipeline pipeline, ::Halide::Target target) {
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
        Func curve = funcs[0];
        Func denoised = funcs[3];
        Func g_at_b = funcs[7];
        Func blue_excess = funcs[9];
        Func green = funcs[11];
        Func dr = funcs[13];
        Func red_excess = funcs[14];
        Func demosaiced = funcs[15];
        Func corrected = funcs[17];
        Func photo = funcs[19];

        Var x = curve.args()[0];
        Var y = photo.args()[1];
        Var c = photo.args()[2];
        Var xo{"xo$gpu"}, xi{"xi$gpu"}, xu{"xu$gpu"}, yo{"yo$gpu"}, yi{"yi$gpu"}, yu{"yu$gpu"};
        Var co{"co$gpu"}, cu{"cu$gpu"}, thread{"thread$gpu"}, x_unit{"x_unit$gpu"};
        Var y_unit{"y_unit$gpu"}, round{"round$gpu"}, ci{"ci$gpu"};

        OutputImageParam photo_buffer = photo.output_buffers()[0];

        // Kernel 1: curve, 32 threads
        curve
            .compute_root()
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .reorder(xi, xo)
            .gpu_blocks(xo)
            .gpu_threads(xi)
            .never_partition_all();

        // Kernel 2: photo, 256 threads, 12 points each, 12,136 shared bytes
        Expr photo_fast_path =
            photo_buffer.dim(0).extent() % 64 == 0 &&
            photo_buffer.dim(1).extent() <= 524279 &&
            photo_buffer.dim(1).extent() % 16 == 0 &&
            photo_buffer.dim(0).min() == 0 &&
            photo_buffer.dim(1).min() == 0;
        photo.specialize(photo_fast_path)
            .split(x, xo, xi, 64, TailStrategy::RoundUp)
            .split(xi, xi, xu, 2, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 16, TailStrategy::RoundUp)
            .split(yi, yi, yu, 2, TailStrategy::GuardWithIf)
            .split(c, co, cu, 3, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .reorder(xu, yu, cu, thread, xo, yo, co)
            .unroll(xu)
            .unroll(yu)
            .unroll(cu)
            .gpu_blocks(xo, yo, co)
            .gpu_threads(thread)
            .never_partition_all();
        Expr photo_fast_path_2 =
            photo_buffer.dim(1).extent() <= 524280;
        photo.specialize(photo_fast_path_2)
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 8, TailStrategy::GuardWithIf)
            .split(c, co, cu, 1, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .reorder(cu, thread, xo, yo, co)
            .gpu_blocks(xo, yo, co)
            .gpu_threads(thread)
            .never_partition_all();
        photo
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 8, TailStrategy::GuardWithIf)
            .split(c, co, cu, 1, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .reorder(cu, thread, xo, co, yo)
            .gpu_blocks(xo, co)
            .gpu_threads(thread)
            .never_partition_all();
        corrected.compute_at(photo, xo);
        corrected.specialize(photo_fast_path)
            .split(x, x, x_unit, 1, TailStrategy::GuardWithIf)
            .split(x, xo, xi, 66, TailStrategy::GuardWithIf)
            .split(xi, xi, xu, 2, TailStrategy::GuardWithIf)
            .split(y, y, y_unit, 1, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 18, TailStrategy::GuardWithIf)
            .split(yi, yi, yu, 3, TailStrategy::GuardWithIf)
            .split(c, co, cu, 3, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(thread, round, thread, 198, TailStrategy::GuardWithIf)
            .reorder(xu, yu, cu, round, thread, xo, yo, co)
            .unroll(xu)
            .unroll(yu)
            .unroll(cu)
            .gpu_threads(thread)
            .never_partition_all();
        corrected
            .split(x, xo, xi, 66, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 18, TailStrategy::GuardWithIf)
            .split(c, co, ci, 3, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .fuse(thread, ci, thread)
            .split(thread, round, thread, 198, TailStrategy::GuardWithIf)
            .reorder(round, thread, xo, yo, co)
            .gpu_threads(thread)
            .never_partition_all();
        demosaiced
            .compute_at(corrected, round)
            .store_in(MemoryType::Stack)
            .unroll(x, 2, TailStrategy::GuardWithIf)
            .unroll(y, 3, TailStrategy::GuardWithIf)
            .unroll(c, 3, TailStrategy::GuardWithIf);
        red_excess
            .compute_at(corrected, round)
            .store_in(MemoryType::Stack)
            .unroll(x, 2, TailStrategy::GuardWithIf)
            .unroll(y, 3, TailStrategy::GuardWithIf);
        green
            .compute_at(corrected, round)
            .store_in(MemoryType::Stack)
            .unroll(x, 2, TailStrategy::GuardWithIf)
            .unroll(y, 3, TailStrategy::GuardWithIf);
        blue_excess
            .compute_at(corrected, round)
            .store_in(MemoryType::Stack)
            .unroll(x, 2, TailStrategy::GuardWithIf)
            .unroll(y, 3, TailStrategy::GuardWithIf);
        dr.compute_at(photo, xo);
        dr.specialize(photo_fast_path)
            .split(x, x, x_unit, 1, TailStrategy::GuardWithIf)
            .split(x, xo, xi, 35, TailStrategy::GuardWithIf)
            .split(y, y, y_unit, 1, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 11, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(thread, round, thread, 256, TailStrategy::GuardWithIf)
            .reorder(round, thread, xo, yo)
            .unroll(round)
            .gpu_threads(thread)
            .never_partition_all();
        dr
            .split(x, xo, xi, 35, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 11, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(thread, round, thread, 256, TailStrategy::GuardWithIf)
            .reorder(round, thread, xo, yo)
            .gpu_threads(thread)
            .never_partition_all();
        g_at_b.compute_at(photo, xo);
        g_at_b.specialize(photo_fast_path)
            .split(x, x, x_unit, 1, TailStrategy::GuardWithIf)
            .split(x, xo, xi, 35, TailStrategy::GuardWithIf)
            .split(y, y, y_unit, 1, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 11, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(thread, round, thread, 256, TailStrategy::GuardWithIf)
            .reorder(round, thread, xo, yo)
            .unroll(round)
            .gpu_threads(thread)
            .never_partition_all();
        g_at_b
            .split(x, xo, xi, 35, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 11, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(thread, round, thread, 256, TailStrategy::GuardWithIf)
            .reorder(round, thread, xo, yo)
            .gpu_threads(thread)
            .never_partition_all();
        denoised.compute_at(photo, xo);
        denoised.specialize(photo_fast_path)
            .split(x, x, x_unit, 1, TailStrategy::GuardWithIf)
            .split(x, xo, xi, 72, TailStrategy::GuardWithIf)
            .split(xi, xi, xu, 2, TailStrategy::GuardWithIf)
            .split(y, y, y_unit, 1, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 24, TailStrategy::GuardWithIf)
            .split(yi, yi, yu, 4, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(thread, round, thread, 216, TailStrategy::GuardWithIf)
            .reorder(xu, yu, round, thread, xo, yo)
            .unroll(xu)
            .unroll(yu)
            .gpu_threads(thread)
            .never_partition_all();
        denoised
            .split(x, xo, xi, 72, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 24, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(thread, round, thread, 216, TailStrategy::GuardWithIf)
            .reorder(round, thread, xo, yo)
            .gpu_threads(thread)
            .never_partition_all();
    };

    // Nothing below needs editing: it checks that this is the pipeline that was scheduled.
    const uint32_t fingerprint = 2952694332u;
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

#endif  // camera_SCHEDULE_H
