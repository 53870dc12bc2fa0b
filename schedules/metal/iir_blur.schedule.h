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

    // Made by autoschedule for apple-m1 (metal). Edit it freely.
    // Chosen by the cost model.
    const auto schedule = [](const std::vector<Func> &funcs) {
        Func columns = funcs[1];
        Func rows = funcs[3];
        Func blurred = funcs[4];

        Var x = columns.args()[0];
        Var y = columns.args()[1];
        Var c = columns.args()[2];
        RVar down_x = columns.rvars(0)[0];
        Var xo{"xo$gpu"}, xi{"xi$gpu"}, yo{"yo$gpu"}, yi{"yi$gpu"}, co{"co$gpu"}, cu{"cu$gpu"};
        Var y_launch{"y_launch$gpu"}, x_launch{"x_launch$gpu"}, c_launch{"c_launch$gpu"};
        Var block{"block$gpu"};
        RVar down_xo{"down_xo$gpu"}, down_xu{"down_xu$gpu"};

        OutputImageParam blurred_buffer = blurred.output_buffers()[0];

        // Kernel 1: columns, 32x8 threads, 3 points each
        columns.compute_root();
        Expr columns_fast_path =
            blurred_buffer.dim(2).extent() == 3 &&
            blurred_buffer.dim(2).min() == 0;
        columns.specialize(columns_fast_path)
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 8, TailStrategy::GuardWithIf)
            .split(c, co, cu, 3, TailStrategy::GuardWithIf)
            .split(yo, y_launch, yo, 320, TailStrategy::GuardWithIf)
            .reorder(cu, xi, yi, xo, yo, co, y_launch)
            .unroll(cu)
            .gpu_blocks(xo, yo, co)
            .gpu_threads(xi, yi)
            .never_partition_all();
        columns
            .rename(x, x)
            .rename(y, y)
            .rename(c, c)
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 8, TailStrategy::GuardWithIf)
            .split(c, co, cu, 1, TailStrategy::GuardWithIf)
            .split(xo, x_launch, xo, 48, TailStrategy::GuardWithIf)
            .split(yo, y_launch, yo, 320, TailStrategy::GuardWithIf)
            .split(co, c_launch, co, 3, TailStrategy::GuardWithIf)
            .fuse(xo, yo, block)
            .fuse(block, co, block)
            .reorder(cu, xi, yi, block, x_launch, y_launch, c_launch)
            .gpu_blocks(block)
            .gpu_threads(xi, yi)
            .never_partition_all();

        // Kernel 2: columns.update(0), 256 threads
        columns.update(0)
            .split(down_x, down_xo, down_xu, 4, TailStrategy::GuardWithIf)
            .split(x, xo, xi, 256, TailStrategy::GuardWithIf)
            .split(c, c_launch, c, 3, TailStrategy::GuardWithIf)
            .reorder(down_xu, down_xo, xi, xo, c, c_launch)
            .unroll(down_xu)
            .gpu_blocks(xo, c)
            .gpu_threads(xi)
            .never_partition_all()
            .partition(down_xo, Partition::Auto);

        // Kernel 3: columns.update(1), 256 threads
        columns.update(1)
            .split(down_x, down_xo, down_xu, 4, TailStrategy::GuardWithIf)
            .split(x, xo, xi, 256, TailStrategy::GuardWithIf)
            .split(c, c_launch, c, 3, TailStrategy::GuardWithIf)
            .reorder(down_xu, down_xo, xi, xo, c, c_launch)
            .unroll(down_xu)
            .gpu_blocks(xo, c)
            .gpu_threads(xi)
            .never_partition_all()
            .partition(down_xo, Partition::Auto);

        // Kernel 4: rows, 32x8 threads, 3 points each
        rows.compute_root();
        rows.specialize(columns_fast_path)
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 8, TailStrategy::GuardWithIf)
            .split(c, co, cu, 3, TailStrategy::GuardWithIf)
            .split(yo, y_launch, yo, 192, TailStrategy::GuardWithIf)
            .reorder(cu, xi, yi, xo, yo, co, y_launch)
            .unroll(cu)
            .gpu_blocks(xo, yo, co)
            .gpu_threads(xi, yi)
            .never_partition_all();
        rows
            .rename(x, x)
            .rename(y, y)
            .rename(c, c)
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 8, TailStrategy::GuardWithIf)
            .split(c, co, cu, 1, TailStrategy::GuardWithIf)
            .split(xo, x_launch, xo, 80, TailStrategy::GuardWithIf)
            .split(yo, y_launch, yo, 192, TailStrategy::GuardWithIf)
            .split(co, c_launch, co, 3, TailStrategy::GuardWithIf)
            .fuse(xo, yo, block)
            .fuse(block, co, block)
            .reorder(cu, xi, yi, block, x_launch, y_launch, c_launch)
            .gpu_blocks(block)
            .gpu_threads(xi, yi)
            .never_partition_all();

        // Kernel 5: rows.update(0), 256 threads
        rows.update(0)
            .split(down_x, down_xo, down_xu, 4, TailStrategy::GuardWithIf)
            .split(x, xo, xi, 256, TailStrategy::GuardWithIf)
            .split(c, c_launch, c, 3, TailStrategy::GuardWithIf)
            .reorder(down_xu, down_xo, xi, xo, c, c_launch)
            .unroll(down_xu)
            .gpu_blocks(xo, c)
            .gpu_threads(xi)
            .never_partition_all()
            .partition(down_xo, Partition::Auto);

        // Kernel 6: rows.update(1), 256 threads
        rows.update(1)
            .split(down_x, down_xo, down_xu, 4, TailStrategy::GuardWithIf)
            .split(x, xo, xi, 256, TailStrategy::GuardWithIf)
            .split(c, c_launch, c, 3, TailStrategy::GuardWithIf)
            .reorder(down_xu, down_xo, xi, xo, c, c_launch)
            .unroll(down_xu)
            .gpu_blocks(xo, c)
            .gpu_threads(xi)
            .never_partition_all()
            .partition(down_xo, Partition::Auto);

        // Kernel 7: blurred, 32x8 threads, 3 points each
        Expr blurred_fast_path =
            blurred_buffer.dim(1).extent() <= 524280 &&
            blurred_buffer.dim(2).extent() == 3 &&
            blurred_buffer.dim(2).min() == 0;
        blurred.specialize(blurred_fast_path)
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 8, TailStrategy::GuardWithIf)
            .split(c, co, cu, 3, TailStrategy::GuardWithIf)
            .reorder(cu, xi, yi, xo, yo, co)
            .unroll(cu)
            .gpu_blocks(xo, yo, co)
            .gpu_threads(xi, yi)
            .never_partition_all();
        blurred
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 8, TailStrategy::GuardWithIf)
            .split(c, co, cu, 1, TailStrategy::GuardWithIf)
            .split(xo, x_launch, xo, 48, TailStrategy::GuardWithIf)
            .split(yo, y_launch, yo, 320, TailStrategy::GuardWithIf)
            .split(co, c_launch, co, 3, TailStrategy::GuardWithIf)
            .fuse(xo, yo, block)
            .fuse(block, co, block)
            .reorder(cu, xi, yi, block, x_launch, y_launch, c_launch)
            .gpu_blocks(block)
            .gpu_threads(xi, yi)
            .never_partition_all();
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
    schedule(in_order);
    pipeline.invalidate_cache();
}

#endif  // iir_blur_SCHEDULE_H
