#ifndef iir_blur_SCHEDULE_H
#define iir_blur_SCHEDULE_H

#include "Halide.h"

inline void apply_schedule_iir_blur(::Halide::Pipeline pipeline, ::Halide::Target target) {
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
    const auto schedule = [](const std::vector<Func> &funcs, auto find_image) {
        Func columns = funcs[1];
        Func rows = funcs[3];
        Func blurred = funcs[4];

        Var x = columns.args()[0];
        Var y = columns.args()[1];
        Var c = columns.args()[2];
        RVar down_x = columns.rvars(0)[0];
        Var xo{"xo$gpu"}, xi{"xi$gpu"}, yo{"yo$gpu"}, yi{"yi$gpu"}, ys{"ys$gpu"};
        Var thread{"thread$gpu"}, tile{"tile$gpu"}, c_launch{"c_launch$gpu"}, whole{"whole$gpu"};
        Var xu{"xu$gpu"}, round{"round$gpu"}, x_launch{"x_launch$gpu"}, y_launch{"y_launch$gpu"};
        Var block{"block$gpu"}, co{"co$gpu"}, ci{"ci$gpu"}, xs{"xs$gpu"};
        RVar down_xo{"down_xo$gpu"}, down_xu{"down_xu$gpu"};

        OutputImageParam image = find_image("image");
        OutputImageParam blurred_buffer = blurred.output_buffers()[0];

        // Funcs that the kernels below add
        Func columns_in = columns.in();

        // Kernel 1: columns_in, 256 threads, 40 points each, 46,080 shared bytes
        columns_in.compute_root();
        Expr columns_in_fast_path =
            image.dim(1).extent() <= 2880 &&
            image.dim(1).extent() >= 1 &&
            blurred_buffer.dim(0).extent() >= 4 &&
            blurred_buffer.dim(1).extent() <= 2880 &&
            blurred_buffer.dim(1).extent() >= 256 &&
            blurred_buffer.dim(2).extent() == 3 &&
            blurred_buffer.dim(1).min() == 0 &&
            blurred_buffer.dim(2).min() == 0;
        columns_in.specialize(columns_in_fast_path)
            .rename(x, x)
            .rename(y, y)
            .split(x, xo, xi, 4, TailStrategy::ShiftInwards)
            .split(y, yo, yi, 256, TailStrategy::ShiftInwards)
            .split(yi, ys, yi, 64, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .reorder(ys, yo, thread, xo, c)
            .unroll(ys)
            .gpu_blocks(xo, c)
            .gpu_threads(thread)
            .never_partition_all()
            .rename(xo, tile);
        columns_in
            .rename(x, x)
            .rename(y, y)
            .split(x, xo, xi, 4, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 64, TailStrategy::GuardWithIf)
            .split(yi, ys, yi, 64, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(c, c_launch, c, 3, TailStrategy::GuardWithIf)
            .split(xo, xo, whole, 1, TailStrategy::GuardWithIf)
            .reorder(ys, yo, thread, xo, c, c_launch, whole)
            .gpu_blocks(xo, c)
            .gpu_threads(thread)
            .never_partition_all()
            .rename(whole, tile);
        columns.compute_at(columns_in, tile);
        columns.specialize(columns_in_fast_path)
            .rename(x, x)
            .split(x, xo, xi, 4, TailStrategy::GuardWithIf)
            .split(xi, xi, xu, 2, TailStrategy::GuardWithIf)
            .rename(y, y)
            .split(y, yo, yi, 2560, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(thread, round, thread, 256, TailStrategy::GuardWithIf)
            .reorder(xu, round, thread, xo, yo, c)
            .unroll(xu)
            .gpu_threads(thread)
            .never_partition_all();
        columns.update(0).specialize(columns_in_fast_path)
            .split(down_x, down_xo, down_xu, 16, TailStrategy::GuardWithIf)
            .rename(x, x)
            .split(x, xo, xi, 4, TailStrategy::GuardWithIf)
            .reorder(down_xu, down_xo, xi, xo, c)
            .unroll(down_xu)
            .gpu_threads(xi)
            .never_partition_all()
            .partition(down_xo, Partition::Auto);
        columns.update(1).specialize(columns_in_fast_path)
            .split(down_x, down_xo, down_xu, 32, TailStrategy::GuardWithIf)
            .rename(x, x)
            .split(x, xo, xi, 4, TailStrategy::GuardWithIf)
            .reorder(down_xu, down_xo, xi, xo, c)
            .unroll(down_xu)
            .gpu_threads(xi)
            .never_partition_all()
            .partition(down_xo, Partition::Auto);
        columns
            .rename(x, x)
            .rename(y, y)
            .rename(c, c)
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 4, TailStrategy::GuardWithIf)
            .split(xo, x_launch, xo, 48, TailStrategy::GuardWithIf)
            .split(yo, y_launch, yo, 640, TailStrategy::GuardWithIf)
            .split(c, c_launch, c, 3, TailStrategy::GuardWithIf)
            .fuse(xo, yo, block)
            .fuse(block, c, block)
            .reorder(xi, yi, block, x_launch, y_launch, c_launch)
            .gpu_blocks(block)
            .gpu_threads(xi, yi)
            .never_partition_all();
        columns.update(0)
            .split(down_x, down_xo, down_xu, 16, TailStrategy::GuardWithIf)
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(c, co, ci, 3, TailStrategy::GuardWithIf)
            .split(co, c_launch, co, 4, TailStrategy::GuardWithIf)
            .reorder(down_xu, down_xo, xi, ci, xo, co, c_launch)
            .unroll(down_xu)
            .gpu_blocks(xo, co)
            .gpu_threads(xi, ci)
            .never_partition_all()
            .partition(down_xo, Partition::Auto);
        columns.update(1)
            .split(down_x, down_xo, down_xu, 32, TailStrategy::GuardWithIf)
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(c, co, ci, 3, TailStrategy::GuardWithIf)
            .split(co, c_launch, co, 4, TailStrategy::GuardWithIf)
            .reorder(down_xu, down_xo, xi, ci, xo, co, c_launch)
            .unroll(down_xu)
            .gpu_blocks(xo, co)
            .gpu_threads(xi, ci)
            .never_partition_all()
            .partition(down_xo, Partition::Auto);

        // Kernel 2: blurred, 64 threads, 96 points each, 27,648 shared bytes
        Expr blurred_fast_path =
            image.dim(0).extent() <= 1728 &&
            image.dim(0).extent() >= 1 &&
            blurred_buffer.dim(0).extent() <= 1728 &&
            blurred_buffer.dim(0).extent() >= 64 &&
            blurred_buffer.dim(1).extent() >= 4 &&
            blurred_buffer.dim(2).extent() == 3 &&
            blurred_buffer.dim(0).min() == 0 &&
            blurred_buffer.dim(2).min() == 0;
        blurred.specialize(blurred_fast_path)
            .split(x, xo, xi, 64, TailStrategy::ShiftInwards)
            .split(xi, xs, xi, 16, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 4, TailStrategy::ShiftInwards)
            .fuse(xi, yi, thread)
            .reorder(xs, xo, thread, yo, c)
            .unroll(xs)
            .gpu_blocks(yo, c)
            .gpu_threads(thread)
            .never_partition_all()
            .rename(yo, tile);
        blurred
            .split(x, xo, xi, 16, TailStrategy::GuardWithIf)
            .split(xi, xs, xi, 16, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 4, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(c, c_launch, c, 3, TailStrategy::GuardWithIf)
            .split(yo, yo, whole, 1, TailStrategy::GuardWithIf)
            .reorder(xs, xo, thread, yo, c, c_launch, whole)
            .gpu_blocks(yo, c)
            .gpu_threads(thread)
            .never_partition_all()
            .rename(whole, tile);
        rows.compute_at(blurred, tile);
        rows.specialize(blurred_fast_path)
            .rename(x, x)
            .split(x, xo, xi, 4, TailStrategy::GuardWithIf)
            .split(xi, xi, xu, 2, TailStrategy::GuardWithIf)
            .rename(y, y)
            .split(y, yo, yi, 1536, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(thread, round, thread, 64, TailStrategy::GuardWithIf)
            .reorder(xu, round, thread, xo, yo, c)
            .unroll(xu)
            .gpu_threads(thread)
            .never_partition_all();
        rows.update(0).specialize(blurred_fast_path)
            .split(down_x, down_xo, down_xu, 32, TailStrategy::GuardWithIf)
            .rename(x, x)
            .split(x, xo, xi, 4, TailStrategy::GuardWithIf)
            .reorder(down_xu, down_xo, xi, xo, c)
            .unroll(down_xu)
            .gpu_threads(xi)
            .never_partition_all()
            .partition(down_xo, Partition::Auto);
        rows.update(1).specialize(blurred_fast_path)
            .split(down_x, down_xo, down_xu, 32, TailStrategy::GuardWithIf)
            .rename(x, x)
            .split(x, xo, xi, 4, TailStrategy::GuardWithIf)
            .reorder(down_xu, down_xo, xi, xo, c)
            .unroll(down_xu)
            .gpu_threads(xi)
            .never_partition_all()
            .partition(down_xo, Partition::Auto);
        rows
            .rename(x, x)
            .rename(y, y)
            .rename(c, c)
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 4, TailStrategy::GuardWithIf)
            .split(xo, x_launch, xo, 80, TailStrategy::GuardWithIf)
            .split(yo, y_launch, yo, 384, TailStrategy::GuardWithIf)
            .split(c, c_launch, c, 3, TailStrategy::GuardWithIf)
            .fuse(xo, yo, block)
            .fuse(block, c, block)
            .reorder(xi, yi, block, x_launch, y_launch, c_launch)
            .gpu_blocks(block)
            .gpu_threads(xi, yi)
            .never_partition_all();
        rows.update(0)
            .split(down_x, down_xo, down_xu, 32, TailStrategy::GuardWithIf)
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(c, co, ci, 3, TailStrategy::GuardWithIf)
            .split(co, c_launch, co, 4, TailStrategy::GuardWithIf)
            .reorder(down_xu, down_xo, xi, ci, xo, co, c_launch)
            .unroll(down_xu)
            .gpu_blocks(xo, co)
            .gpu_threads(xi, ci)
            .never_partition_all()
            .partition(down_xo, Partition::Auto);
        rows.update(1)
            .split(down_x, down_xo, down_xu, 32, TailStrategy::GuardWithIf)
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(c, co, ci, 3, TailStrategy::GuardWithIf)
            .split(co, c_launch, co, 4, TailStrategy::GuardWithIf)
            .reorder(down_xu, down_xo, xi, ci, xo, co, c_launch)
            .unroll(down_xu)
            .gpu_blocks(xo, co)
            .gpu_threads(xi, ci)
            .never_partition_all()
            .partition(down_xo, Partition::Auto);
    };

    // Nothing below needs editing: it checks that this is the pipeline that was scheduled.
    const uint32_t fingerprint = 2323327925u;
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
    struct Image : OutputImageParam {
        explicit Image(const ::Halide::Parameter &p)
            : OutputImageParam(p, ::Halide::Argument::InputBuffer, Func()) {}
    };
    const auto find_image = [&](const std::string &key) { return Image(find(key)); };
    schedule(in_order, find_image);
    pipeline.invalidate_cache();
}

#endif  // iir_blur_SCHEDULE_H
