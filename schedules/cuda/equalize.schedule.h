#ifndef equalize_SCHEDULE_H
#define equalize_SCHEDULE_H

#include "Halide.h"

inline void apply_schedule_equalize(::Halide::Pipeline pipeline, ::Halide::Target target) {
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
        Func histogram = funcs[2];
        Func cdf = funcs[3];
        Func lift = funcs[4];
        Func equalized = funcs[5];

        RVar pixel_y = histogram.rvars(0)[1];
        Var level = histogram.args()[0];
        RVar pixel_x = histogram.rvars(0)[0];
        RVar step_x = cdf.rvars(0)[0];
        Var x = equalized.args()[0];
        Var y = equalized.args()[1];
        Var c = equalized.args()[2];
        Var pixel_y_lane_part{"pixel_y_lane_part$gpu"};
        Var pixel_y_lane_lane_part{"pixel_y_lane_lane_part$gpu"}, levelo{"levelo$gpu"};
        Var leveli{"leveli$gpu"}, pixel_y_lane_lane_parto{"pixel_y_lane_lane_parto$gpu"};
        Var pixel_y_lane_lane_parti{"pixel_y_lane_lane_parti$gpu"}, xo{"xo$gpu"}, xi{"xi$gpu"};
        Var xu{"xu$gpu"}, yo{"yo$gpu"}, yu{"yu$gpu"}, co{"co$gpu"}, cu{"cu$gpu"}, yi{"yi$gpu"};
        Var thread{"thread$gpu"}, round{"round$gpu"};
        RVar pixel_y_k{"pixel_y_k$gpu"}, pixel_y_lane{"pixel_y_lane$gpu"};
        RVar pixel_y_lane_k{"pixel_y_lane_k$gpu"}, pixel_y_lane_lane{"pixel_y_lane_lane$gpu"};
        RVar pixel_xo{"pixel_xo$gpu"}, pixel_xi{"pixel_xi$gpu"}, pixel_y_ko{"pixel_y_ko$gpu"};
        RVar pixel_y_ki{"pixel_y_ki$gpu"}, r_thread{"r_thread$gpu"}, r_round{"r_round$gpu"};
        RVar step_xo{"step_xo$gpu"}, step_xu{"step_xu$gpu"};

        OutputImageParam image = find_image("image");
        OutputImageParam equalized_buffer = equalized.output_buffers()[0];

        // Funcs that the kernels below add
        histogram.update(0).split(pixel_y, pixel_y_k, pixel_y_lane, 512, TailStrategy::GuardWithIf);
        Func histogram_partial = histogram.update(0).rfactor(pixel_y_lane, pixel_y_lane_part);
        histogram.update(0)
            .split(pixel_y_lane, pixel_y_lane_k, pixel_y_lane_lane, 16, TailStrategy::GuardWithIf);
        Func histogram_partial2 = histogram.update(0)
            .rfactor(pixel_y_lane_lane, pixel_y_lane_lane_part);
        Func histogram_partial_in = histogram_partial.in();
        Func histogram_partial2_in = histogram_partial2.in();

        // Kernel 1: histogram_partial_in, 512 threads, 1,024 shared bytes
        histogram_partial_in
            .compute_root()
            .reorder_storage(pixel_y_lane_part, level)
            .rename(level, level)
            .split(level, levelo, leveli, 256, TailStrategy::GuardWithIf)
            .reorder(levelo, leveli, pixel_y_lane_part)
            .gpu_blocks(pixel_y_lane_part)
            .gpu_threads(leveli)
            .never_partition_all();
        histogram_partial
            .compute_at(histogram_partial_in, pixel_y_lane_part)
            .reorder_storage(pixel_y_lane_part, level)
            .split(level, levelo, leveli, 256, TailStrategy::GuardWithIf)
            .reorder(leveli, pixel_y_lane_part, levelo)
            .gpu_threads(leveli)
            .never_partition_all();
        histogram_partial.update(0)
            .atomic()
            .rename(pixel_x, pixel_x)
            .split(pixel_x, pixel_xo, pixel_xi, 1536, TailStrategy::GuardWithIf)
            .rename(pixel_y_k, pixel_y_k)
            .split(pixel_y_k, pixel_y_ko, pixel_y_ki, 5, TailStrategy::GuardWithIf)
            .fuse(pixel_xi, pixel_y_ki, r_thread)
            .split(r_thread, r_round, r_thread, 512, TailStrategy::GuardWithIf)
            .reorder(r_round, r_thread, pixel_xo, pixel_y_ko, pixel_y_lane_part)
            .gpu_threads(r_thread)
            .never_partition_all();

        // Kernel 2: cdf, 16 threads, 64 shared bytes
        cdf.compute_root();
        Expr cdf_fast_path =
            image.dim(1).extent() >= 512;
        cdf.specialize(cdf_fast_path)
            .split(level, levelo, leveli, 1, TailStrategy::GuardWithIf)
            .reorder(leveli, levelo)
            .gpu_blocks(levelo)
            .gpu_threads(leveli)
            .never_partition_all();
        cdf
            .split(level, levelo, leveli, 1, TailStrategy::GuardWithIf)
            .reorder(leveli, levelo)
            .gpu_blocks(levelo)
            .gpu_threads(leveli)
            .never_partition_all();
        histogram.compute_at(cdf, leveli).store_in(MemoryType::Stack);
        histogram.update(0).unroll(pixel_y_lane_lane);
        histogram_partial2_in
            .compute_at(cdf, levelo)
            .split(pixel_y_lane_lane_part, pixel_y_lane_lane_parto, pixel_y_lane_lane_parti, 16, TailStrategy::GuardWithIf)
            .reorder(pixel_y_lane_lane_parti, level, pixel_y_lane_lane_parto)
            .gpu_threads(pixel_y_lane_lane_parti)
            .never_partition_all();
        histogram_partial2
            .compute_at(histogram_partial2_in, pixel_y_lane_lane_parti)
            .store_in(MemoryType::Stack);
        histogram_partial2.update(0).unroll(pixel_y_lane_k);

        // Kernel 3: cdf.update(0), 1 threads
        cdf.update(0)
            .split(step_x, step_xo, step_xu, 16, TailStrategy::GuardWithIf)
            .unroll(step_xu)
            .gpu_single_thread();

        // Kernel 4: equalized, 128 threads, 12 points each, 2,048 shared bytes
        Expr equalized_fast_path =
            equalized_buffer.dim(0).extent() >= 256 &&
            equalized_buffer.dim(1).extent() <= 131070 &&
            equalized_buffer.dim(1).extent() >= 2 &&
            equalized_buffer.dim(2).extent() == 3 &&
            equalized_buffer.dim(2).min() == 0;
        equalized.specialize(equalized_fast_path)
            .split(x, xo, xi, 256, TailStrategy::ShiftInwards)
            .split(xi, xi, xu, 2, TailStrategy::GuardWithIf)
            .split(y, yo, yu, 2, TailStrategy::ShiftInwards)
            .split(c, co, cu, 3, TailStrategy::GuardWithIf)
            .reorder(xu, yu, cu, xi, xo, yo, co)
            .unroll(xu)
            .unroll(yu)
            .unroll(cu)
            .gpu_blocks(xo, yo, co)
            .gpu_threads(xi)
            .never_partition_all();
        Expr equalized_fast_path_2 =
            equalized_buffer.dim(1).extent() <= 65535 &&
            equalized_buffer.dim(2).extent() <= 65535;
        equalized.specialize(equalized_fast_path_2)
            .split(x, xo, xi, 128, TailStrategy::GuardWithIf)
            .split(y, yo, yu, 1, TailStrategy::GuardWithIf)
            .split(c, co, cu, 1, TailStrategy::GuardWithIf)
            .reorder(yu, cu, xi, xo, yo, co)
            .gpu_blocks(xo, yo, co)
            .gpu_threads(xi)
            .never_partition_all();
        equalized
            .split(x, xo, xi, 128, TailStrategy::GuardWithIf)
            .split(y, yo, yu, 1, TailStrategy::GuardWithIf)
            .split(c, co, cu, 1, TailStrategy::GuardWithIf)
            .reorder(yu, cu, xi, xo, yo, co)
            .gpu_blocks(xo)
            .gpu_threads(xi)
            .never_partition_all();
        lift
            .compute_at(equalized, xo)
            .split(x, xo, xi, 256, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 2, TailStrategy::GuardWithIf)
            .fuse(xi, yi, thread)
            .split(thread, round, thread, 128, TailStrategy::GuardWithIf)
            .reorder(round, thread, xo, yo)
            .unroll(round)
            .gpu_threads(thread)
            .never_partition_all();
    };

    // Nothing below needs editing: it checks that this is the pipeline that was scheduled.
    const uint32_t fingerprint = 3154699126u;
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

#endif  // equalize_SCHEDULE_H
