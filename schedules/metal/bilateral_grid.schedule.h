#ifndef bilateral_grid_SCHEDULE_H
#define bilateral_grid_SCHEDULE_H

#include "Halide.h"

inline void apply_schedule_bilateral_grid(::Halide::Pipeline pipeline, ::Halide::Target target) {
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
    const auto schedule = [](const std::vector<Func> &funcs, auto find_param) {
        Func image_im = funcs[0];
        Func repeat_edge = funcs[2];
        Func grid = funcs[3];
        Func blur_x = funcs[5];
        Func blur_y = funcs[6];
        Func sliced = funcs[7];
        Func filtered = funcs[8];

        Var z = grid.args()[2];
        Var c = grid.args()[3];
        Var x = grid.args()[0];
        Var y = grid.args()[1];
        RVar rx = grid.rvars(0)[0];
        RVar ry = grid.rvars(0)[1];
        Var i0 = repeat_edge.args()[0];
        Var i1 = image_im.args()[1];
        Var xo{"xo$gpu"}, xi{"xi$gpu"}, yo{"yo$gpu"}, yi{"yi$gpu"}, co{"co$gpu"}, cu{"cu$gpu"};
        Var z_launch{"z_launch$gpu"}, block_z{"block_z$gpu"}, x_launch{"x_launch$gpu"};
        Var y_launch{"y_launch$gpu"}, block{"block$gpu"}, xu{"xu$gpu"}, zo{"zo$gpu"}, zu{"zu$gpu"};
        Var yu{"yu$gpu"}, thread{"thread$gpu"}, tile{"tile$gpu"}, whole{"whole$gpu"}, zi{"zi$gpu"};
        Var ci{"ci$gpu"}, round{"round$gpu"};
        RVar rxo{"rxo$gpu"}, rxu{"rxu$gpu"};

        OutputImageParam filtered_buffer = filtered.output_buffers()[0];
        Expr sigma = find_param("sigma");

        // Funcs that the kernels below add
        Func grid_in = grid.in();
        Func blur_x_for_blur_y = blur_x.in(blur_y);
        Func image_im_for_sliced = image_im.in(sliced);

        // Kernel 1: grid, 32x8 threads, 2 points each
        grid.compute_root();
        Expr grid_fast_path =
            filtered_buffer.dim(1).extent() <= 2097066;
        grid.specialize(grid_fast_path)
            .rename(z, z)
            .rename(c, c)
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 8, TailStrategy::GuardWithIf)
            .split(c, co, cu, 2, TailStrategy::GuardWithIf)
            .split(z, z_launch, z, 16, TailStrategy::GuardWithIf)
            .fuse(z, co, block_z)
            .reorder(cu, xi, yi, xo, yo, block_z, z_launch)
            .unroll(cu)
            .gpu_blocks(xo, yo, block_z)
            .gpu_threads(xi, yi)
            .never_partition_all();
        grid
            .rename(x, x)
            .rename(y, y)
            .rename(z, z)
            .rename(c, c)
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 8, TailStrategy::GuardWithIf)
            .split(c, co, cu, 1, TailStrategy::GuardWithIf)
            .split(xo, x_launch, xo, 7, TailStrategy::GuardWithIf)
            .split(yo, y_launch, yo, 41, TailStrategy::GuardWithIf)
            .split(z, z_launch, z, 16, TailStrategy::GuardWithIf)
            .fuse(xo, yo, block)
            .fuse(block, z, block)
            .fuse(block, co, block)
            .reorder(cu, xi, yi, block, x_launch, y_launch, z_launch)
            .gpu_blocks(block)
            .gpu_threads(xi, yi)
            .never_partition_all();

        // Kernel 2: grid.update(0), 16x8 threads
        Expr grid_fast_path_2 =
            filtered_buffer.dim(0).extent() <= 4194186 &&
            filtered_buffer.dim(1).extent() <= 2097066;
        grid.update(0).specialize(grid_fast_path_2)
            .split(rx, rxo, rxu, 4, TailStrategy::GuardWithIf)
            .split(x, xo, xi, 16, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 8, TailStrategy::GuardWithIf)
            .reorder(rxu, rxo, ry, xi, yi, c, xo, yo)
            .unroll(rxu)
            .gpu_blocks(c, xo, yo)
            .gpu_threads(xi, yi)
            .never_partition_all();
        grid.update(0)
            .rename(x, x)
            .rename(y, y)
            .rename(c, c)
            .split(rx, rxo, rxu, 4, TailStrategy::GuardWithIf)
            .split(x, xo, xi, 16, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 8, TailStrategy::GuardWithIf)
            .split(xo, x_launch, xo, 13, TailStrategy::GuardWithIf)
            .split(yo, y_launch, yo, 41, TailStrategy::GuardWithIf)
            .fuse(c, xo, block)
            .fuse(block, yo, block)
            .reorder(rxu, rxo, ry, xi, yi, block, x_launch, y_launch)
            .unroll(rxu)
            .gpu_blocks(block)
            .gpu_threads(xi, yi)
            .never_partition_all();
        repeat_edge
            .compute_at(grid, rxo)
            .store_in(MemoryType::Stack)
            .unroll(i0, 4, TailStrategy::GuardWithIf);

        // Kernel 3: blur_x, 32x2 threads, 4 points each
        blur_x.compute_root();
        Expr blur_x_fast_path =
            filtered_buffer.dim(0).extent() >= 16 &&
            filtered_buffer.dim(1).extent() <= 524226;
        blur_x.specialize(blur_x_fast_path)
            .rename(z, z)
            .rename(c, c)
            .split(x, xo, xu, 2, TailStrategy::ShiftInwards)
            .split(xo, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 2, TailStrategy::GuardWithIf)
            .split(z, zo, zu, 2, TailStrategy::RoundUp)
            .split(zo, z_launch, zo, 6, TailStrategy::GuardWithIf)
            .fuse(zo, c, block_z)
            .reorder(xu, zu, xi, yi, xo, yo, block_z, z_launch)
            .unroll(xu)
            .unroll(zu)
            .gpu_blocks(xo, yo, block_z)
            .gpu_threads(xi, yi)
            .never_partition_all();
        blur_x
            .rename(x, x)
            .rename(y, y)
            .rename(z, z)
            .rename(c, c)
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 2, TailStrategy::GuardWithIf)
            .split(z, zo, zu, 1, TailStrategy::GuardWithIf)
            .split(xo, x_launch, xo, 7, TailStrategy::GuardWithIf)
            .split(yo, y_launch, yo, 163, TailStrategy::GuardWithIf)
            .split(zo, z_launch, zo, 12, TailStrategy::GuardWithIf)
            .fuse(xo, yo, block)
            .fuse(block, zo, block)
            .fuse(block, c, block)
            .reorder(zu, xi, yi, block, x_launch, y_launch, z_launch)
            .gpu_blocks(block)
            .gpu_threads(xi, yi)
            .never_partition_all();
        grid_in
            .compute_at(blur_x, xi)
            .store_in(MemoryType::Stack)
            .unroll(x, 6, TailStrategy::GuardWithIf)
            .unroll(z, 6, TailStrategy::GuardWithIf);

        // Kernel 4: filtered, 256 threads, 8 points each, 7,776 shared bytes
        Expr filtered_fast_path =
            filtered_buffer.dim(0).extent() >= 128 &&
            filtered_buffer.dim(1).extent() <= 1048560 &&
            filtered_buffer.dim(1).extent() % 16 == 0 &&
            filtered_buffer.dim(1).min() == 0 &&
            sigma <= 0.125f &&
            sigma >= 0.0625f;
        filtered.specialize(filtered_fast_path)
            .split(x, xo, xi, 128, TailStrategy::ShiftInwards)
            .split(y, yo, yi, 16, TailStrategy::RoundUp)
            .split(yi, yi, yu, 8, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .reorder(yu, thread, xo, yo)
            .unroll(yu)
            .gpu_blocks(xo, yo)
            .gpu_threads(thread)
            .never_partition_all()
            .rename(xo, tile);
        filtered
            .split(x, xo, xi, 128, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 2, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(yo, y_launch, yo, 1280, TailStrategy::GuardWithIf)
            .split(xo, xo, whole, 1, TailStrategy::GuardWithIf)
            .reorder(thread, xo, yo, y_launch, whole)
            .gpu_blocks(xo, yo)
            .gpu_threads(thread)
            .never_partition_all()
            .rename(whole, tile);
        image_im_for_sliced
            .compute_at(filtered, thread)
            .store_in(MemoryType::Stack)
            .unroll(i1, 8, TailStrategy::GuardWithIf);
        blur_y.compute_at(filtered, tile);
        blur_y.specialize(filtered_fast_path)
            .rename(x, x)
            .split(x, xo, xi, 18, TailStrategy::GuardWithIf)
            .split(y, yo, yu, 3, TailStrategy::GuardWithIf)
            .rename(z, z)
            .split(z, zo, zi, 12, TailStrategy::GuardWithIf)
            .rename(c, c)
            .split(c, co, ci, 2, TailStrategy::GuardWithIf)
            .fuse(xi, zi, thread)
            .fuse(thread, ci, thread)
            .split(thread, round, thread, 256, TailStrategy::GuardWithIf)
            .reorder(yu, round, thread, xo, yo, zo, co)
            .unroll(yu)
            .unroll(round)
            .gpu_threads(thread)
            .never_partition_all();
        blur_y
            .rename(x, x)
            .rename(y, y)
            .rename(z, z)
            .rename(c, c)
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 4, TailStrategy::GuardWithIf)
            .split(xo, x_launch, xo, 7, TailStrategy::GuardWithIf)
            .split(yo, y_launch, yo, 81, TailStrategy::GuardWithIf)
            .split(z, z_launch, z, 12, TailStrategy::GuardWithIf)
            .fuse(xo, yo, block)
            .fuse(block, z, block)
            .fuse(block, c, block)
            .reorder(xi, yi, block, x_launch, y_launch, z_launch)
            .gpu_blocks(block)
            .gpu_threads(xi, yi)
            .never_partition_all()
            .rename(xi, round);
        blur_x_for_blur_y
            .compute_at(blur_y, round)
            .store_in(MemoryType::Stack)
            .unroll(y, 7, TailStrategy::GuardWithIf);
    };

    // Nothing below needs editing: it checks that this is the pipeline that was scheduled.
    const uint32_t fingerprint = 2615102556u;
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
    std::vector<uint8_t> serialized;
    std::map<std::string, ::Halide::Parameter> parameters;
    internal::run_with_large_stack([&] { serialize_pipeline(pipeline, serialized, parameters); });
    std::map<uint64_t, ::Halide::Parameter> unnamed;
    for (const auto &[name, parameter] : parameters)
        if (name.size() > 1 && name[0] == 'p' &&
            name.find_first_not_of("0123456789", 1) == name.npos)
            unnamed[std::strtoull(name.c_str() + 1, nullptr, 10)] = parameter;
    size_t rank = 0;
    for (const auto &entry : unnamed) parameters["#" + std::to_string(rank++)] = entry.second;
    const auto find = [&, schedule_name = __func__](const std::string &key) {
        _halide_user_assert(parameters.count(key)) << schedule_name
            << " is stale: the pipeline has no input " << key << ". Make the schedule again.\n";
        return parameters.at(key);
    };
    const auto find_param = [&](const std::string &key) {
        return internal::Variable::make(find(key).type(), find(key).name(), find(key));
    };
    schedule(in_order, find_param);
    pipeline.invalidate_cache();
}

#endif  // bilateral_grid_SCHEDULE_H
