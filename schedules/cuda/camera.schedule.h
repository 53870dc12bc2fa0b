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

    // Made by autoschedule for h100 (cuda). Edit it freely.
    // Chosen by the cost model.
    const auto schedule = [](const std::vector<Func> &funcs) {
        Func curve = funcs[0];
        Func denoised = funcs[3];
        Func g_at_b = funcs[7];
        Func db = funcs[8];
        Func blue_excess = funcs[9];
        Func g_at_r = funcs[10];
        Func green = funcs[11];
        Func dr = funcs[13];
        Func red_excess = funcs[14];
        Func demosaiced = funcs[15];
        Func photo = funcs[19];

        Var x = curve.args()[0];
        Var y = denoised.args()[1];
        Var c = photo.args()[2];
        Var xo{"xo$gpu"}, xi{"xi$gpu"}, yo{"yo$gpu"}, yu{"yu$gpu"}, yi{"yi$gpu"};
        Var y_launch{"y_launch$gpu"}, xu{"xu$gpu"}, co{"co$gpu"}, cu{"cu$gpu"};
        Var thread{"thread$gpu"}, x_unit{"x_unit$gpu"}, y_unit{"y_unit$gpu"}, round{"round$gpu"};
        Var ci{"ci$gpu"};

        OutputImageParam photo_buffer = photo.output_buffers()[0];

        // Funcs that the kernels below add
        Func dr_for_red_excess = dr.in(red_excess);
        Func db_for_blue_excess = db.in(blue_excess);

        // Kernel 1: curve, 32 threads
        curve
            .compute_root()
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .reorder(xi, xo)
            .gpu_blocks(xo)
            .gpu_threads(xi)
            .never_partition_all();

        // Kernel 2: denoised, 32x4 threads, 4 points each
        denoised.compute_root().align_storage(x, 32);
        Expr denoised_fast_path =
            photo_buffer.dim(1).extent() <= 524272 &&
            photo_buffer.dim(1).extent() >= 4;
        denoised.specialize(denoised_fast_path)
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yu, 4, TailStrategy::ShiftInwards)
            .split(yo, yo, yi, 4, TailStrategy::GuardWithIf)
            .reorder(yu, xi, yi, xo, yo)
            .unroll(yu)
            .gpu_blocks(xo, yo)
            .gpu_threads(xi, yi)
            .never_partition_all();
        denoised
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 4, TailStrategy::GuardWithIf)
            .split(yo, y_launch, yo, 642, TailStrategy::GuardWithIf)
            .reorder(xi, yi, xo, yo, y_launch)
            .gpu_blocks(xo, yo)
            .gpu_threads(xi, yi)
            .never_partition_all();

        // Kernel 3: photo, 256 threads, 24 points each, 18,808 shared bytes
        Expr photo_fast_path =
            photo_buffer.dim(0).extent() % 64 == 0 &&
            photo_buffer.dim(1).extent() <= 524279 &&
            photo_buffer.dim(1).extent() % 32 == 0 &&
            photo_buffer.dim(0).min() == 0 &&
            photo_buffer.dim(1).min() == 0;
        photo.specialize(photo_fast_path)
            .split(x, xo, xi, 64, TailStrategy::RoundUp)
            .split(xi, xi, xu, 2, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 32, TailStrategy::RoundUp)
            .split(yi, yi, yu, 4, TailStrategy::GuardWithIf)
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
        demosaiced.compute_at(photo, xo);
        demosaiced.specialize(photo_fast_path)
            .split(x, x, x_unit, 1, TailStrategy::GuardWithIf)
            .split(x, xo, xi, 66, TailStrategy::GuardWithIf)
            .split(xi, xi, xu, 2, TailStrategy::GuardWithIf)
            .split(y, y, y_unit, 1, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 34, TailStrategy::GuardWithIf)
            .split(yi, yi, yu, 2, TailStrategy::GuardWithIf)
            .split(c, co, cu, 3, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(thread, round, thread, 256, TailStrategy::GuardWithIf)
            .reorder(xu, yu, cu, round, thread, xo, yo, co)
            .unroll(xu)
            .unroll(yu)
            .unroll(cu)
            .unroll(round)
            .gpu_threads(thread)
            .never_partition_all();
        demosaiced
            .split(x, xo, xi, 66, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 34, TailStrategy::GuardWithIf)
            .split(c, co, ci, 3, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .fuse(thread, ci, thread)
            .split(thread, round, thread, 256, TailStrategy::GuardWithIf)
            .reorder(round, thread, xo, yo, co)
            .gpu_threads(thread)
            .never_partition_all();
        red_excess
            .compute_at(demosaiced, round)
            .store_in(MemoryType::Stack)
            .unroll(x, 2, TailStrategy::GuardWithIf)
            .unroll(y, 2, TailStrategy::GuardWithIf);
        dr_for_red_excess
            .compute_at(demosaiced, round)
            .store_in(MemoryType::Stack)
            .align_storage(x, 3)
            .align_storage(y, 3)
            .unroll(x, 3, TailStrategy::GuardWithIf)
            .unroll(y, 3, TailStrategy::GuardWithIf);
        green
            .compute_at(demosaiced, round)
            .store_in(MemoryType::Stack)
            .unroll(x, 2, TailStrategy::GuardWithIf)
            .unroll(y, 2, TailStrategy::GuardWithIf);
        blue_excess
            .compute_at(demosaiced, round)
            .store_in(MemoryType::Stack)
            .unroll(x, 2, TailStrategy::GuardWithIf)
            .unroll(y, 2, TailStrategy::GuardWithIf);
        db_for_blue_excess
            .compute_at(demosaiced, round)
            .store_in(MemoryType::Stack)
            .align_storage(x, 3)
            .align_storage(y, 3)
            .unroll(x, 3, TailStrategy::GuardWithIf)
            .unroll(y, 3, TailStrategy::GuardWithIf);
        dr.compute_at(photo, xo);
        dr.specialize(photo_fast_path)
            .split(x, x, x_unit, 1, TailStrategy::GuardWithIf)
            .split(x, xo, xi, 35, TailStrategy::GuardWithIf)
            .split(y, y, y_unit, 1, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 19, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(thread, round, thread, 256, TailStrategy::GuardWithIf)
            .reorder(round, thread, xo, yo)
            .unroll(round)
            .gpu_threads(thread)
            .never_partition_all();
        dr
            .split(x, xo, xi, 35, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 19, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(thread, round, thread, 256, TailStrategy::GuardWithIf)
            .reorder(round, thread, xo, yo)
            .gpu_threads(thread)
            .never_partition_all();
        g_at_r.compute_at(photo, xo);
        g_at_r.specialize(photo_fast_path)
            .split(x, x, x_unit, 1, TailStrategy::GuardWithIf)
            .split(x, xo, xi, 35, TailStrategy::GuardWithIf)
            .split(y, y, y_unit, 1, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 19, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(thread, round, thread, 256, TailStrategy::GuardWithIf)
            .reorder(round, thread, xo, yo)
            .unroll(round)
            .gpu_threads(thread)
            .never_partition_all();
        g_at_r
            .split(x, xo, xi, 35, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 19, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(thread, round, thread, 256, TailStrategy::GuardWithIf)
            .reorder(round, thread, xo, yo)
            .gpu_threads(thread)
            .never_partition_all();
        db.compute_at(photo, xo);
        db.specialize(photo_fast_path)
            .split(x, x, x_unit, 1, TailStrategy::GuardWithIf)
            .split(x, xo, xi, 35, TailStrategy::GuardWithIf)
            .split(y, y, y_unit, 1, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 19, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(thread, round, thread, 256, TailStrategy::GuardWithIf)
            .reorder(round, thread, xo, yo)
            .unroll(round)
            .gpu_threads(thread)
            .never_partition_all();
        db
            .split(x, xo, xi, 35, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 19, TailStrategy::GuardWithIf)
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
            .split(y, yo, yi, 19, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(thread, round, thread, 256, TailStrategy::GuardWithIf)
            .reorder(round, thread, xo, yo)
            .unroll(round)
            .gpu_threads(thread)
            .never_partition_all();
        g_at_b
            .split(x, xo, xi, 35, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 19, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(thread, round, thread, 256, TailStrategy::GuardWithIf)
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
